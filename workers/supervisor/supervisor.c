#include "workers/supervisor/supervisor.h"

#include <stdlib.h>

#include "core/base/clock.h"
#include "core/base/home.h"
#include "core/base/process.h"
#include "core/plan/accuracy.h"
#include "core/plan/check_shapes.h"
#include "workers/backends/backend.h"
#include "workers/supervisor/election.h"
#include "workers/supervisor/history.h"
#include "workers/supervisor/host_limits.h"
#include "workers/supervisor/runner_handle.h"
#include "workers/supervisor/task.h"

// A recalled job may run this long, or this many times as long as the last valid trial did.
static const double LEAST_PATIENCE_SECONDS = 0.5, PATIENCE = 1.5;

struct Supervisor {
    Project project;
    Scratch scratch;
    Pool *pool;
    RunnerHandle runner;
    History history;
    Election **elections; // one for each shape so far, if the shortlist is the reference
    size_t election_count;
    Task *waiting; // oldest first
    size_t waiting_count;
    Task running;       // if the runner is busy
    double gives_up_at; // on the running job, by clock_now; infinity unless it was recalled
    double last_answer_at, last_trial_seconds;
    SupervisorReport *report;
    void *context;
};

SupervisorLimits supervisor_usual_limits(int sharers) {
    HostLimits host = host_limits();
    return (SupervisorLimits){(host_compile_jobs(host) + sharers - 1) / sharers,
                              .memory = host.memory / 4 * 3};
}

SupervisorLimits supervisor_limits(SupervisorLimits asked, int sharers) {
    SupervisorLimits usual = supervisor_usual_limits(sharers);
    return (SupervisorLimits){asked.jobs ? (asked.jobs + sharers - 1) / sharers : usual.jobs,
                              asked.memory ? asked.memory : usual.memory, asked.slots};
}

// The caller frees it.
static pid_t *own_children(const Supervisor *supervisor, size_t *count) {
    pid_t *known = NULL;
    pool_list_children(supervisor->pool, &known, count);
    *APPEND(known, *count) = supervisor->runner.process;
    return known;
}

static size_t stray_memory(const void *supervisor) {
    size_t count = 0;
    AUTO_FREE pid_t *known = own_children(supervisor, &count);
    return process_stray_memory(known, count);
}

Supervisor *supervisor_open(const Package *package, const Device *device, JobSettings settings,
                            SupervisorLimits limits, SupervisorReport *report, void *context,
                            Error *error) {
    process_adopt_orphans();
    Supervisor *supervisor = allocate(1, sizeof *supervisor);
    supervisor->report = report;
    supervisor->context = context;
    bool opened = project_open(&supervisor->project, package, device, error);
    if (opened && !package->spec->traits->runs_kernels)
        return supervisor;
    if (opened && scratch_open(&supervisor->scratch, error))
        supervisor->pool = pool_open(
            &supervisor->project, supervisor->scratch.path,
            (PoolLimits){limits.jobs, settings.compile_timeout, limits.memory, limits.slots},
            error);
    if (!supervisor->pool) {
        supervisor_close(supervisor);
        return NULL;
    }
    supervisor->runner = (RunnerHandle){
        &supervisor->project,    supervisor->scratch.path,     settings,
        .memory = limits.memory, .stray_memory = stray_memory, .supervisor = supervisor};
    return supervisor;
}

static Task take_waiting(Supervisor *supervisor, size_t index) {
    Task task = supervisor->waiting[index];
    supervisor->waiting_count--;
    memmove(&supervisor->waiting[index], &supervisor->waiting[index + 1],
            (supervisor->waiting_count - index) * sizeof task);
    return task;
}

void supervisor_close(Supervisor *supervisor) {
    if (!supervisor)
        return;
    runner_handle_kill(&supervisor->runner);
    task_close(&supervisor->running, supervisor->pool);
    for (size_t i = 0; i < supervisor->waiting_count; i++)
        task_close(&supervisor->waiting[i], supervisor->pool);
    free(supervisor->waiting);
    for (size_t i = 0; i < supervisor->election_count; i++)
        election_close(supervisor->elections[i], supervisor->pool);
    free(supervisor->elections);
    if (supervisor->pool) {
        pool_close(supervisor->pool);
        process_kill_strays(NULL, 0);
    }
    history_free(&supervisor->history);
    scratch_close(&supervisor->scratch);
    project_close(&supervisor->project);
    free(supervisor);
}

static void answer_from_records(Supervisor *supervisor, const Backend *backend, Job *job) {
    TrialList trials = trial_list_make(json_array_size(job->configs));
    for (size_t i = 0; i < trials.count; i++) {
        Trial trial = backend->recall(supervisor->project.spec, json_array_get(job->configs, i));
        trial_list_set(&trials, i, trial);
    }
    supervisor->report(supervisor->context, job->id, trials);
    job_free(job);
}

bool supervisor_submit(Supervisor *supervisor, Job job, Error *error) {
    const BackendTraits *traits = supervisor->project.spec->traits;
    if (!traits->runs_kernels) {
        answer_from_records(supervisor, backend_for(traits), &job);
        return true;
    }
    return task_open(APPEND(supervisor->waiting, supervisor->waiting_count), job,
                     &supervisor->project, supervisor->pool, error);
}

// Takes `trials`.
static void report_trials(Supervisor *supervisor, const Task *task, TrialList trials) {
    const Job *job = &task->job;
    for (size_t i = 0; i < trials.count; i++) {
        Trial *trial = trials.items[i];
        if (!trial)
            continue;
        task_annotate(task, i, trial);
        if (job->stage == STAGE_SEARCH && !trial->same_as)
            history_add(&supervisor->history, task_program(task), job->shape,
                        json_array_get(job->configs, i), trial);
    }
    supervisor->report(supervisor->context, job->id, trials);
}

// Takes `trials`, and closes the task.
static void finish(Supervisor *supervisor, Task *task, TrialList trials) {
    Project *project = &supervisor->project;
    if (task->election) {
        double budget =
            error_budget(project->spec, task->job.shape, supervisor->runner.settings.max_error);
        election_count(task->election, trial_list_at(&trials, 0), budget, project,
                       supervisor->pool);
        trial_list_free(&trials);
    } else {
        report_trials(supervisor, task, trials);
    }
    task_close(task, supervisor->pool);
    *task = (Task){0};
}

static bool is_in_scope(const Supervisor *supervisor, const Task *task, RecallScope scope) {
    return job_is_in_scope(&task->job, scope, supervisor->project.spec,
                           &supervisor->project.device);
}

void supervisor_hurry(Supervisor *supervisor, double seconds) {
    supervisor->gives_up_at = fmin(supervisor->gives_up_at, clock_now() + seconds);
}

void supervisor_recall(Supervisor *supervisor, RecallScope scope) {
    const RunnerHandle *runner = &supervisor->runner;
    double patience = fmax(LEAST_PATIENCE_SECONDS, PATIENCE * supervisor->last_trial_seconds);
    if (runner->state == RUNNER_BUSY && scope != RECALL_ALL &&
        is_in_scope(supervisor, &supervisor->running, scope))
        supervisor_hurry(supervisor, runner->submitted_at + patience - clock_now());
    for (size_t i = supervisor->waiting_count; i-- > 0;) {
        if (is_in_scope(supervisor, &supervisor->waiting[i], scope)) {
            Task task = take_waiting(supervisor, i);
            finish(supervisor, &task, (TrialList){0});
        }
    }
}

// Returns whether a job was given up.
static bool give_up_recalled_job(Supervisor *supervisor) {
    RunnerHandle *runner = &supervisor->runner;
    if (runner->state != RUNNER_BUSY || clock_now() < supervisor->gives_up_at)
        return false;
    runner_handle_kill(runner);
    finish(supervisor, &supervisor->running, (TrialList){0});
    return true;
}

static bool kernels_share_state(const Supervisor *supervisor) {
    const Spec *spec = supervisor->project.spec;
    return kernel_may_leave_state(spec) && !supervisor->runner.wrapper;
}

static void note_cost(Supervisor *supervisor, const Task *task, Trial *trial) {
    enum { VERIFICATIONS_A_TRIAL = 2 };
    const RunnerHandle *runner = &supervisor->runner;
    double now = clock_now(), on_device = now - runner->submitted_at;
    double in_kernel = fmax(0, trial_metric(trial, METRIC_BUSY_TIME) / 1e3);
    trial->cost =
        (JobCost){now - fmax(task->opened_at, supervisor->last_answer_at),
                  on_device,
                  runner->set_up_seconds,
                  fmax(0, on_device - runner->set_up_seconds - in_kernel) / VERIFICATIONS_A_TRIAL,
                  kernels_share_state(supervisor) ? runner->start_seconds : 0,
                  (double)task->check_shapes,
                  (double)task->check_builds};
    supervisor->last_answer_at = now;
    if (task->job.stage == STAGE_SEARCH && status_is_sound(trial->status))
        supervisor->last_trial_seconds = on_device - runner->set_up_seconds;
}

static TrialList answer_without_device(const Supervisor *supervisor, const Task *task) {
    TrialList trials = task_early_failure(task);
    if (trials.count || task->job.stage != STAGE_SEARCH || task->election)
        return trials;
    const json_t *same = history_same_program(&supervisor->history, task_program(task));
    if (!same)
        return trials;
    Trial trial = trial_from_json(same, true);
    trial.cost = (JobCost){0};
    return trial_list_of(trial);
}

// A finalist must neither pass nor fail through what an earlier job left behind. A GPU's runner is
// slow to start, so there a shape's finalists share a new one.
static bool needs_new_runner(const Supervisor *supervisor, const Task *task) {
    const RunnerHandle *runner = &supervisor->runner;
    bool on_host = supervisor->project.spec->traits->on_host;
    if (task->doubted.count)
        return runner->jobs_taken;
    return task->job.stage != STAGE_SEARCH && kernels_share_state(supervisor) &&
           (on_host ? runner->jobs_taken : runner->searches_taken);
}

static void put_running_back(Supervisor *supervisor) {
    if (isfinite(supervisor->gives_up_at))
        finish(supervisor, &supervisor->running, (TrialList){0});
    else
        *APPEND(supervisor->waiting, supervisor->waiting_count) = supervisor->running;
    supervisor->running = (Task){0};
}

// Whether the outcome is bad enough that what another kernel left behind could have caused it.
static bool is_doubtful(const Supervisor *supervisor, const Trial *trial) {
    const Project *project = &supervisor->project;
    const Job *job = &supervisor->running.job;
    Status status = trial->status;
    double error = trial->error;
    if (status == STATUS_LAUNCH_ERROR) // on a GPU, its limits cause many
        return project->spec->traits->on_host;
    return !status_is_sound(status) ||
           (error >
                error_budget(project->spec, job->shape, supervisor->runner.settings.max_error) &&
            !config_is_approximate(project->spec, json_array_get(job->configs, 0), job->shape,
                                   &project->device));
}

// Takes `trials`. A bad outcome counts only in a process that ran no other kernel.
// The coordinator finds the culprit of a failed final round, by more rounds.
static void take_answer(Supervisor *supervisor, TrialList trials) {
    Task *task = &supervisor->running;
    RunnerHandle *runner = &supervisor->runner;
    bool is_final = task->job.stage == STAGE_FINAL;
    if (trials.items[0])
        note_cost(supervisor, task, trials.items[0]);
    if (!is_final && runner->jobs_taken > 1 && kernels_share_state(supervisor) && trials.items[0] &&
        is_doubtful(supervisor, trials.items[0])) {
        task->doubted = trials;
        put_running_back(supervisor);
        return;
    }
    for (size_t i = 0; is_final && kernels_share_state(supervisor) && i < trials.count; i++)
        if (!trials.items[i]) // cut short by a failure
            runner_handle_kill(runner);
    finish(supervisor, task, trials);
}

// The device has failed, perhaps through one of these jobs. Their failures are shown, and measured
// again when the campaign resumes.
static void report_unconfirmed(Supervisor *supervisor) {
    for (size_t i = supervisor->waiting_count; i-- > 0;) {
        if (!trial_list_has_failure(&supervisor->waiting[i].doubted))
            continue;
        Task task = take_waiting(supervisor, i);
        task.doubted.items[0]->killed = true;
        finish(supervisor, &task, trial_list_take(&task.doubted));
    }
}

static Election *election_on(Supervisor *supervisor, json_t *shape) {
    for (size_t i = 0; i < supervisor->election_count; i++)
        if (json_equal(supervisor->elections[i]->shape, shape))
            return supervisor->elections[i];
    return *APPEND(supervisor->elections, supervisor->election_count) =
               election_open(&supervisor->project, shape);
}

// Calls the ballots that the waiting task needs, and sets `are_decided` once it needs none.
static bool hold_elections(Supervisor *supervisor, size_t index, bool *are_decided, Error *error) {
    Project *project = &supervisor->project;
    const Task *task = &supervisor->waiting[index];
    json_t *own = task->job.shape, *checks = task->checks; // a ballot moves the task
    *are_decided = true;
    if (!project->spec->shortlist_votes || task->election)
        return true;
    for (size_t i = 0; i <= json_array_size(checks); i++) {
        Election *election = election_on(supervisor, i ? json_array_get(checks, i - 1) : own);
        *are_decided &= election->is_decided;
        bool is_needed = !i || !check_shapes_are_made_up(project->spec);
        if (election->is_decided && is_needed && !election_check(election, error))
            return false;
        if (election->is_decided || election->has_ballot_out)
            continue;
        Task *ballot = APPEND(supervisor->waiting, supervisor->waiting_count);
        bool opened = task_open(ballot, election_call_ballot(election, project, supervisor->pool),
                                project, supervisor->pool, error);
        ballot->election = election;
        if (!opened)
            return false;
    }
    return true;
}

// A ballot needs no time, and a trial that has clearly lost is given none.
static Rivals rivals_of(Supervisor *supervisor, const Task *task) {
    static Rival unbeatable;
    return task->election ? (Rivals){&unbeatable, 1}
                          : history_rivals(&supervisor->history, task->job.shape);
}

// Moves built tasks on, oldest first. Sets `backlog` if one has to wait for the device.
static bool dispatch(Supervisor *supervisor, bool device_is_quiet, bool *backlog, Error *error) {
    RunnerHandle *runner = &supervisor->runner;
    *backlog = false;
    for (size_t i = 0; i < supervisor->waiting_count && !*backlog;) {
        bool has_references;
        if (!hold_elections(supervisor, i, &has_references, error))
            return false;
        const Task *next = &supervisor->waiting[i];
        // A new runner has to set up its inputs again, so the older tasks go first.
        if (!has_references || !task_is_built(next) ||
            (next->doubted.count && i > 0 && !next->election)) {
            i++;
            continue;
        }
        if (!task_check_shared_builds(next, error))
            return false;
        TrialList trials = answer_without_device(supervisor, next);
        if (trials.count) {
            Task task = take_waiting(supervisor, i);
            i = task.election ? 0 : i; // older tasks may need the next ballot
            finish(supervisor, &task, trials);
        } else if (runner->state == RUNNER_IDLE && needs_new_runner(supervisor, next)) {
            runner_handle_kill(runner);
            if (!runner_handle_start(runner, error))
                return false;
        } else if (runner->state == RUNNER_IDLE && device_is_quiet) {
            supervisor->running = take_waiting(supervisor, i);
            supervisor->gives_up_at = INFINITY;
            runner_handle_submit(runner, &supervisor->running.job,
                                 rivals_of(supervisor, &supervisor->running));
        } else {
            *backlog = true;
        }
    }
    return true;
}

static void kill_strays(const Supervisor *supervisor) {
    size_t count = 0;
    AUTO_FREE pid_t *known = own_children(supervisor, &count);
    process_kill_strays(known, count);
}

SupervisorState supervisor_advance(Supervisor *supervisor, Error *error) {
    if (!supervisor->pool || pool_awaits_preloading(supervisor->pool))
        return SUPERVISOR_WORKING;
    RunnerHandle *runner = &supervisor->runner;
    TrialList trials = {0};
    RunnerNews news = runner_handle_poll(runner, &trials, error);
    if (news == RUNNER_FAULT && supervisor->running.election) {
        election_note_fault(supervisor->running.election, error, &supervisor->project,
                            supervisor->pool);
        task_close(&supervisor->running, supervisor->pool);
        supervisor->running = (Task){0};
        kill_strays(supervisor);
        news = RUNNER_NO_NEWS;
    }
    if (news == RUNNER_UNHEALTHY)
        report_unconfirmed(supervisor);
    if (news == RUNNER_FAULT || news == RUNNER_UNHEALTHY)
        return news == RUNNER_FAULT ? SUPERVISOR_FAULT : SUPERVISOR_RETIRED;
    if (news == RUNNER_ANSWERED)
        take_answer(supervisor, trials);
    if (news == RUNNER_KILLED)
        put_running_back(supervisor);
    if (give_up_recalled_job(supervisor) || news != RUNNER_NO_NEWS)
        kill_strays(supervisor);
    if (runner->state == RUNNER_ABSENT && supervisor->waiting_count &&
        !runner_handle_start(runner, error))
        return SUPERVISOR_FAULT;

    // On the host, compilers and the runner take turns: a batch is compiled, then it is timed.
    bool on_host = supervisor->project.spec->traits->on_host, backlog;
    bool good = pool_advance(supervisor->pool, !on_host, error) &&
                dispatch(supervisor, !on_host || !pool_running(supervisor->pool), &backlog, error);
    if (good && on_host && !backlog && runner->state != RUNNER_BUSY)
        good = pool_advance(supervisor->pool, true, error);
    return good ? SUPERVISOR_WORKING : SUPERVISOR_FAULT;
}

bool supervisor_is_busy(const Supervisor *supervisor) {
    return supervisor->waiting_count || supervisor->runner.state == RUNNER_BUSY;
}

Pool *supervisor_pool(const Supervisor *supervisor) {
    return supervisor->pool;
}

int supervisor_descriptor(const Supervisor *supervisor) {
    return supervisor->runner.state == RUNNER_ABSENT ? -1 : supervisor->runner.channel.socket;
}

void supervisor_wrap_runner(Supervisor *supervisor, const char *const *wrapper) {
    runner_handle_kill(&supervisor->runner);
    history_free(&supervisor->history);
    supervisor->runner.wrapper = wrapper;
    supervisor->runner.settings.timeout = supervisor->runner.settings.reference_timeout;
}

char *supervisor_finish_runner(Supervisor *supervisor, bool *exited_cleanly) {
    return runner_handle_finish(&supervisor->runner, exited_cleanly);
}
