// Adds up the sums of a block's warps and of a request's parts, always in the same order, and
// writes the result.
#pragma once

#include "config.cuh"
#include "tma.cuh"

// A thread's four channels of a RowSum.
struct Sum {
    float4 output = {};
    float level = NO_LEVEL, total = 0;

    // Adds `count` rows that lie `stride` bytes apart. It loads AT_ONCE of them before it uses any.
    template <int AT_ONCE, bool GLOBAL = false>
    static DEVICE Sum of(const RowSum *first, i64 stride, int count, int channel) {
        Sum sum;
#pragma unroll 1
        for (int base = 0; base < count; base += AT_ONCE) {
            float4 outputs[AT_ONCE];
            float2 weights[AT_ONCE];
#pragma unroll
            for (int i = 0; i < AT_ONCE; i++) {
                auto &row = *reinterpret_cast<const RowSum *>(reinterpret_cast<const u8 *>(first) +
                                                              (base + i) * stride);
                auto output = reinterpret_cast<const float4 *>(row.output + channel);
                auto weight = reinterpret_cast<const float2 *>(&row.level);
                outputs[i] = {};
                weights[i] = {NO_LEVEL, 0};
                if (base + i < count) {
                    outputs[i] = GLOBAL ? __ldcg(output) : *output;
                    weights[i] = GLOBAL ? __ldcg(weight) : *weight;
                }
            }
            float level = sum.level;
#pragma unroll
            for (float2 weight : weights)
                level = fmaxf(level, weight.x);
            sum.raise_to(level);
#pragma unroll
            for (int i = 0; i < AT_ONCE; i++) {
                float factor = fast_exp2(weights[i].x - level);
                sum.output = sum.output + outputs[i] * factor;
                sum.total += weights[i].y * factor;
            }
        }
        return sum;
    }

    DEVICE void raise_to(float higher) {
        float shrink = fast_exp2(level - higher);
        *this = {output * shrink, higher, total * shrink};
    }

    DEVICE void save(RowSum &row, int channel) const {
        *reinterpret_cast<float4 *>(row.output + channel) = output;
        if (channel == 0)
            *reinterpret_cast<float2 *>(&row.level) = {level, total};
    }

    // A learned sink is one more key, whose value is zero. A row that saw no key gives zeros.
    DEVICE void finish(const Problem &problem, const Column &column, int request, int row,
                       int channel) {
        if constexpr (SINKS) {
            float sink = read_input(problem.sinks + column.head(row)) * LOG2_E;
            raise_to(fmaxf(level, sink));
            total += fast_exp2(sink - level);
        }
        float4 mean = output * (total == 0 ? 0 : reciprocal(total));
        i64 place = column.place(problem, request, row);
        *reinterpret_cast<uint2 *>(problem.o + place * HEAD_DIM + channel) = {
            HALF::pack(mean.x, mean.y), HALF::pack(mean.z, mean.w)};
        if (LSE && channel == 0)
            problem.lse[place] = (level + __log2f(total)) * LN_2;
    }
};

constexpr int ROW_THREADS = HEAD_DIM / 4;

template <class Function> DEVICE void for_sums(int rows, Function visit) {
#pragma unroll 1
    for (int row = threadIdx.x / ROW_THREADS; row < rows; row += THREADS / ROW_THREADS)
        visit(row, threadIdx.x % ROW_THREADS * 4);
}

// The scratch is [slots, columns, tuned::rows].
DEVICE RowSum *partial(const Problem &problem, const Column &column, int slot, int row) {
    return problem.partials + (i64(slot) * gridDim.x + column.number) * tuned::rows + row;
}

DEVICE void finish_from_scratch(const Problem &problem, const Column &column, int request,
                                int first_slot, int parts, int row, int channel) {
    Sum::of<12, true>(partial(problem, column, first_slot, row),
                      gridDim.x * tuned::rows * sizeof(RowSum), parts, channel)
        .finish(problem, column, request, row, channel);
}

// Counts the parts of a request that have ended, in scratch that nobody clears. A word counts only
// while its upper 52 bits are TAG, and the last part sets it to zero again. The tag is NaN in every
// floating-point type, so leftover numbers never match it, and random bytes do once in 2^52.
struct Counter {
    static constexpr u64 TAG = 0x7ffd7fa97fc3f000, COUNT = 0xfff;
    u64 *word;

    // Every part does this before it arrives. An exchange fails only if another part has done it.
    DEVICE void open() const {
        u64 found = atomicCAS(word, 0, TAG);
        if (found && (found & ~COUNT) != TAG)
            atomicCAS(word, found, TAG);
    }

    // True for the last part, which then sees what the others wrote before they arrived.
    DEVICE bool arrive(int parts) const {
        u64 before;
        asm volatile("atom.acq_rel.gpu.global.add.u64 %0, [%1], 1;"
                     : "=l"(before)
                     : "l"(word)
                     : "memory");
        bool last = (before & COUNT) == parts - 1;
        if (last)
            *word = 0;
        return last;
    }
};

// Block b of a cluster finishes rows b, b + splits and so on. Every block sends it their sums, in
// stores that count towards its barrier, so no fence is needed.
struct Inbox {
    RowSum sums[ceil_div(tuned::rows, tuned::splits)][tuned::splits];
    Barrier filled;

    static DEVICE int own_rows(const Column &column) {
        return ceil_div(column.rows - blockIdx.y, tuned::splits);
    }

    DEVICE void open(const Column &column) {
        if (threadIdx.x == 0) {
            filled.init(1);
            filled.arrive_expecting(own_rows(column) * tuned::splits * (HEAD_DIM + 2) * 4);
            asm volatile("fence.mbarrier_init.release.cluster;" ::: "memory");
        }
        __syncwarp();
        asm volatile("barrier.cluster.arrive.relaxed;" ::: "memory");
    }

    DEVICE void send(const Sum &sum, int row, int channel) {
        auto there = [&](const void *here) {
            u32 address;
            asm("mapa.shared::cluster.u32 %0, %1, %2;"
                : "=r"(address)
                : "r"(shared_address(here)), "r"(row % tuned::splits));
            return address;
        };
        RowSum &to = sums[row / tuned::splits][blockIdx.y];
        asm volatile("st.async.shared::cluster.mbarrier::complete_tx::bytes.v4.f32"
                     " [%0], {%2, %3, %4, %5}, [%1];" ::"r"(there(to.output + channel)),
                     "r"(there(&filled)), "f"(sum.output.x), "f"(sum.output.y), "f"(sum.output.z),
                     "f"(sum.output.w)
                     : "memory");
        if (channel == 0)
            asm volatile("st.async.shared::cluster.mbarrier::complete_tx::bytes.v2.f32"
                         " [%0], {%2, %3}, [%1];" ::"r"(there(&to.level)),
                         "r"(there(&filled)), "f"(sum.level), "f"(sum.total)
                         : "memory");
    }

    template <class Function>
    DEVICE void merge(const Problem &problem, const Column &column, int request,
                      Function block_sum) {
        asm volatile("barrier.cluster.wait;" ::: "memory"); // every inbox is open
        for_sums(column.rows,
                 [&](int row, int channel) { send(block_sum(row, channel), row, channel); });
        filled.wait(0);
        for_sums(own_rows(column), [&](int i, int channel) {
            Sum::of<tuned::splits>(sums[i], sizeof(RowSum), tuned::splits, channel)
                .finish(problem, column, request, i * tuned::splits + blockIdx.y, channel);
        });
    }
};
