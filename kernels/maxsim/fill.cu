// Lengths at random, with a full, a one-token and an empty sequence early in every 64.
#include "numbers.cuh"

DEVICE int length_of(int sequence, int longest, u32 seed) {
    int turn = sequence % 64;
    return turn == 0   ? longest
           : turn == 3 ? 1
           : turn == 5 ? 0
                       : 1 + scramble(seed, sequence) % longest;
}

// A block for each sequence.
extern "C" __global__ void fill_lengths(int *lengths, int longest, u32 seed) {
    lengths[blockIdx.x] = length_of(blockIdx.x, longest, seed);
}

// Such lengths, stretched to fill the rows. One thread.
extern "C" __global__ void fill_starts(int *starts, int documents, int rows, u32 seed) {
    u64 all = 0, before = 0;
    for (int document = 0; document < documents; document++)
        all += length_of(document, 1024, seed);
    for (int document = 0; document <= documents; before += length_of(document++, 1024, seed))
        starts[document] = rows * before / all;
}
