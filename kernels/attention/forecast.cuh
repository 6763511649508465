// The `guarded` layout's choice of routes. Each head keeps its first keys and a band in 16 bits.
// The probe's samples say what each reach of that band would cost, and the heads of a row of the
// batch then share its budget.
#pragma once

#include "probe.cuh"
#include "routes.cuh"

// The last of these choices narrows no tile.
constexpr int REACHES = 16, WHOLE = REACHES - 1;

// In keys: 0, 128, 256, 384, 512, 768, 1,024 and so on, with two for each doubling.
DEVICE int reach_of(int choice) {
    return choice == WHOLE ? 1 << 30
           : choice < 2    ? 128 * choice
                           : (2 + choice % 2) << (choice / 2 + 6);
}

DEVICE bool is_narrowed(const Surroundings &around, int tile, int reach) {
    return tile > 0 && around.distance(tile) > reach && !around.has_first_keys(tile, 1);
}

// Of one choice, summed over samples. WHOLE has the output's squared norm, and all visible tiles.
struct alignas(8) Forecast {
    float squared_error, tiles;

    DEVICE void add(Forecast other) {
        *this = {squared_error + other.squared_error, tiles + other.tiles};
    }
};

constexpr int BLOCK_SAMPLES = 4, SAMPLE_WARPS = 4;

// What some tiles give one sample under one choice, in one of four lanes.
struct Portion {
    float4 folded;
    float sum, tiles;

    DEVICE void add(const Portion &other) {
        *this = {folded + other.folded, sum + other.sum, tiles + other.tiles};
    }
};

// A sample's warps take its tiles in turn; the grid's y is the head. Four lanes take two choices.
extern "C" __global__ __launch_bounds__(32 * BLOCK_SAMPLES * SAMPLE_WARPS) void forecast(
    Forecast *forecasts, Grain *key_grains, const Glimpse *glimpses, const Grain *tile_grains,
    const float *v_maxima, const float *v_means, MASK_PARAMETERS, int heads, int heads_per_kv) {
    __shared__ Portion of_warp[BLOCK_SAMPLES][SAMPLE_WARPS][2][32];
    __shared__ Forecast of_sample[BLOCK_SAMPLES][REACHES];
    int head = blockIdx.y, kv_head = head / heads_per_kv, tiles = ceil_div(kv_length, TILE_N);
    int own_sample = threadIdx.x / 32 % BLOCK_SAMPLES, turn = threadIdx.x / 32 / BLOCK_SAMPLES;
    int samples = gridDim.x * BLOCK_SAMPLES, sample = blockIdx.x * BLOCK_SAMPLES + own_sample;
    int query = sampled_query(head % heads, sample, samples, length);
    auto around = Surroundings::of({MASK_ARGUMENTS}, head / heads, query / STRIPE, 1);
    const Glimpse *own = glimpses + (u64(head) * samples + sample) * tiles;

    float reference = -1e30f;
    Grain keys = {};
    for (int tile = lane(); tile < tiles; tile += 32) {
        reference = fmaxf(reference, own[tile].reference);
        Grain grain = tile ? tile_grains[u64(kv_head) * tiles + tile] : Grain{};
        keys = {fmaxf(keys.step_square, grain.step_square), fmaxf(keys.power, grain.power)};
    }
    reference = lanes_max<32>(reference);
    keys = {lanes_max<32>(keys.step_square), lanes_max<32>(keys.power)};
    if (blockIdx.x + threadIdx.x == 0 && head % heads_per_kv == 0)
        key_grains[kv_head] = keys;

    int choices[2] = {int(lane() / 4), int(lane() / 4 + 8)};
    Portion portions[2] = {};
#pragma unroll 8
    for (int tile = turn; tile < tiles; tile += SAMPLE_WARPS) {
        float factor = fast_exp2(own[tile].reference - reference), sum = own[tile].sum;
        float4 part = own[tile].folded[lane() % 4];
#pragma unroll
        for (int i = 0; i < 2; i++) {
            bool is_in = choices[i] == WHOLE || is_narrowed(around, tile, reach_of(choices[i]));
            float weight = is_in ? factor : 0;
            portions[i].add({part * weight, sum * weight, float(is_in && sum > 0)});
        }
    }
    of_warp[own_sample][turn][0][lane()] = portions[0];
    of_warp[own_sample][turn][1][lane()] = portions[1];

    float scale = value_scale(v_maxima, kv_head), variance = own->query.variance_with(keys);
    float4 mean = {};
#pragma unroll
    for (int i = 0; i < OUTPUTS; i += 4) {
        float2 pair = Guard{v_means}.mean_at(kv_head, i);
        fold(mean, i, pair.x, pair.y);
    }
    __syncthreads();
    if (turn == 0) {
        float powers[2];
#pragma unroll
        for (int i = 0; i < 2; i++) {
            Portion &all = portions[i];
            for (int other = 1; other < SAMPLE_WARPS; other++)
                all.add(of_warp[own_sample][other][i][lane()]);
            all.folded = all.folded * (all.sum > 1e-30f ? scale * reciprocal(all.sum) : 0);
            powers[i] = lanes_sum<4>(dot(all.folded, all.folded));
        }
        float row_sum = __shfl_sync(ALL_LANES, portions[1].sum, 31),
              row_power = __shfl_sync(ALL_LANES, powers[1], 31);
        float4 output = portions[1].folded + mean;
        float output_power = lanes_sum<4>(row_sum > 0 ? dot(output, output) : 0);
#pragma unroll
        for (int i = 0; i < 2; i++) {
            LowPart low = {__log2f(portions[i].sum), powers[i], variance};
            float squared_error =
                low.squared_error(__log2f(row_sum), row_power, portions[i].tiles * TILE_N, scale);
            if (lane() % 4 == 0)
                of_sample[own_sample][choices[i]] = {
                    choices[i] == WHOLE ? output_power : squared_error, portions[i].tiles};
        }
    }
    __syncthreads();
    if (threadIdx.x >= REACHES)
        return;
    Forecast total = {};
    for (auto &one : of_sample)
        total.add(one[threadIdx.x]);
    forecasts[(u64(head) * gridDim.x + blockIdx.x) * REACHES + threadIdx.x] = total;
}

// A head's forecasts. Those of one choice are side by side for all heads.
struct Choices {
    // Changing precision within each stripe costs about what narrowing this share of tiles gains.
    static constexpr float TOLL = 0.1f;

    const Forecast *first;
    int heads;

    DEVICE Forecast operator[](int choice) const {
        return first[choice * heads];
    }

    // The one that narrows most tiles, less `price` of them for each unit of squared error.
    DEVICE int best(float price) const {
        int best = WHOLE;
        float best_gain = TOLL * (*this)[WHOLE].tiles;
#pragma unroll
        for (int choice = 0; choice < WHOLE; choice++) {
            Forecast own = (*this)[choice];
            if (float gain = own.tiles - price * own.squared_error; gain > best_gain) {
                best = choice;
                best_gain = gain;
            }
        }
        return best;
    }
};

constexpr int PRICES = 128, PRICE_LANES = 8, ROUTING_THREADS = PRICES * PRICE_LANES;

// The grid's y is the head, and its blocks share that head's stripes. Each block finds the lowest
// price at which the row of the batch keeps to `allowed`, a squared relative error.
extern "C" __global__ __launch_bounds__(ROUTING_THREADS) void build_guarded_routes(
    u32 *routes, int *redone, const Forecast *forecasts, MASK_PARAMETERS, int heads, int parts,
    float allowed) {
    extern __shared__ __align__(8) u8 forecast_bytes[];
    Forecast *totals = reinterpret_cast<Forecast *>(forecast_bytes); // [REACHES][heads]
    int batch = blockIdx.y / heads;
    for (int i = threadIdx.x; i < heads * REACHES; i += ROUTING_THREADS) {
        int head = i / REACHES, choice = i % REACHES;
        const Forecast *own = forecasts + u64(batch * heads + head) * parts * REACHES + choice;
        Forecast total = {};
#pragma unroll 4
        for (int part = 0; part < parts; part++)
            total.add(own[part * REACHES]);
        totals[choice * heads + head] = total;
    }
    __syncthreads();
    auto of = [&](int head) { return Choices{totals + head, heads}; };

    Forecast whole = {};
    for (int head = lane(); head < heads; head += 32)
        whole.add(of(head)[WHOLE]);
    float budget = allowed * lanes_sum<32>(whole.squared_error), tiles = lanes_sum<32>(whole.tiles);
    auto price = [&](int rank) { return fast_exp2(float(rank - PRICES / 2) / 6) * tiles / budget; };
    float own_price = price(threadIdx.x / PRICE_LANES), spent = 0;
    for (int head = threadIdx.x % PRICE_LANES; head < heads; head += PRICE_LANES)
        if (int choice = of(head).best(own_price); choice != WHOLE)
            spent += of(head)[choice].squared_error;
    int too_low = __syncthreads_count(!(lanes_sum<PRICE_LANES>(spent) <= budget)) / PRICE_LANES;
    auto choice_of = [&](int head) {
        return too_low == PRICES ? WHOLE : of(head).best(price(too_low));
    };
    int own_head = blockIdx.y % heads, own_choice = choice_of(own_head);
    int reach = reach_of(own_choice), stripes = ceil_div(length, STRIPE);

    // A head with a longer reach has more 16-bit tiles.
    if (blockIdx.x == 0) {
        int head = threadIdx.x, choice = head < heads ? choice_of(head) : -1;
        int slower =
            __syncthreads_count(choice > own_choice || (choice == own_choice && head < own_head));
        if (threadIdx.x == 0)
            slowest_first(redone, gridDim.y * stripes)[batch * heads + slower] = blockIdx.y;
    }

    int warp = (blockIdx.x * ROUTING_THREADS + threadIdx.x) / 32;
    for (int stripe = warp; stripe < stripes; stripe += gridDim.x * ROUTING_THREADS / 32) {
        auto around = Surroundings::of({MASK_ARGUMENTS}, batch, stripe, 1);
        write_route(routes, u64(blockIdx.y) * stripes + stripe, kv_length, 1,
                    [&](int tile) { return !is_narrowed(around, tile, reach); });
    }
    if (blockIdx.x + blockIdx.y + threadIdx.x == 0)
        *redone = 0;
}
