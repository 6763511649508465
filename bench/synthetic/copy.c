void copy(float *y, const float *x, int m) {
    for (int i = 0; i < m; i++)
        y[i] = x[i];
}
