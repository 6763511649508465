// A 15 x 15 convolution, written as a typical subject for a tuner: fully unrolled, so that
// compiling a configuration takes far longer than running it. The parameters have Kernel Tuner's
// usual names.
constexpr int FILTER = 15, THREADS = block_size_x * block_size_y;
constexpr int WIDTH = block_size_x * tile_size_x, HEIGHT = block_size_y * tile_size_y;

// `image` has FILTER - 1 more rows and columns than `output`.
extern "C" __global__ __launch_bounds__(THREADS) void convolve(float *output,
                                                               const float *__restrict__ image,
                                                               const float *__restrict__ filter,
                                                               int size) {
    __shared__ float patch[HEIGHT + FILTER - 1][WIDTH + FILTER - 1], weights[FILTER][FILTER];
    int left = blockIdx.x * WIDTH, top = blockIdx.y * HEIGHT, image_size = size + FILTER - 1;
    for (int y = threadIdx.y; y < HEIGHT + FILTER - 1; y += block_size_y) {
        for (int x = threadIdx.x; x < WIDTH + FILTER - 1; x += block_size_x) {
            bool inside = top + y < image_size && left + x < image_size;
            patch[y][x] = inside ? image[(top + y) * image_size + left + x] : 0;
            if (y < FILTER && x < FILTER)
                weights[y][x] = filter[y * FILTER + x];
        }
    }
    __syncthreads();

    float sums[tile_size_y][tile_size_x] = {};
#pragma unroll
    for (int dy = 0; dy < FILTER; dy++)
#pragma unroll
        for (int dx = 0; dx < FILTER; dx++)
#pragma unroll
            for (int i = 0; i < tile_size_y; i++)
#pragma unroll
                for (int j = 0; j < tile_size_x; j++)
                    sums[i][j] += weights[dy][dx] * patch[threadIdx.y * tile_size_y + i + dy]
                                                         [threadIdx.x + j * block_size_x + dx];

#pragma unroll
    for (int i = 0; i < tile_size_y; i++) {
#pragma unroll
        for (int j = 0; j < tile_size_x; j++) {
            int y = top + threadIdx.y * tile_size_y + i, x = left + threadIdx.x + j * block_size_x;
            if (y < size && x < size)
                output[y * size + x] = sums[i][j];
        }
    }
}
