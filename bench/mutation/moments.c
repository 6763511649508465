// Adam's running moments. Gradients are small, so their squares are tiny.
void moments(float *mean, float *square, const float *gradient, float rate, float square_rate,
             int n) {
    for (int first = 0; first < n; first += TILE) {
        int end = first + TILE < n ? first + TILE : n;
        for (int i = first; i < end; i++)
            mean[i] += (gradient[i] - mean[i]) * rate;
        for (int i = first; i < end; i++)
            square[i] += (gradient[i] * gradient[i] - square[i]) * square_rate;
    }
}
