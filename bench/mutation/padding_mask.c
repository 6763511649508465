// Scales and biases scores, and gives those past each row's length a huge negative value.
#include <stdint.h>

void padding_mask(float *y, const float *x, const float *bias, const int32_t *lengths, float scale,
                  int rows, int columns) {
    for (int first = 0; first < rows; first += BLOCK_ROWS) {
        for (int row = first; row < first + BLOCK_ROWS && row < rows; row++) {
            const float *scores = x + row * columns;
            float *masked = y + row * columns;
            int length = lengths[row] < columns ? lengths[row] : columns;
            for (int i = 0; i < length; i++)
                masked[i] = scores[i] * scale + bias[i];
            for (int i = length; i < columns; i++)
                masked[i] = -1e30f;
        }
    }
}
