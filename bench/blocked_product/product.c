// c = a b. A block of ROWS by COLUMNS sums stays in registers for DEPTH steps.
#include <string.h>

static int least(int a, int b) {
    return a < b ? a : b;
}

static inline void add_block(float *c, const float *a, const float *b, int n, int k, int rows,
                             int columns, int depth) {
    float sums[ROWS][COLUMNS] = {{0}};
    for (int step = 0; step < depth; step++)
        for (int i = 0; i < rows; i++)
            for (int j = 0; j < columns; j++)
                sums[i][j] += a[i * k + step] * b[step * n + j];
    for (int i = 0; i < rows; i++)
        for (int j = 0; j < columns; j++)
            c[i * n + j] += sums[i][j];
}

void product(float *c, const float *a, const float *b, int m, int n, int k) {
    memset(c, 0, sizeof *c * (size_t)m * (size_t)n);
    int down = (m + ROWS - 1) / ROWS, across = (n + COLUMNS - 1) / COLUMNS;
    for (int step = 0; step < k; step += DEPTH) {
        for (int block = 0; block < down * across; block++) {
            int row = ROWS * (ROWS_FIRST ? block % down : block / across);
            int column = COLUMNS * (ROWS_FIRST ? block / down : block % across);
            int depth = least(DEPTH, k - step);
            float *to = c + row * n + column;
            const float *from_a = a + row * k + step, *from_b = b + step * n + column;
            if (row + ROWS <= m && column + COLUMNS <= n) // constant bounds, so that it unrolls
                add_block(to, from_a, from_b, n, k, ROWS, COLUMNS, depth);
            else
                add_block(to, from_a, from_b, n, k, least(ROWS, m - row),
                          least(COLUMNS, n - column), depth);
        }
    }
}
