// A 16-bit matrix product, for kernels that choose their own tiles and reduce the sums themselves.
// It is gemm's two pipelines, with no schedule and no epilogue.
//
// A kernel has __launch_bounds__(THREADS, 1), and states its work once. On Hopper a loading warp
// runs it too, as a side that does not compute, and is a tile ahead while the last one is reduced:
//
//   run_pipeline([&](auto &side) {
//       for (each tile of this block) {
//           TileSums sums;
//           side.multiply(sums, Panel<>{a, row}, Panel<>{b, column}, depth);
//           if (side.COMPUTES)
//               reduce(sums);
//       }
//   });
//
// NVRTC takes a generic lambda only with -default-device, so the spec needs that in its flags. The
// launch may be a dependent one. product_tile.cuh lists the macros that the spec must give.
#pragma once

#if HOPPER
#include "product_hopper.cuh"
#else
#include "product_portable.cuh"
#endif
