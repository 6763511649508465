// Synthetic inputs: ragged sequences, queries and keys with structure, a block mask and the INT8
// cache.
#include "block_mask.cuh"
#include "mask.cuh"
#include "sequences.cuh"
#include "synthetic_attention.h"

// As in real models, keys have a large constant in two channels, and one channel is loud in both.
DEVICE float with_outliers(float element, int channel, bool is_key) {
    if (is_key && (channel == HEAD_DIM - 2 || channel == HEAD_DIM - 3))
        return element + (channel % 2 ? 16 : -12);
    return channel == HEAD_DIM - 4 ? 2 * element : element;
}

// The grid is tokens by heads by the batch, and a thread takes a pair of channels.
extern "C" __global__ void add_structure(u32 *rows, int is_key, int sequences, int kv_length,
                                         u32 seed) {
    int token = blockIdx.x, tokens = gridDim.x, batch = blockIdx.z, channel = 2 * threadIdx.x;
    auto start = [&](int sequence, int among) {
        return sequence_start(seed, batch, sequence, sequences, among);
    };
    int next = max(1, int(u64(token) * sequences / tokens));
    while (start(next, tokens) <= token)
        next++;
    int position =
        start(next, kv_length) - start(next - 1, kv_length) - (start(next, tokens) - token);

    u32 &pair =
        rows[((u64(batch) * gridDim.y + blockIdx.y) * tokens + token) * blockDim.x + threadIdx.x];
    auto shaped = [&](float noise, int channel) {
        return with_outliers(synthetic_element(noise, position, channel, HEAD_DIM, is_key), channel,
                             is_key);
    };
    float2 noise = HALF::unpack(pair);
    pair = HALF::pack(shaped(noise.x, channel), shaped(noise.y, channel + 1));
}

// The grid is blocks of queries by the mask's heads by its rows of the batch. A mask_mod gets the
// block mask that describes it. Without one, the diagonal is listed, and other blocks at random.
extern "C" __global__ void list_blocks(BlockMask lists, MASK_PARAMETERS, int heads,
                                       ModInputs inputs, float density, u32 seed) {
    Mask mask = {MASK_ARGUMENTS};
    int head = blockIdx.y, batch = blockIdx.z, first_query = blockIdx.x * BLOCK_TOKENS;
    int key_blocks = ceil_div(kv_length, BLOCK_TOKENS), partial = 0, full = 0;
    u64 number = u64(inputs.mask_row(batch, head, heads)) * gridDim.x + blockIdx.x;
    for (int block = 0; block < key_blocks; block++) {
        bool any = false, all = true;
        if (HAS_MASK_MOD) {
            for (int row = threadIdx.x; row < BLOCK_TOKENS; row += blockDim.x) {
                View view = mask.view(batch, first_query + row);
                int seen = 0, end = min(view.end, (block + 1) * BLOCK_TOKENS);
                for (int key = max(view.first, block * BLOCK_TOKENS); key < end; key++)
                    seen += MASK_MOD(view.place(batch, head, heads, key, &inputs));
                any |= seen > 0;
                all &= seen == BLOCK_TOKENS;
            }
        } else {
            all = scramble(scramble(seed, number), block) * 0x1p-32f < density;
            any = block == max(mask.view(batch, first_query).position, 0) / BLOCK_TOKENS;
        }
        any = __syncthreads_or(any);
        all = __syncthreads_and(all);
        if (threadIdx.x == 0 && all)
            lists.full_indices[number * key_blocks + full++] = block;
        else if (threadIdx.x == 0 && any)
            lists.partial_indices[number * key_blocks + partial++] = block;
    }
    if (threadIdx.x == 0) {
        lists.partial_counts[number] = partial;
        lists.full_counts[number] = full;
    }
}

// One warp for each token of each head.
extern "C" __global__ void fill_cache(u32 *codes, float *scales, const uint2 *rows) {
    constexpr int FOURS = HEAD_DIM / 4;
    u64 first = u64(blockIdx.x) * FOURS;
    float largest = 0;
    for (int i = lane(); i < FOURS; i += 32)
        largest = fmaxf(largest, largest_magnitude(unpack_four<HALF>(rows[first + i])));
    float scale = scale_for(lanes_max<32>(largest), LARGEST_I8);
    for (int i = lane(); i < FOURS; i += 32)
        codes[first + i] = to_i8x4(unpack_four<HALF>(rows[first + i]) * (1 / scale));
    if (lane() == 0)
        scales[blockIdx.x] = scale;
}
