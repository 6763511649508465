// For references: where one weight lies in quantised_gemm's layout, from its README. No kernel
// shares this. The spec defines CODE_BITS, IS_TABLE, GROUP_SIZE and ZERO_POINTS.
#pragma once

struct PackedPlace {
    static constexpr int GROUPS = GROUP_SIZE && GROUP_SIZE < 128 ? 128 / GROUP_SIZE : 1;
    static constexpr int SCALES = 1024 * CODE_BITS,
                         ZEROS = SCALES + (GROUP_SIZE ? 128 * GROUPS : 0);
    static constexpr int BLOCK = ZEROS + (ZERO_POINTS ? 64 * GROUPS : 0);

    long long word, scale, zero; // in bytes
    int shift;

    // `row` counts the padding of any earlier matrices.
    __device__ PackedPlace(int row, int channel, int k) {
        long long blocks_bytes = (k + 127LL) / 128 * BLOCK;
        long long strip = row / 64 * (blocks_bytes + (GROUP_SIZE ? 0 : 256));
        long long block = strip + channel / 128 * (long long)BLOCK;
        int r = row % 64, c = channel % 128, entry = c / (128 / GROUPS) * 64 + r;
        int thread = r / 2 * 4 + c % 8 / 2, pair = c / 8 * 2 + r % 2;
        int own_word = pair / (16 / CODE_BITS), slot = pair % (16 / CODE_BITS);
        word = block + own_word / 4 * 2048 + thread * 16 + own_word % 4 * 4;
        shift = IS_TABLE ? 8 * slot + c % 2 * 4 : CODE_BITS * slot + c % 2 * 16;
        scale = GROUP_SIZE ? block + SCALES + 2 * entry : strip + blocks_bytes + 4 * r;
        zero = block + ZEROS + entry;
    }
};

__device__ inline float from_e4m3_code(unsigned code) {
    int exponent = code >> 3 & 15, mantissa = code & 7;
    float size = exponent ? ldexpf(8 + mantissa, exponent - 10) : ldexpf(mantissa, -9);
    return code & 128 ? -size : size;
}
