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
};

constexpr int FORECAST_WARPS = 8;

// One warp for each sample; the grid's y is the head. Four lanes take two of the choices.
extern "C" __global__ __launch_bounds__(32 * FORECAST_WARPS) void forecast(
    Forecast *forecasts, Grain *key_grains, const Glimpse *glimpses, const Grain *tile_grains,
    const float *v_maxima, const float *v_means, MASK_PARAMETERS, int heads, int heads_per_kv) {
    follow_earlier_launches();
    __shared__ Forecast of_warp[FORECAST_WARPS][REACHES];
    int head = blockIdx.y, kv_head = head / heads_per_kv, tiles = ceil_div(kv_length, TILE_N);
    int samples = gridDim.x * FORECAST_WARPS,
        sample = blockIdx.x * FORECAST_WARPS + threadIdx.x / 32;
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
    if (sample == 0 && lane() == 0 && head % heads_per_kv == 0)
        key_grains[kv_head] = keys;

    int choices[2] = {int(lane() / 4), int(lane() / 4 + 8)};
    float4 folded[2] = {};
    float sums[2] = {}, counts[2] = {};
#pragma unroll 8
    for (int tile = 0; tile < tiles; tile++) {
        float factor = fast_exp2(own[tile].reference - reference), sum = own[tile].sum;
        float4 part = own[tile].folded[lane() % 4];
#pragma unroll
        for (int i = 0; i < 2; i++) {
            bool is_in = choices[i] == WHOLE || is_narrowed(around, tile, reach_of(choices[i]));
            folded[i] = folded[i] + part * (is_in ? factor : 0);
            sums[i] += sum * (is_in ? factor : 0);
            counts[i] += is_in && sum > 0;
        }
    }

    float scale = value_scale(v_maxima, kv_head), powers[2];
#pragma unroll
    for (int i = 0; i < 2; i++) {
        folded[i] = folded[i] * (sums[i] > 1e-30f ? scale * reciprocal(sums[i]) : 0);
        powers[i] = lanes_sum<4>(dot(folded[i], folded[i]));
    }
    float row_sum = __shfl_sync(ALL_LANES, sums[1], 31),
          row_power = __shfl_sync(ALL_LANES, powers[1], 31);
    float4 output = folded[1];
#pragma unroll
    for (int i = 0; i < OUTPUTS; i += 4) {
        float2 mean = Guard{v_means}.mean_at(kv_head, i);
        fold(output, i, mean.x, mean.y);
    }
    float output_power = lanes_sum<4>(row_sum > 0 ? dot(output, output) : 0);
#pragma unroll
    for (int i = 0; i < 2; i++) {
        LowPart low = {__log2f(sums[i]), powers[i], own->query.variance_with(keys)};
        float squared_error =
            low.squared_error(__log2f(row_sum), row_power, counts[i] * TILE_N, scale);
        if (lane() % 4 == 0)
            of_warp[threadIdx.x / 32][choices[i]] = {
                choices[i] == WHOLE ? output_power : squared_error, counts[i]};
    }
    __syncthreads();
    if (threadIdx.x >= REACHES)
        return;
    Forecast total = {};
    for (auto &one : of_warp)
        total = {total.squared_error + one[threadIdx.x].squared_error,
                 total.tiles + one[threadIdx.x].tiles};
    forecasts[(u64(head) * gridDim.x + blockIdx.x) * REACHES + threadIdx.x] = total;
}

// The choice that narrows most tiles, less `price` of them for each unit of squared error.
DEVICE int best_choice(const Forecast *of_head, float price) {
    int best = WHOLE;
    float best_gain = 0;
#pragma unroll
    for (int choice = 0; choice < WHOLE; choice++)
        if (float gain = of_head[choice].tiles - price * of_head[choice].squared_error;
            gain > best_gain) {
            best = choice;
            best_gain = gain;
        }
    return best;
}

constexpr int PRICES = 128;

// The grid's y is the head, and its blocks share that head's stripes. Each block finds the lowest
// price at which the row of the batch keeps to `allowed`, a squared relative error.
extern "C" __global__ __launch_bounds__(PRICES) void build_guarded_routes(u32 *routes, int *redone,
                                                                          const Forecast *forecasts,
                                                                          MASK_PARAMETERS,
                                                                          int heads, int parts,
                                                                          float allowed) {
    follow_earlier_launches();
    extern __shared__ __align__(8) u8 forecast_bytes[];
    Forecast *totals = reinterpret_cast<Forecast *>(forecast_bytes); // [heads][REACHES]
    int batch = blockIdx.y / heads;
    for (int i = threadIdx.x; i < heads * REACHES; i += PRICES) {
        const Forecast *own =
            forecasts + u64(batch * heads + i / REACHES) * parts * REACHES + i % REACHES;
        Forecast total = {};
#pragma unroll 4
        for (int part = 0; part < parts; part++)
            total = {total.squared_error + own[part * REACHES].squared_error,
                     total.tiles + own[part * REACHES].tiles};
        totals[i] = total;
    }
    __syncthreads();

    float budget = 0, tiles = 0, spent = 0;
    for (int head = 0; head < heads; head++) {
        budget += allowed * totals[head * REACHES + WHOLE].squared_error;
        tiles += totals[head * REACHES + WHOLE].tiles;
    }
    auto price = [&](int rank) { return fast_exp2(float(rank - PRICES / 2) / 6) * tiles / budget; };
    float own_price = price(threadIdx.x);
    for (int head = 0; head < heads; head++)
        if (int choice = best_choice(totals + head * REACHES, own_price); choice != WHOLE)
            spent += totals[head * REACHES + choice].squared_error;
    int too_low = __syncthreads_count(!(spent <= budget));
    auto choice_of = [&](int head) {
        return too_low == PRICES ? WHOLE : best_choice(totals + head * REACHES, price(too_low));
    };
    int own_head = blockIdx.y % heads, own_choice = choice_of(own_head),
        reach = reach_of(own_choice);

    int stripes = ceil_div(length, STRIPE);

    // A head with a longer reach has more 16-bit tiles.
    if (blockIdx.x == 0) {
        int slower = 0;
        for (int first = 0; first < heads; first += PRICES) {
            int head = first + threadIdx.x, choice = head < heads ? choice_of(head) : -1;
            slower += __syncthreads_count(choice > own_choice ||
                                          (choice == own_choice && head < own_head));
        }
        if (threadIdx.x == 0)
            slowest_first(redone, gridDim.y * stripes)[batch * heads + slower] = blockIdx.y;
    }

    int warps = gridDim.x * PRICES / 32;
    for (int stripe = (blockIdx.x * PRICES + threadIdx.x) / 32; stripe < stripes; stripe += warps) {
        auto around = Surroundings::of({MASK_ARGUMENTS}, batch, stripe, 1);
        write_route(routes, u64(blockIdx.y) * stripes + stripe, kv_length, 1,
                    [&](int tile) { return !is_narrowed(around, tile, reach); });
    }
    if (blockIdx.x + blockIdx.y + threadIdx.x == 0)
        *redone = 0;
}
