// Counts bytes in several copies of the histogram, so that equal neighbours do not wait.
#include <stdint.h>
#include <string.h>

enum { BINS = 256 };

void histogram(int32_t *counts, int32_t *copies, const uint8_t *bytes, int n) {
    memset(copies, 0, sizeof(int32_t[COPIES][BINS]));
    int whole = n - n % COPIES;
    for (int first = 0; first < whole; first += COPIES)
        for (int i = 0; i < COPIES; i++)
            copies[i * BINS + bytes[first + i]] += 1;
    for (int rest = whole; rest < n; rest++)
        copies[bytes[rest]] += 1;
    for (int bin = 0; bin < BINS; bin++) {
        int32_t total = 0;
        for (int i = 0; i < COPIES; i++)
            total += copies[i * BINS + bin];
        counts[bin] = total;
    }
}
