// Hopper's warpgroup matrix instructions: four warps multiply 64 rows by N columns, asynchronously.
//
// A thread holds N/2 accumulators. Number i is in row 16 * warp + lane / 4 + 8 * (i / 2 % 2) and
// column 8 * (i / 4) + 2 * (lane % 4) + i % 2. They are kept as raw words, floats or integers by
// the instruction, so that one array of registers can serve both.
#pragma once

#include "tma.cuh"

// Where an operand lies in shared memory.
struct MatrixDescriptor {
    u32 low, high; // apart, so that moving the start is one addition

    // Slabs in the 128-byte swizzle. `slab_bytes` matters only to an operand that is transposed.
    static DEVICE MatrixDescriptor swizzled(const void *start, int slab_bytes = 16) {
        return make(start, slab_bytes, 8 * SLAB_ROW_BYTES, 1);
    }

    // Strips of `rows` rows, one after another along the sum.
    static DEVICE MatrixDescriptor strips(const void *start, int rows) {
        return make(start, STRIP_BYTES * rows, 8 * STRIP_BYTES, 0);
    }

    DEVICE MatrixDescriptor operator+(int bytes) const {
        return {low + (bytes >> 4), high};
    }

    DEVICE u64 bits() const {
        u64 both;
        asm("mov.b64 %0, {%1, %2};" : "=l"(both) : "r"(low), "r"(high));
        return both;
    }

    static DEVICE MatrixDescriptor make(const void *start, u32 leading, u32 stride, u32 swizzle) {
        return {(shared_address(start) >> 4 & 0x3fff) | leading >> 4 << 16,
                stride >> 4 | swizzle << 30};
    }
};

// Before the first instruction, and after touching registers that one uses.
DEVICE void wgmma_fence() {
    asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
}

DEVICE void wgmma_commit() {
    asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
}

// Keeps the compiler from moving work on these registers across this point.
template <int COUNT> DEVICE void pin(u32 (&registers)[COUNT]) {
#pragma unroll
    for (int i = 0; i < COUNT; i++)
        asm volatile("" : "+r"(registers[i])::"memory");
}

// Waits until only the latest PENDING groups are unfinished. Pin the others' registers after it.
template <int PENDING> DEVICE void wgmma_wait() {
    asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(PENDING) : "memory");
}

// A whole warpgroup gives up registers, or takes those that another gave up.
template <int COUNT> DEVICE void shrink_registers() {
    asm volatile("setmaxnreg.dec.sync.aligned.u32 %0;" ::"n"(COUNT));
}

template <int COUNT> DEVICE void grow_registers() {
    asm volatile("setmaxnreg.inc.sync.aligned.u32 %0;" ::"n"(COUNT));
}

// PTX names every accumulator, so each width needs its own text.
// clang-format off
#define WGMMA_8(d, i) "+r"(d[i]), "+r"(d[i + 1]), "+r"(d[i + 2]), "+r"(d[i + 3]), \
                      "+r"(d[i + 4]), "+r"(d[i + 5]), "+r"(d[i + 6]), "+r"(d[i + 7])
#define WGMMA_OPERANDS_8(d) "+r"(d[0]), "+r"(d[1]), "+r"(d[2]), "+r"(d[3])
#define WGMMA_OPERANDS_16(d) WGMMA_8(d, 0)
#define WGMMA_OPERANDS_32(d) WGMMA_8(d, 0), WGMMA_8(d, 8)
#define WGMMA_OPERANDS_48(d) WGMMA_OPERANDS_32(d), WGMMA_8(d, 16)
#define WGMMA_OPERANDS_64(d) WGMMA_OPERANDS_32(d), WGMMA_8(d, 16), WGMMA_8(d, 24)
#define WGMMA_OPERANDS_80(d) WGMMA_OPERANDS_64(d), WGMMA_8(d, 32)
#define WGMMA_OPERANDS_96(d) WGMMA_OPERANDS_80(d), WGMMA_8(d, 40)
#define WGMMA_OPERANDS_128(d) WGMMA_OPERANDS_96(d), WGMMA_8(d, 48), WGMMA_8(d, 56)
#define WGMMA_OPERANDS_160(d) WGMMA_OPERANDS_128(d), WGMMA_8(d, 64), WGMMA_8(d, 72)
#define WGMMA_OPERANDS_176(d) WGMMA_OPERANDS_160(d), WGMMA_8(d, 80)
#define WGMMA_OPERANDS_192(d) WGMMA_OPERANDS_176(d), WGMMA_8(d, 88)
#define WGMMA_OPERANDS_224(d) WGMMA_OPERANDS_192(d), WGMMA_8(d, 96), WGMMA_8(d, 104)
#define WGMMA_OPERANDS_256(d) WGMMA_OPERANDS_224(d), WGMMA_8(d, 112), WGMMA_8(d, 120)
#define WGMMA_NAMES_8 "%0,%1,%2,%3"
#define WGMMA_NAMES_16 WGMMA_NAMES_8 ",%4,%5,%6,%7"
#define WGMMA_NAMES_32 "%0,%1,%2,%3,%4,%5,%6,%7,%8,%9,%10,%11,%12,%13,%14,%15"
#define WGMMA_NAMES_48 WGMMA_NAMES_32 ",%16,%17,%18,%19,%20,%21,%22,%23"
#define WGMMA_NAMES_64 WGMMA_NAMES_32 ",%16,%17,%18,%19,%20,%21,%22,%23,%24,%25,%26,%27,%28,%29,%30,%31"
#define WGMMA_NAMES_80 WGMMA_NAMES_64 ",%32,%33,%34,%35,%36,%37,%38,%39"
#define WGMMA_NAMES_96 WGMMA_NAMES_80 ",%40,%41,%42,%43,%44,%45,%46,%47"
#define WGMMA_NAMES_128 WGMMA_NAMES_96 ",%48,%49,%50,%51,%52,%53,%54,%55,%56,%57,%58,%59,%60,%61,%62,%63"
#define WGMMA_NAMES_160 WGMMA_NAMES_128 ",%64,%65,%66,%67,%68,%69,%70,%71,%72,%73,%74,%75,%76,%77,%78,%79"
#define WGMMA_NAMES_176 WGMMA_NAMES_160 ",%80,%81,%82,%83,%84,%85,%86,%87"
#define WGMMA_NAMES_192 WGMMA_NAMES_176 ",%88,%89,%90,%91,%92,%93,%94,%95"
#define WGMMA_NAMES_224 WGMMA_NAMES_192 ",%96,%97,%98,%99,%100,%101,%102,%103,%104,%105,%106,%107,%108,%109,%110,%111"
#define WGMMA_NAMES_256 WGMMA_NAMES_224 ",%112,%113,%114,%115,%116,%117,%118,%119,%120,%121,%122,%123,%124,%125,%126,%127"
#define WGMMA(N, kind) "wgmma.mma_async.sync.aligned.m64n" #N kind " {" WGMMA_NAMES_##N "}, "

#define WGMMA_FROM_SHARED(N, kind, options, a_, b_, add_)                                          \
    asm volatile(WGMMA(N, kind) "%" #a_ ", %" #b_ ", %" #add_ options ";"                          \
                 : WGMMA_OPERANDS_##N(d) : "l"(a.bits()), "l"(b.bits()), "n"(int(ADD)),            \
                   "n"(int(A_TRANSPOSED)), "n"(int(TRANSPOSED)))
#define WGMMA_FROM_REGISTERS(N, kind, options, a0, a1, a2, a3, b_, add_)                           \
    asm volatile(WGMMA(N, kind) "{%" #a0 ", %" #a1 ", %" #a2 ", %" #a3 "}, %" #b_ ", %" #add_      \
                 options ";"                                                                       \
                 : WGMMA_OPERANDS_##N(d)                                                           \
                 : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "l"(b.bits()), "n"(int(ADD)),       \
                   "n"(int(TRANSPOSED)))

// Each computes d = a b, plus d if ADD, over 32 bytes of the summed dimension. A pointer for `a`
// is four registers of this thread. A TRANSPOSED b has the summed dimension outermost, which only
// 16-bit types allow; A_TRANSPOSED says the same of an `a` in shared memory. p0 to p6 are the
// numbers of the operands that follow d.
#define DEFINE_WGMMA(N, p0, p1, p2, p3, p4, p5, p6)                                                \
    template <class Half, bool ADD, bool TRANSPOSED = false, bool A_TRANSPOSED = false>            \
    DEVICE void wgmma_half(u32 (&d)[N / 2], MatrixDescriptor a, MatrixDescriptor b) {              \
        if constexpr (Half::IS_BF16)                                                               \
            WGMMA_FROM_SHARED(N, "k16.f32.bf16.bf16", ", 1, 1, %" #p3 ", %" #p4, p0, p1, p2);      \
        else                                                                                       \
            WGMMA_FROM_SHARED(N, "k16.f32.f16.f16", ", 1, 1, %" #p3 ", %" #p4, p0, p1, p2);        \
    }                                                                                              \
    template <class Half, bool ADD, bool TRANSPOSED = false>                                       \
    DEVICE void wgmma_half(u32 (&d)[N / 2], const u32 *a, MatrixDescriptor b) {                    \
        if constexpr (Half::IS_BF16)                                                               \
            WGMMA_FROM_REGISTERS(N, "k16.f32.bf16.bf16", ", 1, 1, %" #p6, p0, p1, p2, p3, p4, p5); \
        else                                                                                       \
            WGMMA_FROM_REGISTERS(N, "k16.f32.f16.f16", ", 1, 1, %" #p6, p0, p1, p2, p3, p4, p5);   \
    }                                                                                              \
    template <bool ADD>                                                                            \
    DEVICE void wgmma_e4m3(u32 (&d)[N / 2], MatrixDescriptor a, MatrixDescriptor b) {              \
        constexpr bool TRANSPOSED = false, A_TRANSPOSED = false;                                   \
        WGMMA_FROM_SHARED(N, "k32.f32.e4m3.e4m3", ", 1, 1", p0, p1, p2);                           \
    }                                                                                              \
    template <bool ADD> DEVICE void wgmma_e4m3(u32 (&d)[N / 2], const u32 *a, MatrixDescriptor b) { \
        constexpr bool TRANSPOSED = false;                                                         \
        WGMMA_FROM_REGISTERS(N, "k32.f32.e4m3.e4m3", ", 1, 1", p0, p1, p2, p3, p4, p5);            \
    }                                                                                              \
    template <bool ADD> DEVICE void wgmma_i8(u32 (&d)[N / 2], const u32 *a, MatrixDescriptor b) {  \
        constexpr bool TRANSPOSED = false;                                                         \
        WGMMA_FROM_REGISTERS(N, "k32.s32.s8.s8", "", p0, p1, p2, p3, p4, p5);                      \
    }

DEFINE_WGMMA(8, 4, 5, 6, 7, 8, 9, 10)
DEFINE_WGMMA(16, 8, 9, 10, 11, 12, 13, 14)
DEFINE_WGMMA(32, 16, 17, 18, 19, 20, 21, 22)
DEFINE_WGMMA(48, 24, 25, 26, 27, 28, 29, 30)
DEFINE_WGMMA(64, 32, 33, 34, 35, 36, 37, 38)
DEFINE_WGMMA(80, 40, 41, 42, 43, 44, 45, 46)
DEFINE_WGMMA(96, 48, 49, 50, 51, 52, 53, 54)
DEFINE_WGMMA(128, 64, 65, 66, 67, 68, 69, 70)
DEFINE_WGMMA(160, 80, 81, 82, 83, 84, 85, 86)
DEFINE_WGMMA(176, 88, 89, 90, 91, 92, 93, 94)
DEFINE_WGMMA(192, 96, 97, 98, 99, 100, 101, 102)
DEFINE_WGMMA(224, 112, 113, 114, 115, 116, 117, 118)
DEFINE_WGMMA(256, 128, 129, 130, 131, 132, 133, 134)
// clang-format on
