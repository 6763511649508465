// Each row's largest score and its column, as in a router that picks one expert.
#include <math.h>
#include <stdint.h>

void argmax(float *maxima, int32_t *indices, const float *x, int rows, int columns) {
    for (int row = 0; row < rows; row++) {
        const float *scores = x + row * columns;
        float tops[LANES];
        int places[LANES] = {0};
        for (int i = 0; i < LANES; i++)
            tops[i] = -INFINITY;
        for (int first = 0; first < columns; first += LANES)
            for (int lane = 0; lane < LANES && first + lane < columns; lane++)
                if (scores[first + lane] > tops[lane]) {
                    tops[lane] = scores[first + lane];
                    places[lane] = first + lane;
                }
        int best = 0;
        for (int other = 1; other < LANES; other++)
            if (tops[other] > tops[best])
                best = other;
        maxima[row] = tops[best];
        indices[row] = places[best];
    }
}
