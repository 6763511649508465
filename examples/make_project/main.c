#include <stdint.h>
#include <stdio.h>

void saxpy(float *restrict y, const float *restrict x, float a, int32_t n);

static float x[N], y[N];

int main(void) {
    for (int i = 0; i < N; i++)
        x[i] = y[i] = (float)(i % 7);
    saxpy(y, x, 2, N);
    for (int i = 0; i < N; i++)
        if (y[i] != 3 * x[i])
            return 1;
    printf("saxpy is right with TILE=%d UNROLL=%d\n", TILE, UNROLL);
    return 0;
}
