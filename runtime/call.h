// A row's launches for one shape and device, worked out once and made many times.
#pragma once

#include <stdint.h>

#include "export/templates/views.h"
#include "runtime/launcher.h"

// Where a tensor that a launch is given must lie.
typedef struct {
    tiletune_view view;             // without its start
    size_t span, offset, alignment; // in bytes; it starts `offset` after a multiple of `alignment`
    size_t buffer; // the place among those passed of the first tensor in its buffer
} Placement;

typedef struct {
    const Launcher *launcher; // the device's
    const Launcher *code;     // that which binds and launches: the same, or that of host code
    Plan plan;
    void *bound[PHASE_COUNT]; // NULL for a phase that is not launched here
    void *tables[MOST_TENSORS];
    size_t passed[MOST_TENSORS], passed_count; // the tensors whose addresses a launch is given
    Placement placements[MOST_TENSORS];        // in the same order
    size_t scratch[MOST_TENSORS], scratch_offsets[MOST_TENSORS], scratch_count;
} Call;

typedef struct {
    ptrdiff_t row; // in the table, or -1 for the spec's default
    const json_t *shape;
    int ordinal;
    Device device;
    const json_t *tensors; // name → {"shape", "strides"}; one that is absent has the spec's layout
    bool skips[PHASE_COUNT]; // so that set-up can prepare once for many runs
} CallTarget;

typedef enum { LAUNCH_DONE, LAUNCH_MISALIGNED, LAUNCH_FAILED } LaunchOutcome;

const Launcher *kernel_launcher(const Kernel *kernel);
// The line whose binary can serve the target, or NULL with the reason.
const Line *call_find_line(const Kernel *kernel, const CallTarget *target, Error *error);
// By name, for each of the caller's tensors whose type depends on the configuration.
json_t *call_tuned_types(const Kernel *kernel, const Line *line, const CallTarget *target,
                         Error *error);
// `names` lists the tensors that a launch is given, in order. A Python kernel is only planned.
Call *call_prepare(Kernel *kernel, const Line *line, const CallTarget *target, const json_t *names,
                   Error *error);
void call_free(Call *call);
// Room for the scratch and prepared tensors, wherever it starts.
size_t call_workspace_bytes(const Call *call);
LaunchOutcome call_launch(const Call *call, void *stream, char *workspace, void *const *addresses,
                          Error *error);
