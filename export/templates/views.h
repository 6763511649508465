/* A tensor in memory. Strides count elements, and none is negative. */
typedef struct {
    uintptr_t start;
    int rank, element_size;
    long long sizes[6], strides[6];
} tiletune_view;

/* The bytes from its first element to the end of its last. Unless `period` is 0, it leaves out the
 * dimensions that step by whole periods. */
static inline unsigned long long tiletune_span(const tiletune_view *view,
                                               unsigned long long period) {
    unsigned long long bytes = (unsigned long long)view->element_size;
    for (int i = 0; i < view->rank; ++i) {
        const unsigned long long step = (unsigned long long)(view->strides[i] * view->element_size);
        if (!view->sizes[i])
            return 0;
        if (!period || step % period)
            bytes += (unsigned long long)(view->sizes[i] - 1) * step;
    }
    return bytes;
}

/* Whether each keeps to its own part of some period, as slices of the same rows do. They then share
 * no element, although their spans overlap. */
static inline int tiletune_interleave(const tiletune_view *a, const tiletune_view *b) {
    for (int i = 0; i < a->rank + b->rank; ++i) {
        const unsigned long long period =
            (unsigned long long)(i < a->rank ? a->strides[i] * a->element_size
                                             : b->strides[i - a->rank] * b->element_size);
        if (!period)
            continue;
        const unsigned long long distance = (b->start % period + period - a->start % period) % period;
        if (tiletune_span(a, period) <= distance && distance + tiletune_span(b, period) <= period)
            return 1;
    }
    return 0;
}
