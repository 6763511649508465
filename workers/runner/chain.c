#include "workers/runner/chain.h"

#include <stdlib.h>

enum {
    CACHE_TO_MOVED = 8,    // an inout tensor this much larger than all that a run moves is a cache
    MEMORY_TO_COPIES = 16, // finalists may each need their own, beside the problems' half
    MOST_CACHES_OF_COPIES = 64,
};
static const double SHARE_OF_TIMEOUT = 0.01;

static void add_buffer(Chain *chain, const ChainRequest *request, const Buffer *source,
                       TensorSet tensors) {
    const Plan *plan = &request->recipe->plan;
    bool is_read = false, is_written = false;
    for (size_t i = 0; i < plan->spec->tensor_count; i++) {
        const Tensor *tensor = &plan->spec->tensors[i];
        if (!(tensors >> i & 1) || !plan_runs_take(plan, i) || plan->tensors[i].is_unused)
            continue;
        is_read |= tensor_is_filled(tensor) || tensor_is_from_setup(tensor);
        is_written |= tensor_is_result(tensor);
    }
    if (!is_read || !source->bytes)
        return;
    bool is_large = source->bytes >= LARGE_INPUT_BYTES;
    if (is_written && is_large && request->shares_caches &&
        (double)source->bytes > CACHE_TO_MOVED * request->moved_bytes)
        chain->caches[chain->cache_count++] = *source;
    else if (is_written || (is_large && request->rotates))
        chain->buffers[chain->buffer_count++] =
            (ChainBuffer){*source, tensors, .is_inout = is_written};
}

static void list_buffers(Chain *chain, const ChainRequest *request) {
    const Views *views = &request->loaded->views;
    TensorSet viewed = 0;
    for (size_t i = 0; i < views->buffer_count; i++) {
        add_buffer(chain, request, &views->buffers[i].storage->buffer, views->buffers[i].tensors);
        viewed |= views->buffers[i].tensors;
    }
    for (size_t i = 0; i < request->recipe->plan.spec->tensor_count; i++)
        if (!(viewed >> i & 1))
            add_buffer(chain, request, request->dense[i], tensor_bit(i));
}

static ChainNeeds needs_of(const Chain *chain, const ChainRequest *request) {
    const Runner *runner = request->loaded->runner;
    ChainNeeds needs = {request->run_ms,
                        request->wanted_ms,
                        1e3 * SHARE_OF_TIMEOUT * runner->settings.timeout,
                        runner->backend->cache_bytes(),
                        runner->memory / MEMORY_TO_COPIES,
                        .workspace_bytes = request->loaded->workspace.bytes};
    if (needs.room > MOST_CACHES_OF_COPIES * needs.cache)
        needs.room = MOST_CACHES_OF_COPIES * needs.cache;
    for (const ChainBuffer *buffer = chain->buffers; buffer < chain->buffers + chain->buffer_count;
         buffer++) {
        *(buffer->is_inout ? &needs.inout_bytes : &needs.input_bytes) +=
            copy_bytes(runner, &buffer->source);
        if (request->rotates && buffer->source.bytes >= LARGE_INPUT_BYTES)
            needs.moved += buffer->source.bytes;
    }
    if (request->moved_bytes > 0 && request->moved_bytes < (double)needs.moved)
        needs.moved = (size_t)request->moved_bytes;
    return needs;
}

static void drop_copies(Chain *chain) {
    for (size_t i = 0; i < chain->buffer_count; i++) {
        copies_drop(chain->original->runner, chain->buffers[i].copies);
        chain->buffers[i].copies = NULL;
    }
}

static bool take_copies(Chain *chain, Error *error) {
    for (size_t i = 0; i < chain->buffer_count; i++) {
        ChainBuffer *buffer = &chain->buffers[i];
        buffer->count = buffer->is_inout ? chain->length.runs : chain->length.copies;
        if (buffer->count > 1 &&
            !(buffer->copies =
                  copies_take(chain->original->runner, &buffer->source, buffer->count - 1, error)))
            return false;
    }
    return true;
}

// With no room there are no copies to take, so this ends.
static bool take_copies_that_fit(Chain *chain, ChainNeeds needs, Error *error) {
    for (;; needs.room /= 2) {
        chain->length = chain_length(needs);
        if (take_copies(chain, error))
            return true;
        drop_copies(chain);
        if (error->kind != ERROR_INPUT)
            return false;
    }
}

static bool fill_copies(const Chain *chain, bool inouts, Error *error) {
    for (const ChainBuffer *buffer = chain->buffers; buffer < chain->buffers + chain->buffer_count;
         buffer++)
        if (buffer->copies && buffer->is_inout == inouts &&
            !copies_fill(chain->original->runner, buffer->copies, buffer->count - 1, error))
            return false;
    return true;
}

// The last of each lap over a buffer's copies is the original.
static void list_addresses(const Chain *chain, size_t run, void *addresses[MOST_TENSORS]) {
    memcpy(addresses, chain->original->views.addresses, MOST_TENSORS * sizeof *addresses);
    for (const ChainBuffer *buffer = chain->buffers; buffer < chain->buffers + chain->buffer_count;
         buffer++)
        for (size_t i = 0; i < MOST_TENSORS && (run + 1) % buffer->count; i++)
            if (buffer->tensors >> i & 1)
                addresses[i] = copies_address(chain->original->runner, buffer->copies,
                                              run % buffer->count, addresses[i]);
}

static bool bind_others(Chain *chain, const Recipe *recipe, Error *error) {
    size_t count = 0;
    for (size_t i = 0; i < chain->buffer_count; i++)
        count = chain->buffers[i].count > count + 1 ? chain->buffers[i].count - 1 : count;
    chain->others = allocate(count, sizeof *chain->others);
    while (chain->other_count < count) {
        void *addresses[MOST_TENSORS];
        list_addresses(chain, chain->other_count, addresses);
        if (!loaded_open_beside(&chain->others[chain->other_count++], chain->original, recipe,
                                addresses, error))
            return false;
    }
    return true;
}

static Work *work_of(const Chain *chain, size_t run) {
    size_t place = run % (chain->other_count + 1);
    return place < chain->other_count ? &chain->others[place].work : &chain->original->work;
}

static bool enqueue_all(void *context, Error *error) {
    const Chain *chain = context;
    for (size_t run = 0; run < chain->length.runs; run++) {
        const Work *work = work_of(chain, run);
        if (!work->loader->enqueue(work->executable, error))
            return false;
    }
    return true;
}

bool chain_open(Chain *chain, const ChainRequest *request, Error *error) {
    static const Loader loader = {.enqueue = enqueue_all};
    *chain = (Chain){request->loaded, .work = {&loader, chain}};
    list_buffers(chain, request);
    // A prepare step of host code may read the inout tensors too.
    return take_copies_that_fit(chain, needs_of(chain, request), error) &&
           views_restore(&chain->original->views, error) && fill_copies(chain, false, error) &&
           fill_copies(chain, true, error) && bind_others(chain, request->recipe, error);
}

void chain_close(Chain *chain) {
    if (!chain->original)
        return;
    const Backend *backend = chain->original->runner->backend;
    if (backend->forget)
        backend->forget(&chain->work);
    for (size_t i = 0; i < chain->other_count; i++)
        loaded_close(&chain->others[i]);
    free(chain->others);
    drop_copies(chain);
    *chain = (Chain){0};
}

static bool restore_inouts(const Chain *chain, Error *error) {
    return views_restore(&chain->original->views, error) && fill_copies(chain, true, error);
}

bool chain_check_sharing(Chain *chain, bool *is_right, Error *error) {
    Region regions[MOST_TENSORS];
    Bits sums[2][MOST_TENSORS] = {0};
    for (size_t i = 0; i < chain->cache_count; i++)
        regions[i] = (Region){chain->caches[i].data, chain->caches[i].bytes};
    bool is_shared = chain->cache_count && chain->length.runs > 1;
    if (is_shared && !restore_inouts(chain, error))
        return false;
    for (size_t run = 0; is_shared && run < 2; run++)
        if (!loaded_run_work(chain->original, work_of(chain, run), (TimingMode){0}, NULL, error) ||
            !chain->original->runner->backend->checksum(regions, chain->cache_count, sums[run],
                                                        error))
            return false;
    *is_right = memcmp(sums[0], sums[1], sizeof sums[0]) == 0;
    return true;
}

bool chain_run(Chain *chain, double *ms, Error *error) {
    TimingMode mode = {.graph = chain->original->runner->project.spec->traits->has_graphs};
    return restore_inouts(chain, error) &&
           loaded_run_work(chain->original, &chain->work, mode, ms, error);
}
