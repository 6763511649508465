#include <stdint.h>

#include <cstdio>
#include <vector>

#include "saxpy_tuned.h"

// The very source that was tuned, with template parameters in place of its macros.
template <int TILE, int UNROLL> struct Kernel {
#define restrict __restrict
#include "saxpy.c"
#undef restrict
};

static void run(int config_index, float *y, const float *x, float a, int32_t n) {
    switch (config_index) {
#define CASE(number, tile, unroll)                                                                 \
    case number: return Kernel<tile, unroll>().saxpy(y, x, a, n);
        SAXPY_CONFIGS(CASE)
    }
}

// A shape that is known here is looked up by the compiler.
constexpr saxpy_result large = saxpy_find(nullptr, {1000000}, TILETUNE_DEFAULT_BUDGET);
static_assert(large.match != TILETUNE_MATCH_NONE);

int main() {
    for (int32_t n : {1000000, 5000}) {
        saxpy_result found = saxpy_find(nullptr, {n}, TILETUNE_DEFAULT_BUDGET);
        if (found.match == TILETUNE_MATCH_NONE)
            return 1;
        std::vector<float> x(n, 1), y(n, 1);
        run(found.row->config_index, y.data(), x.data(), 2, n);
        if (y != std::vector<float>(n, 3))
            return 1;
        std::printf("n=%d: %s, TILE=%d UNROLL=%d\n", n, tiletune_match_name(found.match),
                    found.row->config.tile, found.row->config.unroll);
    }
}
