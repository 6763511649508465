// A warp's tiles: how they are copied into its ring in shared memory, and read from there as
// operands of the matrix instructions.
#pragma once

#include "mma.cuh"
#include "schedule.cuh"

// Reads the first `bytes` of 16, and writes zeros for the rest.
DEVICE void copy_cache(u32 to, const void *global, int bytes) {
    if constexpr (tuned::load == Load::streaming) {
        u64 policy;
        asm("createpolicy.fractional.L2::evict_first.b64 %0, 1.0;" : "=l"(policy));
        asm volatile("cp.async.cg.shared.global.L2::cache_hint [%0], [%1], 16, %2, %3;" ::"r"(to),
                     "l"(global), "r"(bytes), "l"(policy)
                     : "memory");
    } else if constexpr (tuned::load == Load::prefetch) {
        asm volatile("cp.async.cg.shared.global.L2::128B [%0], [%1], 16, %2;" ::"r"(to),
                     "l"(global), "r"(bytes)
                     : "memory");
    } else {
        asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(to), "l"(global),
                     "r"(bytes)
                     : "memory");
    }
}

// ptxas 13.0 makes an illegal instruction of a copy with a cache policy if it can keep part of the
// shared address in a uniform register. A shuffle hides those parts.
DEVICE u32 destination(const void *shared) {
    u32 address = shared_address(shared);
    return tuned::load == Load::streaming ? __shfl_sync(ALL_LANES, address, lane()) : address;
}

// The element at place `field` of each 16-bit half of a word. Codes become FP16, exactly.
template <Format F> DEVICE u32 widen(u32 word, int field) {
    auto fma = [](u32 pair, u32 factor, u32 term) {
        asm("fma.rn.f16x2 %0, %0, %1, %2;" : "+r"(pair) : "r"(factor), "r"(term));
        return pair;
    };
    auto and_xor = [](u32 bits, u32 mask, u32 flipped) { // the compiler would take two steps
        asm("lop3.b32 %0, %0, %1, %2, 0x6a;" : "+r"(bits) : "r"(mask), "r"(flipped));
        return bits;
    };
    // A small integer in the fraction of FP16's 1024, which is 0x6400, adds itself to it.
    constexpr u32 BOTH = 0x10001, ONE = 0x3c00 * BOTH, SIXTEENTH = 0x2c00 * BOTH;
    if constexpr (F == Format::int4) {
        constexpr u32 MINUS_1032 = 0xe408 * BOTH, MINUS_72 = 0xd480 * BOTH;
        u32 byte = word >> field / 2 * 8;
        return field % 2 ? fma(and_xor(byte, 0xf0 * BOTH, 0x6400 * BOTH), SIXTEENTH, MINUS_72)
                         : fma(and_xor(byte, 0x0f * BOTH, 0x6400 * BOTH), ONE, MINUS_1032);
    } else if constexpr (F == Format::int8) {
        constexpr u32 MINUS_1152 = 0xe480 * BOTH;
        return fma(and_xor(word >> 8 * field, 0xff * BOTH, 0x6480 * BOTH), ONE, MINUS_1152);
    } else if constexpr (F == Format::fp8) {
#if __CUDA_ARCH__ >= 890
        u32 pair;
        u16 codes = __byte_perm(word, 0, 0x3120) >> 16 * field;
        asm("cvt.rn.f16x2.e4m3x2 %0, %1;" : "=r"(pair) : "h"(codes));
        return pair;
#else
        constexpr u32 TIMES_256 = 0x5c00 * BOTH; // the exponents' biases differ by 8
        u32 high = word << 8 * (1 - field);
        return fma((high >> 1 & 0x3f80 * BOTH) | (high & 0x8000 * BOTH), TIMES_256, 0);
#endif
    } else {
        return word;
    }
}

// The keys, values and scales of 16 tokens, as they lie in the cache but for a swizzle.
//
// A row is made of 16-byte chunks. `ldmatrix` deals out a chunk's eight 16-bit elements, each of
// which has FIELDS channels. One field of one chunk is a strip: 8 channels, FIELDS apart. A matrix
// instruction takes two strips, so narrow channels pass through it in a permuted order.
template <Format F> struct alignas(128) Slice {
    using L = Layout<F>;
    static constexpr int CHUNKS = L::ROW_BYTES / 16, FIELDS = 16 / L::BITS;
    static constexpr int SCALE_BYTES = L::TOKEN_SCALES ? SLICE * L::SCALE_WORDS * 4 : 0;

    u8 bytes[2 * SLICE * L::ROW_BYTES + SCALE_BYTES];

    static DEVICE int channel(int strip, int element) {
        return (strip / FIELDS * 8 + element) * FIELDS + strip % FIELDS;
    }

    // The inverse: 8 * strip + element.
    static DEVICE int place_of(int channel) {
        return (channel / (8 * FIELDS) * FIELDS + channel % FIELDS) * 8 + channel / FIELDS % 8;
    }

    // The same chunk of eight adjacent tokens covers all banks.
    static DEVICE u32 offset(u32 token, u32 chunk) {
        u32 swizzle = CHUNKS >= 8 ? token % 8 : token * CHUNKS / 8 % CHUNKS;
        return token * L::ROW_BYTES + (chunk ^ swizzle) * 16;
    }

    // Offsets combine by XOR. Adding the constant's other bits lets them be an immediate.
    static DEVICE u32 moved(u32 lane_offset, u32 constant, bool to_values) {
        return (lane_offset ^ constant % 128) +
               (constant / 128 * 128 + to_values * SLICE * L::ROW_BYTES);
    }

    DEVICE u32 *scales(u32 token) {
        return reinterpret_cast<u32 *>(bytes + 2 * SLICE * L::ROW_BYTES) + token * L::SCALE_WORDS;
    }

    // First operands: tokens by channels for keys, and channels by tokens for values.
    template <bool VALUES> DEVICE void read(u32 (&operands)[STEPS][4]) {
        // Of two chunks or strips and two halves of the tokens, which comes in each register.
        auto order = [](int which, int half) {
            return VALUES ? 2 * half + which : 2 * which + half;
        };
        u32 own = VALUES ? offset(lane() % 8 + lane() / 16 * 8, lane() / 8 % 2)
                         : offset(lane() % 16, lane() / 16);
#pragma unroll
        for (int pair = 0; pair < CHUNKS / 2; pair++) {
            u32 words[4];
            load_matrices<VALUES>(words, bytes + moved(own, offset(0, 2 * pair), VALUES));
#pragma unroll
            for (int strip = 0; strip < 2 * FIELDS; strip++)
#pragma unroll
                for (int half = 0; half < 2; half++)
                    operands[pair * FIELDS + strip / 2][order(strip % 2, half)] =
                        widen<F>(words[order(strip / FIELDS, half)], strip % FIELDS);
        }
    }
};

// A warp's ring over its share of a piece's slices in one pool. The block's warps take tiles in
// turn. Only the warp itself fills and reads its ring, so no step waits for another warp.
template <Format F> struct Ring {
    using L = Layout<F>;
    // A routed cache's wide pages get as many single slices as fit.
    static constexpr int SLICES = F == tuned::format ? tuned::tile / SLICE : 1;
    static constexpr int DEPTH = F == tuned::format ? tuned::stages : WARP_BYTES / sizeof(Slice<F>);
    static_assert(DEPTH >= 1 && DEPTH * SLICES * sizeof(Slice<F>) <= WARP_BYTES);

    const Problem &problem;
    const Request &request;
    const Pool &pool;
    Slice<F> *slices;
    int *positions; // the first token of each slice in the ring
    int kv_head, begin, end, steps;
    // Each lane has looked up one of the warp's next 32 slices.
    int own_position;
    i64 own_bytes;
    u32 own_scale_slice;

    DEVICE Ring(const Problem &problem, const Request &request, const Piece &piece, int kv_head,
                void *room, int *positions)
        : problem(problem), request(request), pool(L::NARROW ? problem.narrow : problem.wide),
          slices(static_cast<Slice<F> *>(room)), positions(positions), kv_head(kv_head) {
        int2 range = piece.range(request.count<L::NARROW>(problem));
        begin = range.x + warp() * SLICES;
        end = range.y;
        steps = ceil_div(max(end - begin, 0), tuned::warps * SLICES);
    }

    DEVICE void look_up(int step) {
        int i = begin + (step + lane() / SLICES) * tuned::warps * SLICES + lane() % SLICES;
        own_position = i < end ? request.position<L::NARROW>(problem, kv_head, i) : NO_POSITION;
        const int *table = pool.table + i64(request.number) * problem.table_width;
        int page = own_position == NO_POSITION ? 0 : read_input(table + u32(own_position) / PAGE);
        int token = u32(own_position) % PAGE;
        Strides strides = {problem.page_stride, problem.head_stride, TOKEN_STRIDE};
        own_bytes = u64(strides.row(page, kv_head, token)) * L::BITS / 8;
        own_scale_slice = u64(scale_row(page, kv_head, token, problem.kv_heads)) / SLICE;
    }

    // Slots past a request's end may hold anything, NaN too, so they are replaced by zeros.
    DEVICE void copy_slice(int slot, int owner) {
        constexpr int CHUNKS = Slice<F>::CHUNKS, AT_ONCE = 32 / CHUNKS;
        Slice<F> &slice = slices[slot];
        int position = __shfl_sync(ALL_LANES, own_position, owner);
        int tokens = min(request.length - position, SLICE);
        if (lane() == 0)
            positions[slot] = position;

        constexpr u32 TOKEN_BYTES = TOKEN_STRIDE * L::BITS / 8;
        int token = lane() / CHUNKS, chunk = lane() % CHUNKS;
        u32 to = destination(slice.bytes + slice.offset(token, chunk));
        i64 first = __shfl_sync(ALL_LANES, own_bytes, owner) + (token * TOKEN_BYTES + 16 * chunk);
#pragma unroll
        for (int values = 0; values < 2; values++)
#pragma unroll
            for (int i = 0; i < SLICE; i += AT_ONCE)
                copy_cache(slice.moved(to, slice.offset(i, 0), values),
                           (values ? pool.v + u64(problem.value_offset) * L::BITS / 8 : pool.k) +
                               first + TOKEN_BYTES * i,
                           token + i < tokens ? 16 : 0);

        if constexpr (L::TOKEN_SCALES) {
            constexpr int WORDS = SLICE * L::SCALE_WORDS;
            u32 to_scales = destination(slice.scales(0) + 4 * lane());
            const u32 *scales =
                problem.token_scales + u64(__shfl_sync(ALL_LANES, own_scale_slice, owner)) * WORDS;
#pragma unroll
            for (int base = 0; base < WORDS; base += 4 * 32) {
                int word = base + 4 * lane();
                if (word < WORDS)
                    copy_cache(to_scales + 4 * base, scales + word,
                               4 * min(max(max(tokens, 0) * L::SCALE_WORDS - word, 0), 4));
            }
        }
    }

    // Commits a group even past the last step, so that waits can count groups.
    DEVICE void copy_tile(int step, int stage) {
        if (step < steps) {
            if (step % (32 / SLICES) == 0)
                look_up(step);
#pragma unroll
            for (int i = 0; i < SLICES; i++)
                copy_slice(stage * SLICES + i, (step * SLICES + i) % 32);
        }
        copy_commit();
    }

    DEVICE void start() {
#pragma unroll 1
        for (int step = 0; step < DEPTH; step++)
            copy_tile(step, step);
    }

    // Hands each tile to the softmax, and then reuses its stage.
    template <class Softmax> DEVICE void feed(Softmax &softmax) {
#pragma unroll 1
        for (int step = 0, stage = 0; step < steps; step++) {
            copy_wait<DEPTH - 1>();
            __syncwarp();
            softmax.add_tile(slices + stage * SLICES, positions + stage * SLICES, request.length);
            __syncwarp();
            copy_tile(step + DEPTH, stage);
            stage = stage + 1 == DEPTH ? 0 : stage + 1;
        }
    }
};
