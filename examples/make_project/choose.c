// Prints the compiler's flags for the configuration that suits a length.
#include <stdio.h>
#include <stdlib.h>

#include "saxpy_tuned.h"

int main(int argc, char **argv) {
    saxpy_shape shape = {.n = argc > 1 ? strtoll(argv[1], NULL, 10) : 0};
    saxpy_config config;
    tiletune_match match = saxpy_lookup(NULL, shape, TILETUNE_DEFAULT_BUDGET, &config);
    fprintf(stderr, "Match for n=%lld: %s\n", shape.n, tiletune_match_name(match));
    if (match == TILETUNE_MATCH_NONE)
        return 1;
    printf("-DTILE=%d -DUNROLL=%d\n", config.tile, config.unroll);
    return 0;
}
