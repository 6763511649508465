// Synthetic packed sequences, for a fill program.
#pragma once

#include "numbers.cuh"

// Each sequence starts up to half a mean length from its even share, so lengths run from zero to
// twice the mean. Queries and keys are cut alike if they are equally many.
DEVICE int sequence_start(u32 seed, int batch, int sequence, int sequences, int tokens) {
    if (sequence == 0 || sequence == sequences)
        return sequence ? tokens : 0;
    u64 jitter = scramble(scramble(scramble(seed, batch), tokens), sequence) % tokens;
    return (u64(sequence) * tokens + jitter - tokens / 2) / sequences;
}

// One block for each row of the batch.
extern "C" __global__ void cut_sequences(int *starts, int sequences, int tokens, u32 seed) {
    for (int sequence = threadIdx.x; sequence <= sequences; sequence += blockDim.x)
        starts[blockIdx.x * (sequences + 1) + sequence] =
            sequence_start(seed, blockIdx.x, sequence, sequences, tokens);
}
