#include "workers/agent/worker_processes.h"

#include <signal.h>
#include <stdlib.h>

#include "core/base/process.h"

static const double STOPPING_SECONDS = 30;

void worker_processes_add(WorkerProcesses *processes, const WorkerSetup *setup) {
    if (!processes->count)
        process_adopt_orphans();
    size_t count = processes->count;
    *APPEND(processes->processes, count) = 0;
    *APPEND(processes->arguments, processes->count) = worker_argument(setup);
}

bool worker_processes_start(WorkerProcesses *processes, size_t slot, Error *error) {
    pid_t process = process_start(
        &(Command){NAMES(THIS_PROGRAM, "internal", "worker", processes->arguments[slot]),
                   processes->environment, .orphan_signal = SIGINT},
        error);
    processes->processes[slot] = process > 0 ? process : 0;
    return process > 0;
}

pid_t worker_processes_reap(WorkerProcesses *processes, size_t slot, int *status) {
    pid_t process = processes->processes[slot];
    if (!process || !process_ended(process, status))
        return 0;
    processes->processes[slot] = 0;
    if (*status != 0)
        process_kill_strays(processes->processes, processes->count);
    return process;
}

void worker_processes_signal(const WorkerProcesses *processes, int signal_number) {
    for (size_t i = 0; i < processes->count; i++)
        if (processes->processes[i])
            kill(processes->processes[i], signal_number);
}

void worker_processes_stop_some(WorkerProcesses *processes, size_t first, size_t count) {
    if (!count)
        return;
    pid_t *some = processes->processes + first;
    for (size_t i = 0; i < count; i++)
        if (some[i])
            kill(some[i], SIGINT);
    for (size_t i = 0; i < count; i++) {
        if (some[i])
            process_wait(some[i], STOPPING_SECONDS, NULL);
        some[i] = 0;
    }
    process_kill_strays(processes->processes, processes->count);
}

void worker_processes_stop(WorkerProcesses *processes) {
    worker_processes_stop_some(processes, 0, processes->count);
    for (size_t i = 0; i < processes->count; i++)
        free(processes->arguments[i]);
    free(processes->arguments);
    free(processes->processes);
    *processes = (WorkerProcesses){0};
}
