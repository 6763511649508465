// The cross-entropy of x weightsᵀ and the gradients of both, in three products. The tokens go in up
// to five chunks, and only one chunk's exponentials are ever stored. For each chunk:
//
//   exponentiate    e = exp(x weightsᵀ - shift), and each tile's sums       exponentials.cuh
//   finish_rows     each token's loss; e becomes softmax - one_hot,         rows.cuh
//                   times a factor for each token
//   differentiate   grad_x = e weights, and grad_weights += eᵀ x            gradients.cuh
//
// and at last add_losses. With no gradients there is one chunk, and e is not stored.
#include "exponentials.cuh"
#include "rows.cuh"

#if X_GRADIENT
#include "gradients.cuh"
#endif
