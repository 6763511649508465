#include "workers/runner/views.h"

#include <stdlib.h>

#include "workers/backends/cpu/cpu.h"

_Static_assert((int)STRIDED_DIMENSIONS == (int)MOST_DIMENSIONS, "a move holds any layout");

#define FOR_EACH_BIT(i, bits)                                                                      \
    for (size_t i = 0; (i) < MOST_TENSORS; (i)++)                                                  \
        if ((bits) >> (i)&1)

static TensorSet with_role(const Spec *spec, Role role) {
    TensorSet tensors = 0;
    for (size_t i = 0; i < spec->tensor_count; i++)
        tensors |= (TensorSet)(spec->tensors[i].role == role) << i;
    return tensors;
}

static TensorSet filled_tensors(const Spec *spec) {
    return with_role(spec, ROLE_INPUT) | with_role(spec, ROLE_INOUT);
}

static size_t span_bytes(const TensorPlan *tensor) {
    return (size_t)(layout_span(&tensor->layout) * type_size(tensor->type));
}

static size_t offset_bytes(const TensorPlan *tensor) {
    return (size_t)(tensor->layout.offset * type_size(tensor->type));
}

// Adjacent elements are moved together, in the widest words that their alignment allows.
static Move move_of(MoveKind kind, const TensorPlan *tensor, void *dense, void *strided) {
    const Layout *layout = &tensor->layout;
    Bits element = (Bits)type_size(tensor->type), run = element;
    size_t rank = layout->shape.rank;
    while (rank &&
           (layout->shape.sizes[rank - 1] == 1 || (Bits)layout->strides[rank - 1] * element == run))
        run *= (Bits)layout->shape.sizes[--rank];
    Bits low_bits = run | sizeof(Bits) | (uintptr_t)strided;
    for (size_t i = 0; i < rank; i++)
        low_bits |= (Bits)layout->strides[i] * element;
    Bits word = low_bits & -low_bits;
    Move move = {kind, dense, strided, (int)word, (int)rank + 1, .words = tensor->bytes / word};
    for (size_t i = 0; i <= rank; i++) {
        move.sizes[i] = i < rank ? (Bits)layout->shape.sizes[i] : run / word;
        move.strides[i] = i < rank ? (Bits)layout->strides[i] * element / word : 1;
    }
    return move;
}

static bool move_tensors(const Views *views, MoveKind kind, TensorSet tensors, Error *error) {
    for (size_t place = 0; place < views->buffer_count; place++) {
        FOR_EACH_BIT (i, tensors & views->buffers[place].tensors) {
            Move move =
                move_of(kind, &views->plan->tensors[i], views->dense[i], views->addresses[i]);
            memset(&move.blank, views->buffers[place].storage->buffer.guard_byte,
                   sizeof move.blank);
            if (!views->runner->backend->move(&move, error))
                return false;
        }
    }
    return true;
}

static Storage *storage_take(Runner *runner, const void *owner, size_t bytes, bool is_input,
                             Error *error) {
    Storage *storage = runner->storages;
    while (storage && (storage->owner != owner || storage->buffer.bytes != bytes ||
                       buffer_is_input(&storage->buffer) != is_input))
        storage = storage->next;
    if (!storage) {
        Buffer buffer = {0};
        if (!buffer_allocate(runner, &buffer, bytes, is_input, error)) {
            buffer_release(runner, &buffer);
            return NULL;
        }
        storage = allocate(1, sizeof *storage);
        *storage = (Storage){buffer, owner, .next = runner->storages};
        runner->storages = storage;
    }
    storage->users++;
    return storage;
}

static void storage_drop(Runner *runner, Storage *storage) {
    if (--storage->users)
        return;
    Storage **link = &runner->storages;
    while (*link != storage)
        link = &(*link)->next;
    *link = storage->next;
    buffer_release(runner, &storage->buffer);
    free(storage);
}

static bool add_buffer(Views *views, size_t first, TensorSet tensors, Error *error) {
    const Plan *plan = views->plan;
    size_t bytes = 0, shift = plan->is_loosened ? plan_buffer_alignment(plan, first) : 0;
    shift %= FULL_ALIGNMENT;
    FOR_EACH_BIT (i, tensors) {
        size_t end = shift + offset_bytes(&plan->tensors[i]) + span_bytes(&plan->tensors[i]);
        bytes = end > bytes ? end : bytes;
    }
    if (tensors == tensor_bit(first) && bytes == plan->tensors[first].bytes &&
        !offset_bytes(&plan->tensors[first]) && !shift &&
        layout_is_dense(&plan->tensors[first].layout))
        return true;
    bool is_input = !(tensors & ~with_role(plan->spec, ROLE_INPUT));
    Storage *storage = storage_take(views->runner, views->dense[first], bytes, is_input, error);
    if (!storage)
        return fail_within(error, "tensor \"%s\"", plan->spec->tensor_names[first]);
    views->buffers[views->buffer_count].storage = storage;
    views->buffers[views->buffer_count++].tensors = tensors;
    FOR_EACH_BIT (i, tensors)
        views->addresses[i] =
            (char *)storage->buffer.data + shift + offset_bytes(&plan->tensors[i]);
    return true;
}

static bool allocate_views(Views *views, Runner *runner, const Plan *plan, void *const *dense,
                           Error *error) {
    const Spec *spec = plan->spec;
    *views = (Views){.runner = runner, .plan = plan};
    views->written = plan->kind == PROGRAM_FILL
                         ? filled_tensors(spec)
                         : with_role(spec, ROLE_OUTPUT) | with_role(spec, ROLE_INOUT);
    TensorSet left = 0;
    for (size_t i = 0; i < spec->tensor_count; i++) {
        views->addresses[i] = views->dense[i] = dense[i];
        left |= (TensorSet)(dense[i] && plan->tensors[i].elements && !plan->tensors[i].is_unused)
                << i;
    }
    FOR_EACH_BIT (i, left) {
        TensorSet tensors = plan_buffer_tensors(plan, i) & left;
        left &= ~tensors;
        if (!add_buffer(views, i, tensors, error))
            return false;
    }
    return true;
}

bool views_open(Views *views, Runner *runner, const Plan *plan, void *const *dense, Error *error) {
    return allocate_views(views, runner, plan, dense, error) && views_fill(views, error);
}

void views_close(Views *views) {
    while (views->buffer_count)
        storage_drop(views->runner, views->buffers[--views->buffer_count].storage);
}

static bool clear_buffer(const Views *views, const Buffer *buffer, Error *error) {
    return views->runner->backend->set(buffer->data, buffer->guard_byte, buffer->bytes, error);
}

static bool sum_buffer(const Views *views, const Buffer *buffer, Bits *sum, Error *error) {
    return views->runner->backend->checksum(&(Region){buffer->data, buffer->bytes}, 1, sum, error);
}

// Blanking what the program may write leaves all that it must not, which one checksum covers.
bool views_fill(Views *views, Error *error) {
    TensorSet filled = views->buffer_count ? filled_tensors(views->plan->spec) : 0;
    for (size_t i = 0; i < views->buffer_count; i++) {
        const Buffer *buffer = &views->buffers[i].storage->buffer;
        TensorSet tensors = views->buffers[i].tensors, written = tensors & views->written;
        if (!clear_buffer(views, buffer, error) ||
            !move_tensors(views, MOVE_SCATTER, tensors & ~written, error) ||
            !move_tensors(views, MOVE_BLANK, written, error) ||
            !sum_buffer(views, buffer, &views->buffers[i].sum, error) ||
            !move_tensors(views, MOVE_SCATTER, written & ~filled, error))
            return false;
    }
    return views_restore(views, error);
}

bool views_restore(const Views *views, Error *error) {
    TensorSet exposed = 0;
    for (size_t i = 0; i < views->buffer_count; i++)
        exposed |= views->buffers[i].tensors & views->written ? views->buffers[i].tensors : 0;
    return !exposed ||
           move_tensors(views, MOVE_SCATTER, exposed & filled_tensors(views->plan->spec), error);
}

// The buffer has changed outside the results. This overwrites it.
static bool describe_change(const Views *views, size_t place, const char *name, char **damage,
                            Error *error) {
    const Buffer *buffer = &views->buffers[place].storage->buffer;
    TensorSet tensors = views->buffers[place].tensors;
    Bits gaps, clear;
    if (!move_tensors(views, MOVE_BLANK, tensors, error) ||
        !sum_buffer(views, buffer, &gaps, error) || !clear_buffer(views, buffer, error) ||
        !sum_buffer(views, buffer, &clear, error))
        return false;
    bool is_shared = tensors & (tensors - 1);
    *damage = string_printf("%s %s",
                            gaps != clear ? "into a gap between the elements of"
                            : is_shared   ? "into an input in"
                                          : "into the input",
                            name);
    return true;
}

static bool find_damage(const Views *views, size_t place, char **damage, Error *error) {
    const Buffer *buffer = &views->buffers[place].storage->buffer;
    TensorSet tensors = views->buffers[place].tensors;
    Region regions[REGIONS_PER_BUFFER];
    Bits sums[REGIONS_PER_BUFFER];
    buffer_regions(views->runner, buffer, regions);
    if (!views->runner->backend->checksum(regions, REGIONS_PER_BUFFER, sums, error))
        return false;
    const Tensor *first = &views->plan->spec->tensors[__builtin_ctzll(tensors)];
    AUTO_FREE char *name = tensors & (tensors - 1)
                               ? string_printf("the buffer \"%s\"", first->layout.buffer)
                               : string_printf("\"%s\"", first->name);
    if (sums[REGION_AFTER] != buffer_guard_sum(buffer, regions[REGION_AFTER]))
        *damage = string_printf("out of bounds, past the end of %s", name);
    else if (sums[REGION_BEFORE] != buffer_guard_sum(buffer, regions[REGION_BEFORE]))
        *damage = string_printf("out of bounds, before the start of %s", name);
    else if (sums[REGION_DATA] != views->buffers[place].sum)
        return describe_change(views, place, name, damage, error);
    return true;
}

bool views_collect(const Views *views, char **damage, Error *error) {
    *damage = NULL;
    if (!move_tensors(views, MOVE_GATHER, views->written, error) ||
        !move_tensors(views, MOVE_BLANK, views->written, error))
        return false;
    for (size_t i = 0; i < views->buffer_count && !*damage; i++)
        if (!find_damage(views, i, damage, error))
            return false;
    return move_tensors(views, MOVE_SCATTER, views->written, error);
}

char *views_gap_hint(const Plan *plan) {
    FOR_EACH_BIT (i, with_role(plan->spec, ROLE_INPUT))
        if (span_bytes(&plan->tensors[i]) > plan->tensors[i].bytes)
            return string_printf(
                "; ignoring the strides of \"%s\" can cause that, since its gaps hold NaN",
                plan->spec->tensor_names[i]);
    return string_copy("");
}

// A device's threads would race for the elements that overlap, and give other inputs each time.
static bool scatter_in_order(const Views *views, size_t index, Error *error) {
    const TensorPlan *tensor = &views->plan->tensors[index];
    const Backend *backend = views->runner->backend;
    size_t span = span_bytes(tensor);
    AUTO_FREE void *dense = allocate(tensor->bytes, 1);
    AUTO_FREE void *strided = allocate(span, 1);
    Move move = move_of(MOVE_SCATTER, tensor, dense, strided);
    return backend->copy(dense, views->dense[index], tensor->bytes, error) &&
           backend->copy(strided, views->addresses[index], span, error) && cpu_move(&move, error) &&
           backend->copy(views->addresses[index], strided, span, error);
}

bool views_reconcile(Runner *runner, const Plan *plan, const Buffer *tensors, Error *error) {
    void *dense[MOST_TENSORS] = {0};
    TensorSet filled = filled_tensors(plan->spec);
    FOR_EACH_BIT (i, filled)
        if (plan_buffer_tensors(plan, i) & filled & ~tensor_bit(i) ||
            layout_may_overlap(&plan->tensors[i].layout))
            dense[i] = tensors[i].data;
    Views views;
    bool done = allocate_views(&views, runner, plan, dense, error);
    FOR_EACH_BIT (i, done ? filled : 0)
        done = views.addresses[i] != dense[i] && layout_may_overlap(&plan->tensors[i].layout)
                   ? scatter_in_order(&views, i, error)
                   : move_tensors(&views, MOVE_SCATTER, tensor_bit(i), error);
    done = done && move_tensors(&views, MOVE_GATHER, filled, error);
    views_close(&views);
    return done;
}
