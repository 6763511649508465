#include "workers/supervisor.h"

#include <stdlib.h>

#include "core/home.h"
#include "core/process.h"
#include "workers/backend.h"
#include "workers/history.h"
#include "workers/host_limits.h"
#include "workers/runner_handle.h"
#include "workers/task.h"

struct Supervisor {
    Project project;
    Scratch scratch;
    Pool *pool;
    RunnerHandle runner;
    History history;
    Task *waiting; // oldest first
    size_t waiting_count;
    Task running; // if the runner is busy
    SupervisorReport *report;
    void *context;
};

SupervisorLimits supervisor_usual_limits(int sharers) {
    HostLimits host = host_limits();
    return (SupervisorLimits){(host_compile_jobs(host) + sharers - 1) / sharers,
                              host.memory / 4 * 3};
}

SupervisorLimits supervisor_limits(SupervisorLimits asked, int sharers) {
    SupervisorLimits usual = supervisor_usual_limits(sharers);
    return (SupervisorLimits){asked.jobs ? (asked.jobs + sharers - 1) / sharers : usual.jobs,
                              asked.memory ? asked.memory : usual.memory};
}

Supervisor *supervisor_open(const Package *package, const Device *device, JobSettings settings,
                            SupervisorLimits limits, SupervisorReport *report, void *context,
                            Error *error) {
    process_adopt_orphans();
    Supervisor *supervisor = allocate(1, sizeof *supervisor);
    supervisor->report = report;
    supervisor->context = context;
    bool opened = project_open(&supervisor->project, package, device, error);
    if (opened && backend_for(package->spec->language)->recall)
        return supervisor;
    if (opened && scratch_open(&supervisor->scratch, error))
        supervisor->pool =
            pool_open(&supervisor->project, supervisor->scratch.path,
                      (PoolLimits){limits.jobs, settings.compile_timeout, limits.memory}, error);
    if (!supervisor->pool) {
        supervisor_close(supervisor);
        return NULL;
    }
    supervisor->runner = (RunnerHandle){&supervisor->project, supervisor->scratch.path, settings,
                                        .memory = limits.memory};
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
    json_auto_t *trials = json_array();
    for (size_t i = 0; i < json_array_size(job->configs); i++) {
        Trial trial = backend->recall(supervisor->project.spec, json_array_get(job->configs, i));
        json_array_append_new(trials, trial_to_sparse_json(&trial));
        trial_free(&trial);
    }
    supervisor->report(supervisor->context, job->id, trials);
    job_free(job);
}

bool supervisor_submit(Supervisor *supervisor, Job job, Error *error) {
    const Backend *backend = backend_for(supervisor->project.spec->language);
    if (backend->recall) {
        answer_from_records(supervisor, backend, &job);
        return true;
    }
    return task_open(APPEND(supervisor->waiting, supervisor->waiting_count), job,
                     &supervisor->project, supervisor->pool, error);
}

// Takes the reference to `trials`, and closes the task.
static void finish(Supervisor *supervisor, Task *task, json_t *trials) {
    const Job *job = &task->job;
    for (size_t i = 0; i < json_array_size(trials); i++) {
        if (json_is_null(json_array_get(trials, i)))
            continue;
        Trial trial = trial_from_json(json_array_get(trials, i), job->stage != STAGE_CHECK);
        task_annotate(task, i, &trial);
        if (job->stage == STAGE_SEARCH && !json_object_get(trial.details, "same_as"))
            history_add(&supervisor->history, task_program(task), job->shape,
                        json_array_get(job->configs, i), &trial);
        json_array_set_new(trials, i, trial_to_sparse_json(&trial));
        trial_free(&trial);
    }
    supervisor->report(supervisor->context, job->id, trials);
    json_decref(trials);
    task_close(task, supervisor->pool);
    *task = (Task){0};
}

void supervisor_recall(Supervisor *supervisor, bool finalists_too) {
    for (size_t i = supervisor->waiting_count; i-- > 0;) {
        if (finalists_too || supervisor->waiting[i].job.stage == STAGE_SEARCH) {
            Task task = take_waiting(supervisor, i);
            finish(supervisor, &task, json_array());
        }
    }
}

static json_t *answer_without_device(const Supervisor *supervisor, const Task *task) {
    json_t *trials = task_early_failure(task);
    if (trials || task->job.stage != STAGE_SEARCH)
        return trials;
    const json_t *twin = history_twin(&supervisor->history, task_program(task));
    return twin ? json_pack("[O]", twin) : NULL;
}

// Moves built tasks on, oldest first. Sets `backlog` if one has to wait for the device.
static bool dispatch(Supervisor *supervisor, bool device_is_quiet, bool *backlog, Error *error) {
    RunnerHandle *runner = &supervisor->runner;
    *backlog = false;
    for (size_t i = 0; i < supervisor->waiting_count && !*backlog;) {
        const Task *next = &supervisor->waiting[i];
        if (!task_is_built(next)) {
            i++;
            continue;
        }
        if (!task_check_shared_builds(next, error))
            return false;
        json_t *trials = answer_without_device(supervisor, next);
        if (trials) {
            Task task = take_waiting(supervisor, i);
            finish(supervisor, &task, trials);
        } else if (runner->state == RUNNER_IDLE && device_is_quiet) {
            supervisor->running = take_waiting(supervisor, i);
            const Job *job = &supervisor->running.job;
            runner_handle_submit(runner, job, history_rivals(&supervisor->history, job->shape));
        } else {
            *backlog = true;
        }
    }
    return true;
}

static void kill_strays(const Supervisor *supervisor) {
    AUTO_FREE pid_t *known = NULL;
    size_t count = 0;
    pool_list_children(supervisor->pool, &known, &count);
    *APPEND(known, count) = supervisor->runner.process;
    process_kill_strays(known, count);
}

SupervisorState supervisor_advance(Supervisor *supervisor, Error *error) {
    if (!supervisor->pool)
        return SUPERVISOR_WORKING;
    RunnerHandle *runner = &supervisor->runner;
    json_t *trials = NULL;
    RunnerNews news = runner_handle_poll(runner, &trials, error);
    if (news == RUNNER_FAULT || news == RUNNER_UNHEALTHY)
        return news == RUNNER_FAULT ? SUPERVISOR_FAULT : SUPERVISOR_RETIRED;
    if (news == RUNNER_ANSWERED) {
        finish(supervisor, &supervisor->running, trials);
        kill_strays(supervisor);
    }
    if (runner->state == RUNNER_ABSENT && supervisor->waiting_count &&
        !runner_handle_start(runner, error))
        return SUPERVISOR_FAULT;

    // On the host, compilers and the runner take turns: a batch is compiled, then it is timed.
    bool on_host = backend_for(supervisor->project.spec->language)->on_host, backlog;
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
