// The log-softmax of each row's first `row + 1` scores, and minus infinity for the others.
#include <math.h>

void log_softmax(float *y, const float *x, int rows, int columns) {
    for (int row = 0; row < rows; row++) {
        const float *scores = x + row * columns;
        int visible = row < columns ? row + 1 : columns;
        float maximum = -INFINITY;
        float sum = 0;
        for (int first = 0; first < visible; first += TILE) {
            int end = first + TILE < visible ? first + TILE : visible;
            float top = maximum;
            for (int i = first; i < end; i++)
                top = fmaxf(top, scores[i]);
            sum *= expf(maximum - top);
            for (int i = first; i < end; i++)
                sum += expf(scores[i] - top);
            maximum = top;
        }
        float logarithm = logf(sum);
        for (int i = 0; i < columns; i++)
            y[row * columns + i] = i < visible ? scores[i] - maximum - logarithm : -INFINITY;
    }
}
