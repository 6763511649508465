// Synthetic inputs. A language model's activations have a few channels far larger than the rest,
// and its experts get very uneven numbers of tokens. This imitates both, and is not real data.
#include "layout.cuh"

#if FP8_COPY
#include "quantise.cuh"
#endif

DEVICE u16 scaled(u16 element, float factor) {
    return Half::pack(Half::unpack(element).x * factor, 0);
}

// One channel in every whole 1,024 grows 64 times. A block for each row.
extern "C" __global__ void add_outliers(u16 *a, int k, u32 seed) {
    for (int span = threadIdx.x; span < k / 1024; span += blockDim.x) {
        u16 &element = a[u64(blockIdx.x) * k + 1024 * span + scramble(seed, span) % 1024];
        element = scaled(element, 64);
    }
}

// Keeps the sums near one, where the activations bend. A block for each row.
extern "C" __global__ void shrink_weights(u16 *b, int k, int is_normalised) {
    u16 *row = b + u64(blockIdx.x) * k;
    int squares = is_normalised ? k : k + k / 1024 * 64 * 64; // of a row of a
    for (int channel = threadIdx.x; channel < k; channel += blockDim.x)
        row[channel] = scaled(row[channel], rsqrtf(squares));
}

// A group's share is 0 to 7, and the last one's is never 0. One thread.
extern "C" __global__ void deal_tokens(int *group_starts, int groups, int m, u32 seed) {
    auto share = [&](int group) { return scramble(seed, group) % 8 | group == groups - 1; };
    u64 all = 0, before = 0;
    for (int group = 0; group < groups; group++)
        all += share(group);
    for (int group = 0; group <= groups; before += share(group++))
        group_starts[group] = m * before / all;
}
