void product_reference(float *c, const float *a, const float *b, int m, int n, int k) {
    for (int i = 0; i < m; i++) {
        for (int j = 0; j < n; j++) {
            double sum = 0;
            for (int step = 0; step < k; step++)
                sum += (double)a[i * k + step] * b[step * n + j];
            c[i * n + j] = (float)sum;
        }
    }
}
