// Labels as text has them, where a few classes come very often, and the weights of an LM head.
#include "synthetic_head.cuh"

// Each 16 tokens have the last class, and a label outside the vocabulary on either side. A block
// for each token.
extern "C" __global__ void fill_labels(i64 *labels, int vocabulary, u32 seed) {
    u32 token = blockIdx.x, turn = token % 16;
    u32 drawn = scramble(seed, token) % vocabulary >> scramble(~seed, token) % 12;
    labels[token] = turn == 1   ? vocabulary - 1
                    : turn == 2 ? -100
                    : turn == 9 ? vocabulary
                                : i64(drawn);
}
