// Fused attention forward, with each tile of scores routed through 16 bits or INT8. A binary holds
// only the launches that its configuration and shape can use. One run is:
//
//   widen_cache                   INT8_CACHE   INT8 keys and values -> 16 bits
//   survey_mask                   SURVEYED     marks each tile as hidden, partly visible or clear
//   measure, quantise             ROUTED       keys -> INT8, and with FP8_VALUES values -> FP8
//   probe, forecast               GUARDED      what each route would cost a few sampled queries
//   build_..._routes              ROUTED       marks the tiles that stay in 16 bits, unless
//                                              they are fixed, and `measure` has done that
//   attention                     always       softmax(q kᵀ) v, one tile of keys at a time
//   review, attention             GUARDED      redoes in 16 bits the stripes that erred too much
//
// config.cuh declares the tunables. hopper.cuh and portable.cuh each sketch their pipeline.
#include "config.cuh"

#if INT8_CACHE
#include "cache.cuh"
#endif

#if SURVEYED
#include "survey.cuh"
#endif

#if ROUTED
#include "calibrate.cuh"
#include "quantise.cuh"
#include "routes.cuh"
#endif

#if GUARDED
#include "forecast.cuh"
#include "review.cuh"
#endif

// Each path defines `attend`, its block's size, and how a MATRIX of 16-bit rows is passed.
#if HOPPER
#include "hopper.cuh"
#else
#include "portable.cuh"
#endif

extern "C" __global__ __launch_bounds__(THREADS, 1) void attention(
    MATRIX o, MATRIX q, MATRIX k, MATRIX v, MASK_PARAMETERS, int batch, int heads, int kv_heads,
    int heads_per_kv, float softmax_scale, int rescale_threshold, const u8 *k8, const u8 *v8,
    const float *k8_scales, const float *v_maxima, const Smoothing *smoothing, const u32 *routes,
    const Visibility *survey, int route_heads, int mask_heads, int group_tiles, Order order,
    int heads_in_l2, float *lse, ModInputs inputs, BlockMask block_mask, Guard guard) {
    if (GUARDED && order == REDONE && blockIdx.x / CLUSTER >= *guard.redone)
        return;
    Mask mask = {MASK_ARGUMENTS};
    attend({mask,
            batch,
            heads,
            kv_heads,
            heads_per_kv,
            softmax_scale,
            rescale_threshold,
            k8,
            v8,
            k8_scales,
            v_maxima,
            smoothing,
            routes,
            survey,
            route_heads,
            mask_heads,
            group_tiles,
            order,
            heads_in_l2,
            lse,
            inputs,
            block_mask,
            guard},
           o, q, k, v);
}
