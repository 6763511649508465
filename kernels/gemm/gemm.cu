// c = epilogue(a bᵀ). A binary holds only the launches that its configuration and shape can use.
#if PADDED
#include "pad.cuh"
#endif

#if ROUTED
#include "quantise.cuh"
#include "route.cuh"
#endif

#if HOPPER
#include "hopper.cuh"
#else
#include "portable.cuh"
#endif

#if SPLIT
#include "split.cuh"
#endif
