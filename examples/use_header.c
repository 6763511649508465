// Looks up tuned attention configurations under three error budgets. KERNEL is attention or
// attention_cpu; a program for one kernel would simply call attention_lookup.
#include <stdio.h>

#include "attention_tuned.h"

#define JOIN(kernel, suffix) kernel##_##suffix
#define EXPAND(kernel, suffix) JOIN(kernel, suffix)
#define TUNED(suffix) EXPAND(KERNEL, suffix)

int main(void) {
    const double budgets[] = {1e-2, 2e-3, 5e-4};
    TUNED(shape) shape = TUNED(rows)[0].shape;
    int found = 0;
    printf("On %s, for %lld tokens:\n", TUNED(devices)[0].name, shape.length);
    for (unsigned i = 0; i < sizeof budgets / sizeof *budgets; i++) {
        TUNED(config) config;
        if (TUNED(lookup)(NULL, shape, budgets[i], &config) == TILETUNE_MATCH_NONE) {
            printf("  error <= %g: nothing was measured\n", budgets[i]);
            continue;
        }
        printf("  error <= %g: tiles of %d x %d, low precision %s\n", budgets[i], config.tile_m,
               config.tile_n, config.low);
        found++;
    }
    return found ? 0 : 1;
}
