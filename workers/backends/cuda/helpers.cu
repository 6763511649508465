// The GPU's side of filling, checking and timing. It is compiled after core/device/element.h,
// core/device/random.h, workers/backends/tally.h and workers/backends/strided.h. Every kernel here
// that takes a grid has blocks of this size.
constexpr int THREADS = 256;

struct Regions {
    Region items[MOST_REGIONS];
};

static __device__ Bits thread_index() {
    return (Bits)blockIdx.x * THREADS + threadIdx.x;
}

static __device__ Bits thread_count() {
    return (Bits)gridDim.x * THREADS;
}

template <class Number> static __device__ Number warp_sum(Number value) {
    for (int distance = 16; distance; distance /= 2)
        value += __shfl_xor_sync(~0U, value, distance);
    return value;
}

static __device__ Bits nanoseconds() {
    Bits now;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
    return now;
}

extern "C" __global__ void tiletune_fill(void *tensor, ElementType type, Bits count,
                                         Distribution from, Bits seed) {
    for (Bits i = thread_index(); i < count; i += thread_count())
        random_store(tensor, type, i, &from, seed);
}

extern "C" __global__ void tiletune_move(const __grid_constant__ Move move) {
    for (Bits i = thread_index(); i < move.words; i += thread_count())
        move_word(&move, i, move_place(&move, i));
}

extern "C" __global__ void tiletune_convert(void *to, ElementType to_type, const void *from,
                                            ElementType from_type, Bits count) {
    for (Bits i = thread_index(); i < count; i += thread_count())
        element_convert(to, to_type, from, from_type, i);
}

// The grid's y is the region.
extern "C" __global__ void tiletune_checksum(const __grid_constant__ Regions regions, Bits *sums) {
    Bits sum = warp_sum(checksum_terms(regions.items[blockIdx.y], thread_index(), thread_count()));
    if (threadIdx.x % 32 == 0 && sum)
        atomicAdd(&sums[blockIdx.y], sum);
}

// A warp takes one row at a time. Each block leaves a tally for the host to merge, so the sums are
// added in a fixed order and the same outputs always give the same error.
extern "C" __global__ void tiletune_compare(const __grid_constant__ Comparison comparison,
                                            Tally *tallies, Bits *histogram) {
    __shared__ Tally parts[THREADS];
    __shared__ unsigned bins[ROW_ERROR_BINS];
    if (threadIdx.x < ROW_ERROR_BINS)
        bins[threadIdx.x] = 0;
    __syncthreads();

    Tally tally = {};
    int lane = threadIdx.x % 32;
    for (Bits row = thread_index() / 32; row * comparison.row_length < comparison.elements;
         row += thread_count() / 32) {
        Bits start = row * comparison.row_length;
        Bits end = min(start + comparison.row_length, comparison.elements);
        Sums sums = {};
        for (Bits i = start + lane; i < end; i += 32)
            tally_reference(&comparison, i, &tally, &sums);
        sums = {0, warp_sum(sums.reference), warp_sum(sums.count)};
        double size = row_size(&comparison, sums);
        for (Bits i = start + lane; i < end; i += 32)
            tally_element(&comparison, i, size, &tally, &sums);
        sums.difference = warp_sum(sums.difference);
        int bin = lane == 0 ? tally_row(row, sums, &tally) : -1;
        if (bin >= 0)
            atomicAdd(&bins[bin], 1U);
    }

    parts[threadIdx.x] = tally;
    for (int half = THREADS / 2; half; half /= 2) {
        __syncthreads();
        if (threadIdx.x < half)
            tally_merge(&parts[threadIdx.x], &parts[threadIdx.x + half]);
    }
    if (threadIdx.x == 0)
        tallies[blockIdx.x] = parts[0];
    if (threadIdx.x < ROW_ERROR_BINS && bins[threadIdx.x])
        atomicAdd(&histogram[threadIdx.x], (Bits)bins[threadIdx.x]);
}

// Holds the stream until the host has queued all that is to be timed. It gives up after a while,
// since a tool that runs launches one by one would otherwise wait for it for ever.
extern "C" __global__ void tiletune_gate(const volatile Bits *opened, Bits ticket, Bits patience) {
    for (Bits start = nanoseconds(); *opened != ticket && nanoseconds() - start < patience;)
        continue;
}

// Watches the clock for a while and reports its longest jump: the GPU was then running another
// process.
extern "C" __global__ void tiletune_listen(Bits duration, Bits *longest_gap) {
    Bits start = nanoseconds(), longest = 0;
    for (Bits before = start; before - start < duration;) {
        Bits now = nanoseconds();
        longest = max(longest, now - before);
        before = now;
    }
    *longest_gap = longest;
}
