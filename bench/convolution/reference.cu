constexpr int FILTER = 15;

// One thread for each output, and the grid's y is the row.
extern "C" __global__ void convolve_reference(float *output, const float *image,
                                              const float *filter, int size) {
    int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y;
    if (x >= size)
        return;
    double sum = 0;
    for (int dy = 0; dy < FILTER; dy++)
        for (int dx = 0; dx < FILTER; dx++)
            sum +=
                double(filter[dy * FILTER + dx]) * image[(y + dy) * (size + FILTER - 1) + x + dx];
    output[y * size + x] = float(sum);
}
