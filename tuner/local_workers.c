#include "tuner/local_workers.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>

#include "core/process.h"
#include "workers/worker.h"

enum { MOST_FRUITLESS_STARTS = 12 };
static const double STOPPING_SECONDS = 30;

typedef struct {
    Device device;
    char name[LONGEST_PEER_NAME]; // new with each start, so a dead worker's messages are not its
                                  // heir's
    int starts, fruitless_starts;
} Post;

struct LocalWorkers {
    char *endpoint;
    SupervisorLimits limits;
    Post *posts;
    pid_t *processes; // 0 for a post that is empty
    size_t count;
};

LocalWorkers *local_workers_new(const char *endpoint, const json_t *devices,
                                SupervisorLimits limits) {
    size_t count = json_array_size(devices);
    LocalWorkers *workers = allocate(1, sizeof *workers);
    *workers = (LocalWorkers){string_copy(endpoint), limits, allocate(count, sizeof(Post)),
                              allocate(count, sizeof(pid_t)), count};
    for (size_t i = 0; i < count; i++)
        workers->posts[i].device = device_from_json(json_array_get(devices, i));
    process_adopt_orphans();
    return workers;
}

static bool start(LocalWorkers *workers, size_t index, Error *error) {
    Post *post = &workers->posts[index];
    snprintf(post->name, sizeof post->name, "local-%zu-%d", index, ++post->starts);
    AUTO_FREE char *argument =
        worker_argument(workers->endpoint, post->name, &post->device, workers->limits);
    pid_t process = process_start(
        &(Command){NAMES(THIS_PROGRAM, "internal", "worker", argument), .orphan_signal = SIGTERM},
        error);
    workers->processes[index] = process > 0 ? process : 0;
    return process > 0;
}

bool local_workers_tend(LocalWorkers *workers, Coordinator *coordinator, Error *error) {
    for (size_t i = 0; i < workers->count; i++) {
        Post *post = &workers->posts[i];
        int status;
        if (workers->processes[i] && process_ended(workers->processes[i], &status)) {
            workers->processes[i] = 0;
            process_kill_strays(workers->processes, workers->count);
            bool had_answered = coordinator_lose_worker(coordinator, post->name);
            post->fruitless_starts = had_answered ? 0 : post->fruitless_starts + 1;
            AUTO_FREE char *end = process_describe_end(status);
            if (post->fruitless_starts == MOST_FRUITLESS_STARTS)
                return fail(error, ERROR_ENVIRONMENT,
                            "the worker for %s keeps dying; the last one %s", post->device.name,
                            end);
        }
        if (!workers->processes[i] && !start(workers, i, error))
            return false;
    }
    return true;
}

void local_workers_stop(LocalWorkers *workers) {
    for (size_t i = 0; i < workers->count; i++)
        if (workers->processes[i])
            kill(workers->processes[i], SIGTERM);
    for (size_t i = 0; i < workers->count; i++)
        if (workers->processes[i])
            process_wait(workers->processes[i], STOPPING_SECONDS, NULL);
    process_kill_strays(NULL, 0);
    free(workers->endpoint);
    free(workers->posts);
    free(workers->processes);
    free(workers);
}
