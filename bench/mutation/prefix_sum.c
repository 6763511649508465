// Each thread sums its own part, waits for the others, and then scans from the total before it.
#include <pthread.h>

typedef struct {
    float *y, *totals;
    const float *x;
    pthread_barrier_t *barrier;
    int number, first, end;
} Part;

static void *scan(void *argument) {
    const Part *part = argument;
    float total = 0;
    for (int i = part->first; i < part->end; i++)
        total += part->x[i];
    part->totals[part->number] = total;
    pthread_barrier_wait(part->barrier);
    float sum = 0;
    for (int before = 0; before < part->number; before++)
        sum += part->totals[before];
    for (int i = part->first; i < part->end; i++) {
        sum += part->x[i];
        part->y[i] = sum;
    }
    return NULL;
}

void prefix_sum(float *y, float *totals, const float *x, int n) {
    pthread_barrier_t barrier;
    pthread_barrier_init(&barrier, NULL, THREADS);
    pthread_t threads[THREADS];
    Part parts[THREADS];
    for (int i = 0; i < THREADS; i++)
        parts[i] = (Part){y, totals, x, &barrier, i, n * i / THREADS, n * (i + 1) / THREADS};
    for (int i = 0; i < THREADS; i++)
        pthread_create(&threads[i], NULL, scan, &parts[i]);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    pthread_barrier_destroy(&barrier);
}
