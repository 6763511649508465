#include "workers/crew.h"

#include <signal.h>
#include <stdlib.h>

#include "core/process.h"

static const double STOPPING_SECONDS = 30;

void crew_add_post(Crew *crew, const WorkerSetup *setup) {
    if (!crew->count)
        process_adopt_orphans();
    size_t count = crew->count;
    *APPEND(crew->processes, count) = 0;
    *APPEND(crew->arguments, crew->count) = worker_argument(setup);
}

bool crew_start(Crew *crew, size_t post, Error *error) {
    pid_t process =
        process_start(&(Command){NAMES(THIS_PROGRAM, "internal", "worker", crew->arguments[post]),
                                 crew->environment, .orphan_signal = SIGINT},
                      error);
    crew->processes[post] = process > 0 ? process : 0;
    return process > 0;
}

pid_t crew_reap(Crew *crew, size_t post, int *status) {
    pid_t process = crew->processes[post];
    if (!process || !process_ended(process, status))
        return 0;
    crew->processes[post] = 0;
    if (*status != 0)
        process_kill_strays(crew->processes, crew->count);
    return process;
}

void crew_signal(const Crew *crew, int signal_number) {
    for (size_t i = 0; i < crew->count; i++)
        if (crew->processes[i])
            kill(crew->processes[i], signal_number);
}

void crew_stop(Crew *crew) {
    crew_signal(crew, SIGINT);
    for (size_t i = 0; i < crew->count; i++) {
        if (crew->processes[i])
            process_wait(crew->processes[i], STOPPING_SECONDS, NULL);
        free(crew->arguments[i]);
    }
    if (crew->count)
        process_kill_strays(NULL, 0);
    free(crew->arguments);
    free(crew->processes);
    *crew = (Crew){0};
}
