// Labels at random, but for the first and last class and an ignored one early in every 256 rows.
// Ignored rows are not read, so more of them would flatter the bandwidth.
#include "numbers.cuh"

extern "C" __global__ void fill_labels(i64 *labels, int classes, u32 seed) {
    u32 row = blockIdx.x, turn = row % 256;
    labels[row] = turn == 1   ? classes - 1
                  : turn == 2 ? -100
                  : turn == 3 ? 0
                              : i64(scramble(seed, row) % classes);
}
