#include "workers/supervisor/runner_handle.h"

#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "core/base/clock.h"
#include "core/base/files.h"
#include "core/base/process.h"
#include "core/plan/check_shapes.h"
#include "core/protocol/wire.h"

static const double OPENING_SECONDS = 120, ENDING_SECONDS = 1, CHECK_INTERVAL = 0.05;
enum { LOG_TAIL = 1500, LONGEST_LOG = 16 << 20 };
// A job that is killed more often than this brings it on itself, as by exhausting a cgroup's
// memory.
enum { MOST_KILLS = 2 };

static char *log_path(const RunnerHandle *handle) {
    return path_join(handle->folder, "runner.log");
}

static void shorten_log(const RunnerHandle *handle, off_t longest) {
    AUTO_FREE char *path = log_path(handle);
    struct stat status;
    if (stat(path, &status) == 0 && status.st_size > longest && truncate(path, 0) != 0)
        unlink(path);
}

static void set_limit(RunnerHandle *handle, double seconds) {
    handle->limit = seconds;
    handle->deadline = clock_now() + seconds;
}

bool runner_handle_start(RunnerHandle *handle, Error *error) {
    AUTO_FREE char *path = log_path(handle);
    AUTO_CLOSE int log = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_APPEND | O_CLOEXEC, 0600);
    int ends[2];
    if (log < 0 || socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return fail_errno(error, ERROR_ENVIRONMENT, "could not start a runner");
    AUTO_FREE char *program = realpath(THIS_PROGRAM, NULL); // a wrapper has its own /proc/self
    AUTO_FREE const char **arguments = NULL;
    size_t count = 0;
    for (const char *const *word = handle->wrapper; word && *word; word++)
        *APPEND(arguments, count) = *word;
    const char *own[] = {handle->wrapper ? program : THIS_PROGRAM, "internal", "runner", NULL};
    for (size_t i = 0; i < COUNT_OF(own); i++)
        *APPEND(arguments, count) = own[i];
    handle->process = process_start(
        &(Command){arguments, .folder = handle->folder, .output = log, .passed = {ends[1]}}, error);
    close(ends[1]);
    if (handle->process < 0) {
        close(ends[0]);
        return false;
    }
    handle->state = RUNNER_STARTING;
    handle->jobs_taken = handle->searches_taken = 0;
    handle->channel = (Channel){.socket = ends[0]};
    set_limit(handle, INFINITY); // it may have to wait for the device's lock
    channel_send(&handle->channel,
                 json_pack("{so so so sI sb}", "package", package_to_json(handle->project->package),
                           "device", device_to_json(&handle->project->device), "settings",
                           job_settings_to_json(&handle->settings), "memory",
                           (json_int_t)handle->memory, "sanitizing", handle->wrapper != NULL));
    return true;
}

void runner_handle_submit(RunnerHandle *handle, const Job *job, json_t *rivals) {
    shorten_log(handle, 0);
    handle->state = RUNNER_BUSY;
    handle->candidate_count = json_array_size(job->configs);
    handle->candidate = 0;
    handle->jobs_taken++;
    handle->searches_taken += job->stage == STAGE_SEARCH;
    set_limit(handle, INFINITY);
    channel_send(&handle->channel,
                 json_pack("{so sO?}", "job", job_to_json(job), "rivals", rivals));
}

static void forget_pass(RunnerHandle *handle) {
    json_decref(handle->passed);
    handle->passed = NULL;
}

static void forget(RunnerHandle *handle) {
    forget_pass(handle);
    channel_close(&handle->channel);
    handle->state = RUNNER_ABSENT;
    handle->process = 0;
}

void runner_handle_kill(RunnerHandle *handle) {
    if (handle->state == RUNNER_ABSENT)
        return;
    process_kill(handle->process);
    forget(handle);
}

char *runner_handle_finish(RunnerHandle *handle, bool *exited_cleanly) {
    int status = -1;
    if (handle->state != RUNNER_ABSENT) {
        shutdown(handle->channel.socket, SHUT_WR);
        process_wait(handle->process, OPENING_SECONDS, &status);
        forget(handle);
    }
    *exited_cleanly = status == 0;
    AUTO_FREE char *path = log_path(handle);
    return file_tail(path, LONGEST_LOG);
}

// The trial stands, though its ragged shape ended the runner.
static json_t *keep_to_own_shape(const json_t *passed, const char *cause) {
    Trial trial = trial_from_json(json_object_get(passed, "passed"), false);
    trial_keep_to_own_shape(&trial, json_object_get(passed, "shape"), cause);
    json_t *trials = json_pack("[o]", trial_to_json(&trial));
    trial_free(&trial);
    return trials;
}

// The runner is dead. `end` says how, and the blame goes to whatever it had last announced.
static RunnerNews report_end(RunnerHandle *handle, Status status, const char *end, json_t **trials,
                             Error *error) {
    RunnerState state = handle->state;
    json_auto_t *passed = json_incref(handle->passed);
    bool was_killed_often = handle->kills > MOST_KILLS;
    handle->kills = 0;
    forget(handle);
    AUTO_FREE char *path = log_path(handle);
    AUTO_FREE char *log = file_tail(path, LOG_TAIL);
    if (state == RUNNER_IDLE)
        return RUNNER_NO_NEWS;
    if (state == RUNNER_STARTING) {
        error_set(error, ERROR_ENVIRONMENT, "the probe %s\n%s", end, log);
        return RUNNER_UNHEALTHY;
    }
    if (passed) {
        AUTO_FREE char *cause = string_printf(
            "the %s %s", program_names[handle->candidate < 0 ? handle->program : PROGRAM_KERNEL],
            end);
        *trials = keep_to_own_shape(passed, cause);
        return RUNNER_ANSWERED;
    }
    if (handle->candidate < 0) {
        error_set(error, ERROR_INPUT, "the %s %s%s\n%s", program_names[handle->program], end,
                  status == STATUS_TIMEOUT ? " (see --reference-timeout)" : "", log);
        return RUNNER_FAULT;
    }
    Trial trial = trial_make();
    trial_fail(&trial, status, "the kernel %s\n%s", end, log);
    if (was_killed_often)
        trial_note(&trial, "killed", json_true());
    *trials = json_array();
    for (size_t i = 0; i < handle->candidate_count; i++)
        json_array_append_new(*trials,
                              i == (size_t)handle->candidate ? trial_to_json(&trial) : json_null());
    trial_free(&trial);
    return RUNNER_ANSWERED;
}

static RunnerNews take_message(RunnerHandle *handle, const json_t *message, json_t **trials,
                               Error *error) {
    if (json_object_get(message, "candidate")) {
        size_t index = (size_t)json_integer_at(message, "candidate");
        handle->candidate = index < handle->candidate_count ? (ptrdiff_t)index : 0;
        set_limit(handle, handle->settings.timeout);
    } else if (json_object_get(message, "program")) {
        handle->candidate = -1;
        handle->program =
            json_integer_at(message, "program") == PROGRAM_FILL ? PROGRAM_FILL : PROGRAM_REFERENCE;
        set_limit(handle, handle->settings.reference_timeout);
    } else if (json_object_get(message, "passed") && handle->candidate_count == 1) {
        forget_pass(handle);
        handle->passed = json_deep_copy(message);
    } else if (json_object_get(message, "opening")) {
        set_limit(handle, OPENING_SECONDS);
    } else if (json_object_get(message, "ready")) {
        handle->state = RUNNER_IDLE;
        set_limit(handle, INFINITY);
    } else if (json_object_get(message, "fault")) {
        RunnerNews news = handle->state == RUNNER_STARTING ? RUNNER_UNHEALTHY : RUNNER_FAULT;
        error_from_json(json_object_get(message, "fault"), error);
        if (handle->passed) {
            *trials = keep_to_own_shape(handle->passed, error->message);
            news = RUNNER_ANSWERED;
        }
        runner_handle_kill(handle);
        return news;
    } else if (handle->state == RUNNER_BUSY &&
               json_array_size(json_object_get(message, "trials")) == handle->candidate_count) {
        *trials = json_incref(json_object_get(message, "trials"));
        handle->state = RUNNER_IDLE;
        handle->kills = 0;
        forget_pass(handle);
        set_limit(handle, INFINITY);
        // A wrapper is left to write its report.
        if (json_is_true(json_object_get(message, "tainted")) && !handle->wrapper)
            runner_handle_kill(handle);
        return RUNNER_ANSWERED;
    }
    return RUNNER_NO_NEWS;
}

// No fault of a program's own raises these.
static bool was_killed(int status) {
    int signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
    return signal == SIGKILL || signal == SIGTERM || signal == SIGINT || signal == SIGHUP ||
           signal == SIGQUIT;
}

RunnerNews runner_handle_poll(RunnerHandle *handle, json_t **trials, Error *error) {
    if (handle->state == RUNNER_ABSENT)
        return RUNNER_NO_NEWS;
    // Asked before reading, so that all that a dead runner sent is read before it is mourned.
    bool exited = process_has_exited(handle->process);
    for (json_t *message; (message = channel_receive(&handle->channel, false));) {
        RunnerNews news = take_message(handle, message, trials, error);
        json_decref(message);
        if (news != RUNNER_NO_NEWS)
            return news;
    }
    AUTO_FREE char *end = NULL;
    int status;
    if (exited || handle->channel.closed) {
        bool ended = process_wait(handle->process, ENDING_SECONDS, &status);
        if (ended && was_killed(status) && handle->state != RUNNER_IDLE &&
            handle->kills++ < MOST_KILLS) {
            bool had_job = handle->state == RUNNER_BUSY;
            forget(handle);
            return had_job ? RUNNER_KILLED : RUNNER_NO_NEWS;
        }
        end = ended ? process_describe_end(status) : string_copy("broke the runner's connection");
        return report_end(handle, STATUS_CRASH, end, trials, error);
    }
    if (clock_now() > handle->deadline) {
        process_kill(handle->process);
        end = string_printf("ran for over %g s", handle->limit);
        return report_end(handle, STATUS_TIMEOUT, end, trials, error);
    }
    if (clock_now() - handle->memory_checked < CHECK_INTERVAL)
        return RUNNER_NO_NEWS;
    handle->memory_checked = clock_now();
    shorten_log(handle, LONGEST_LOG);
    if (process_memory(handle->process) <= handle->memory)
        return RUNNER_NO_NEWS;
    process_kill(handle->process);
    end = string_printf("ran out of memory: it used over %zu MiB", handle->memory >> 20);
    return report_end(handle, STATUS_CRASH, end, trials, error);
}
