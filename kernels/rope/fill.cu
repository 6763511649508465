// The usual angles, of base 10,000, and positions in runs of 16, each of which starts somewhere in
// the table and wraps round. A block takes one token, and the row of the table with that number.
extern "C" __global__ void fill_angles(long long *positions, float *cos_sin, long long tokens,
                                       long long table_rows, int rotary_dim, unsigned seed) {
    long long token = blockIdx.x;
    if (threadIdx.x == 0 && token < tokens)
        positions[token] = (token + token / 16 * 7 + seed) % table_rows;
    for (int pair = threadIdx.x; token < table_rows && pair < rotary_dim / 2; pair += blockDim.x) {
        double angle = (token + 1) * pow(1e4, -2.0 * pair / rotary_dim); // a lone token turns too
        cos_sin[token * rotary_dim + pair] = cos(angle);
        cos_sin[token * rotary_dim + rotary_dim / 2 + pair] = sin(angle);
    }
}
