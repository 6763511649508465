// Page tables as a server's would be after a while: sequences of uneven lengths, whose pages lie
// scattered through the cache and belong to one sequence each.

__device__ unsigned draw(unsigned long long &state, unsigned below) {
    state = state * 6364136223846793005ull + 1442695040888963407ull;
    return unsigned(state >> 33) % below;
}

extern "C" __global__ void deal_pages(int *page_table, int *lengths, int batch, int pages,
                                      int longest, long long seed) {
    unsigned long long state = seed;
    for (int i = 0; i < batch * pages; i++) {
        int other = draw(state, i + 1);
        page_table[i] = page_table[other];
        page_table[other] = i;
    }
    for (int sequence = 0; sequence < batch; sequence++)
        lengths[sequence] = sequence ? 1 + draw(state, longest) : longest;
}
