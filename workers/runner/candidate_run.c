// Running a candidate, alone or in a chain.
#include "workers/runner/candidate.h"

// Long enough that the microseconds of its timing do not count; and for energy, the idle time
// between two chains.
static const double CHAIN_MS = 1, ENERGY_CHAIN_MS = 4;

static bool restore_inouts(Candidate *candidate, Error *error) {
    Runner *runner = candidate->runner;
    const Problem *problem = candidate->problem;
    for (size_t i = 0; i < runner->project.spec->tensor_count; i++)
        if (runner->project.spec->tensors[i].role == ROLE_INOUT && problem->current &&
            !runner->backend->copy(candidate_buffer(candidate, i)->data,
                                   candidate_initial(candidate, i)->data,
                                   candidate_buffer(candidate, i)->bytes, error))
            return false;
    return true;
}

static bool poison_outputs_and_scratch(Candidate *candidate, Error *error) {
    const Spec *spec = candidate->runner->project.spec;
    for (size_t i = 0; i < spec->tensor_count; i++) {
        const Buffer *buffer = candidate_buffer(candidate, i);
        Role role = spec->tensors[i].role;
        if (buffer->data && (role == ROLE_OUTPUT || role == ROLE_SCRATCH) &&
            !candidate->runner->backend->set(buffer->data,
                                             poison_byte(candidate->recipe.plan.tensors[i].type),
                                             buffer->bytes, error))
            return false;
    }
    return views_fill(&candidate->loaded.views, error);
}

bool candidate_run(Candidate *candidate, TimingMode mode, double *ms, Error *error) {
    Chain *chain = mode.rotating && candidate->chain.original ? &candidate->chain : NULL;
    if (!restore_inouts(candidate, error) ||
        !(chain ? chain_run(chain, ms, error) : loaded_run(&candidate->loaded, mode, ms, error)))
        return false;
    candidate->sample_ms = *ms;
    candidate->runner->busy_ms += *ms;
    *ms /= chain ? (double)chain->length.runs : 1;
    return true;
}

bool candidate_run_unchecked(Candidate *candidate) {
    Error error;
    return (poison_outputs_and_scratch(candidate, &error) && restore_inouts(candidate, &error) &&
            loaded_run(&candidate->loaded, (TimingMode){0}, NULL, &error)) ||
           candidate_fail(candidate, &error);
}

static bool open_chain(Candidate *candidate, const ChainRequest *request, Error *error) {
    chain_close(&candidate->chain);
    return restore_inouts(candidate, error) && chain_open(&candidate->chain, request, error);
}

static bool make_chain(Candidate *candidate, bool rotates) {
    double wanted_ms =
        candidate->runner->settings.objective == METRIC_ENERGY ? ENERGY_CHAIN_MS : CHAIN_MS;
    const Spec *spec = candidate->runner->project.spec;
    Chain *chain = &candidate->chain;
    ChainRequest request = {&candidate->recipe,
                            &candidate->loaded,
                            .wanted_ms = wanted_ms,
                            .moved_bytes =
                                target_bytes(&(Target){.shape = candidate->problem->shape}, spec),
                            .rotates = rotates,
                            .shares_caches = true};
    for (size_t i = 0; i < spec->tensor_count; i++)
        request.dense[i] = candidate_buffer(candidate, i);
    Error error;
    bool made = candidate_run(candidate, (TimingMode){0}, &request.run_ms, &error) &&
                open_chain(candidate, &request, &error) &&
                chain_check_sharing(chain, &request.shares_caches, &error) &&
                (request.shares_caches || open_chain(candidate, &request, &error));
    // Host code and Python may load or allocate at a first call, which a graph cannot capture.
    if (made && !spec_is_native(spec))
        made = restore_inouts(candidate, &error) && chain_run(chain, NULL, &error);
    return made || candidate_fail(candidate, &error);
}

static bool run_and_inspect(Candidate *candidate, TimingMode mode, double *ms) {
    Error error;
    if (!poison_outputs_and_scratch(candidate, &error) ||
        !candidate_run(candidate, mode, ms, &error))
        return candidate_fail(candidate, &error);
    return candidate_inspect(candidate);
}

bool candidate_chain_runs(Candidate *candidate, bool rotates, double *ms) {
    if (make_chain(candidate, rotates) &&
        run_and_inspect(candidate, (TimingMode){.rotating = true}, ms))
        return true;
    const Spec *spec = candidate->runner->project.spec;
    Trial *trial = candidate->trial;
    bool may_be_uncaptured =
        trial->status == STATUS_LAUNCH_ERROR && spec->traits->has_graphs && !spec_is_native(spec);
    trial_fail(
        trial, trial->status, "in a chain of runs%s: %s",
        may_be_uncaptured ? ", which is one graph and so may not wait for the GPU or allocate" : "",
        trial->message);
    return false;
}

static void note_chain(Trial *trial, ChainLength length) {
    trial_note(trial, "chained_runs", json_integer((json_int_t)length.runs));
    trial_note(trial, "input_copies", json_integer((json_int_t)length.copies));
    trial_note(trial, "partly_cached", json_boolean(length.is_partly_cached));
}

// One run is checked alone first, since the later runs of a chain could cover up its faults.
bool candidate_run_checked(Candidate *candidate, TimingMode mode, double *ms) {
    if (!mode.rotating || candidate->chain.original || candidate->runner->sanitizing)
        return run_and_inspect(candidate, mode, ms);
    if (!run_and_inspect(candidate, (TimingMode){0}, ms) ||
        !candidate_chain_runs(candidate, true, ms))
        return false;
    note_chain(candidate->trial, candidate->chain.length);
    return true;
}
