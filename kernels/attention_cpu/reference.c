// Attention in double precision, from the definition.
#include <math.h>
#include <stddef.h>

enum { HEAD_DIM = 128 };

// `scores` is scratch for one row.
void attention_reference(double *o, const float *q, const float *k, const float *v, double *scores,
                         int heads, int heads_per_kv, int length, int causal) {
    for (size_t row = 0; row < (size_t)heads * length; row++, o += HEAD_DIM, q += HEAD_DIM) {
        size_t first_key = row / length / heads_per_kv * length;
        size_t keys = causal ? row % length + 1 : (size_t)length;
        double maximum = -INFINITY, sum = 0;
        for (size_t key = 0; key < keys; key++) {
            double dot = 0;
            for (int d = 0; d < HEAD_DIM; d++)
                dot += (double)q[d] * k[(first_key + key) * HEAD_DIM + d];
            scores[key] = dot / sqrt(HEAD_DIM);
            maximum = fmax(maximum, scores[key]);
        }
        for (size_t key = 0; key < keys; key++)
            sum += scores[key] = exp(scores[key] - maximum);
        for (int d = 0; d < HEAD_DIM; d++)
            o[d] = 0;
        for (size_t key = 0; key < keys; key++)
            for (int d = 0; d < HEAD_DIM; d++)
                o[d] += scores[key] / sum * v[(first_key + key) * HEAD_DIM + d];
    }
}
