// A cache as a server's would be: uneven lengths, scattered pages, NaN in the slots that no token
// has, and narrow pools that are quantised from the wide one.
#include "paged_cache.cuh"

// The lengths rise geometrically, and the longest is `spread` times the shortest.
extern "C" __global__ void fill_lengths(int *lengths, int length, double spread) {
    int request = blockIdx.x, batch = gridDim.x;
    lengths[request] = length / pow(spread, double(batch - 1 - request) / max(batch - 1, 1));
}

// The grid is a request's pages by the batch. The n-th page of a request is the n-th of some run of
// `width` pages. So a file with one text's pages, repeated, gives every request that text.
extern "C" __global__ void fill_table(int *table, int table_width, u32 seed) {
    u32 page = blockIdx.x, width = gridDim.x, request = blockIdx.y, batch = gridDim.y;
    table[i64(request) * table_width + page] =
        (request + scramble(seed, page) % batch) % batch * width + page;
}

// Each new token but the first has a random earlier one for its parent.
extern "C" __global__ void fill_tree(int *masks, int queries, u32 seed) {
    int *own = masks + blockIdx.x * queries;
    for (int query = 0; query < queries; query++)
        own[query] = 1 << query | (query ? own[scramble(seed + blockIdx.x, query) % query] : 0);
}

// The grid is key/value heads by the batch. Each entry is a page from its own stretch of the
// request, or -1 if the stretch is empty. The last is the newest page.
extern "C" __global__ void fill_selection(int *lists, const int *lengths, int selected, u32 seed) {
    i64 list = blockIdx.y * gridDim.x + blockIdx.x, pages = ceil_div(lengths[blockIdx.y], PAGE);
    for (int i = threadIdx.x; i < selected; i += blockDim.x) {
        int from = pages * i / selected, count = pages * (i + 1) / selected - from;
        int back = count == 0 || i == selected - 1 ? 0 : scramble(seed + list, i) % count;
        lists[list * selected + i] = count ? from + count - 1 - back : -1;
    }
}

// The launches below have a warp for each token, key/value head and request.
struct Token {
    int position = blockIdx.x, head = blockIdx.y, request = blockIdx.z, slot = position % PAGE;

    DEVICE int page(const int *table, int table_width) const {
        return table[i64(request) * table_width + position / PAGE];
    }
};

extern "C" __global__ void spoil_unused(u16 *k, u16 *v, const int *table, const int *lengths,
                                        Strides strides, int table_width) {
    Token token;
    i64 row = strides.row(token.page(table, table_width), token.head, token.slot);
    if (token.position >= lengths[token.request])
        for (int channel = lane(); channel < HEAD_DIM; channel += 32)
            k[row + channel] = v[row + channel] = 0xffff;
}

struct Narrowing {
    u8 *narrow_k, *narrow_v;
    u32 *scales;
    const int *narrow_table;
    const u16 *k, *v;
    const int *table, *lengths;
    const float *head_scales;
    Strides strides;
    int table_width;
};

// Unused slots get NaN for their scales, or else for their FP8 codes.
template <Format F> DEVICE void fill_narrow(const Narrowing &p) {
    using L = Layout<F>;
    Token token;
    int page = token.page(p.narrow_table, p.table_width);
    i64 from = p.strides.row(token.page(p.table, p.table_width), token.head, token.slot);
    i64 to = p.strides.row(page, token.head, token.slot);
    for (int values = 0; values < 2; values++) {
        Row row(reinterpret_cast<const LaneHalves *>((values ? p.v : p.k) + from)[lane()]);
        if (!values)
            row.rotate();
        u32 *words = p.scales +
                     scale_row(page, token.head, token.slot, gridDim.y) * L::SCALE_WORDS +
                     values * L::GROUPS;
        quantise<F>(row, (values ? p.narrow_v : p.narrow_k) + to * L::BITS / 8, words,
                    L::TOKEN_SCALES ? 0 : p.head_scales[2 * token.head + values]);
        __syncwarp();
        if (L::TOKEN_SCALES && token.position >= p.lengths[token.request] && lane() < L::GROUPS)
            words[lane()] = ~0U;
    }
}

extern "C" __global__ void fill_fp8(Narrowing narrowing) {
    fill_narrow<Format::fp8>(narrowing);
}

extern "C" __global__ void fill_int8(Narrowing narrowing) {
    fill_narrow<Format::int8>(narrowing);
}

extern "C" __global__ void fill_int4(Narrowing narrowing) {
    fill_narrow<Format::int4>(narrowing);
}
