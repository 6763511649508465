// cross_entropy's labels, and the weights of an LM head.
#include "../cross_entropy/fill.cu"
#include "synthetic_head.cuh"
