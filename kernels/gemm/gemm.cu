// c = epilogue(a bᵀ). A binary holds only the launches that its configuration and shape can use.
// One run is:
//
//   normalise_rows     NORM     RMSNorm of a, unless the product does it (FUSED_NORM)
//   pad_rows           PADDED   copies a and b so that their rows are aligned to 16 bytes
//   quantise_squares   ROUTED   b -> FP8, unless the caller has such a copy (FP8_COPY)
//   quantise_rows      ROUTED   a -> FP8, and the energy of each block of channels
//   rank_blocks        ROUTED   chooses the blocks of channels that stay in 16 bits, if any do
//   gemm               always   the product and the epilogue, or with SPLIT partial sums
//   add_splits         SPLIT    adds the partial sums, and applies the epilogue
//
// config.cuh declares the tunables. hopper.cuh, portable.cuh and thin.cuh each sketch their path.
#include "config.cuh"

#if NORM
#include "norm.cuh"
#endif

#if PADDED
#include "pad.cuh"
#endif

#if ROUTED
#include "quantise.cuh"
#include "route.cuh"
#endif

#if HOPPER
#include "hopper.cuh"
#elif THIN
#include "thin.cuh"
#else
#include "portable.cuh"
#endif

#if SPLIT
#include "split.cuh"
#endif
