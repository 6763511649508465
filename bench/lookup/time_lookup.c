// Times the exported lookup, and a plain scan of the same rows, on shuffled queries.
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "../stopwatch.h"
#include "table.h"

enum { ROWS = sizeof table_rows / sizeof *table_rows, QUERIES = 1 << 16, ROUNDS = 15 };

typedef int Lookup(const tiletune_device *device, table_shape shape);

static table_shape queries[QUERIES];
static float logs[ROWS][3];

__attribute__((noipa)) static int exported(const tiletune_device *device, table_shape shape) {
    table_config config;
    return table_lookup(device, shape, 0, &config) ? config.tile : 0;
}

// As one would write it by hand: no devices, and the logarithms worked out beforehand.
__attribute__((noipa)) static int scan(const tiletune_device *device, table_shape shape) {
    (void)device;
    float m = log2f(shape.m), n = log2f(shape.n), k = log2f(shape.k), least = INFINITY;
    int tile = 0;
    for (int i = 0; i < ROWS && least > 0; i++) {
        float distance = fabsf(m - logs[i][0]) + fabsf(n - logs[i][1]) + fabsf(k - logs[i][2]);
        if (distance < least && shape.k % table_rows[i].config.tile == 0 &&
            !strcmp(shape.dtype, table_rows[i].shape.dtype)) {
            least = distance;
            tile = table_rows[i].config.tile;
        }
    }
    return tile;
}

static double median_ns(Lookup *lookup, const tiletune_device *device) {
    double times[ROUNDS];
    for (int round = 0; round < ROUNDS; round++) {
        long long start = now_ns();
        for (int i = 0; i < QUERIES; i++)
            lookup(device, queries[i]);
        times[round] = (double)(now_ns() - start) / QUERIES;
    }
    return median(times, ROUNDS);
}

static long long draw_size(void) {
    return (long long)exp2(4 + 10 * drand48());
}

int main(void) {
    static const char *const cases[] = {"exact", "nearest shape", "none"};
    char *dtype = strdup("f16");
    tiletune_device device = table_devices[0];
    device.name = strdup(device.name);
    for (int i = 0; i < ROWS; i++) {
        const table_shape *shape = &table_rows[i].shape;
        memcpy(logs[i], (float[]){log2f(shape->m), log2f(shape->n), log2f(shape->k)}, sizeof *logs);
    }
    for (int kind = 0; kind < 3; kind++) {
        for (int i = 0; i < QUERIES; i++) {
            do {
                table_shape drawn = {draw_size(), draw_size(), draw_size() / 16 * 16 + kind / 2, 0};
                queries[i] = kind ? drawn : table_rows[lrand48() % ROWS].shape;
                queries[i].dtype = dtype;
            } while (
                strcmp(tiletune_match_name(table_find(&device, queries[i], 0).match), cases[kind]));
        }
        printf("%s\t%.0f\t%.0f\n", cases[kind], median_ns(exported, &device),
               median_ns(scan, &device));
    }
    return 0;
}
