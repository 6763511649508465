// The usual angles, of base 10,000, and positions in runs of 16, each of which starts somewhere in
// the table and wraps round.
extern "C" __global__ void fill_angles(long long *positions, float *cos_sin, int rotary_dim,
                                       unsigned seed) {
    long long token = blockIdx.x;
    if (threadIdx.x == 0)
        positions[token] = (token + token / 16 * 7 + seed) % gridDim.x;
    for (int pair = threadIdx.x; pair < rotary_dim / 2; pair += blockDim.x) {
        double angle = (token + 1) * pow(1e4, -2.0 * pair / rotary_dim); // a lone token turns too
        cos_sin[token * rotary_dim + pair] = cos(angle);
        cos_sin[token * rotary_dim + rotary_dim / 2 + pair] = sin(angle);
    }
}
