// Vectors of 16-bit numbers, and single accesses of up to 16 bytes with a cache hint.
#pragma once

#include "numbers.cuh"

// The type in which the hardware moves that many bytes.
template <int BYTES> struct Access;
template <> struct Access<1> { using Bits = u8; };
template <> struct Access<2> { using Bits = u16; };
template <> struct Access<4> { using Bits = u32; };
template <> struct Access<8> { using Bits = uint2; };
template <> struct Access<16> { using Bits = uint4; };

template <class Half, int N> struct alignas(2 * N) Halves {
    typename Access<N == 1 ? 2 : 4>::Bits pairs[(N + 1) / 2];

    // Rounds element(0) to element(N - 1).
    template <class Function> static DEVICE Halves of(Function element) {
        Halves made;
#pragma unroll
        for (int i = 0; i < N; i += 2)
            made.pairs[i / 2] = Half::pack(element(i), N > 1 ? element(i + 1) : 0);
        return made;
    }

    DEVICE float operator[](int i) const {
        float2 pair = Half::unpack(pairs[i / 2]);
        return i % 2 ? pair.y : pair.x;
    }
};

// Keeps ptxas from holding on to the vectors' floats, which take twice their registers. It sees
// through an empty asm, but cannot know that the grid is flat.
template <class Half, int N, int COUNT>
DEVICE void forget_floats(Halves<Half, N> (&vectors)[COUNT]) {
#pragma unroll
    for (int i = 0; i < COUNT * N / 2; i++)
        vectors[i / (N / 2)].pairs[i % (N / 2)] ^= blockIdx.z;
}

template <class Half, int N, int COUNT>
DEVICE float largest_of(const Halves<Half, N> (&vectors)[COUNT]) {
    constexpr int PAIRS = (N + 1) / 2;
    u32 largest = vectors[0].pairs[0];
#pragma unroll
    for (int i = 1; i < COUNT * PAIRS; i++) {
        u32 pair = vectors[i / PAIRS].pairs[i % PAIRS];
        if constexpr (Half::IS_BF16)
            asm("max.bf16x2 %0, %0, %1;" : "+r"(largest) : "r"(pair));
        else
            asm("max.f16x2 %0, %0, %1;" : "+r"(largest) : "r"(pair));
    }
    float2 both = Half::unpack(largest);
    return N > 1 ? fmaxf(both.x, both.y) : both.x;
}

// `l2_only` passes L1 by, and `streaming` data is the first to leave each cache.
enum class Hint { plain, l2_only, streaming };

// Addresses must be multiples of the value's size.
template <class Value, Hint HINT = Hint::plain> DEVICE Value load(const void *address) {
    auto from = static_cast<const typename Access<sizeof(Value)>::Bits *>(address);
    auto bits = HINT == Hint::plain     ? __ldca(from)
                : HINT == Hint::l2_only ? __ldcg(from)
                                        : __ldcs(from);
    return reinterpret_cast<const Value &>(bits);
}

template <Hint HINT = Hint::plain, class Value> DEVICE void store(void *address, Value value) {
    using Bits = typename Access<sizeof(Value)>::Bits;
    Bits *to = static_cast<Bits *>(address), bits = reinterpret_cast<const Bits &>(value);
    if constexpr (HINT == Hint::streaming)
        __stcs(to, bits);
    else if constexpr (HINT == Hint::l2_only)
        __stcg(to, bits);
    else
        *to = bits;
}
