#include "tuner/local/worker_group.h"

#include <stdlib.h>
#include <unistd.h>

#include "core/base/process.h"

enum { MOST_FRUITLESS_STARTS = 12 };

static void pass_event_on(void *context, LogLevel level, const char *event, json_t *fields) {
    const WorkerGroup *group = context;
    if (group->sink)
        group->sink(group->context, level, event, fields);
    else
        json_decref(fields);
}

WorkerGroup *worker_group_open(WorkerProcesses *processes, const BackendTraits *traits,
                               const json_t *devices, SupervisorLimits limits, Error *error) {
    WorkerGroup *group = allocate(1, sizeof *group);
    *group = (WorkerGroup){.processes = processes,
                           .first_slot = processes->count,
                           .traits = traits,
                           .fruitless_starts = allocate(json_array_size(devices), sizeof(int))};
    group->coordinator = coordinator_new(&group->link, (FleetRules){0}, pass_event_on, group);
    bool has_scratch = scratch_open(&group->scratch, error);
    // Through /proc, because a socket's path is limited to about a hundred bytes.
    AUTO_FREE char *endpoint =
        string_printf("ipc:///proc/%d/fd/%d/socket", getpid(), group->scratch.descriptor);
    if (!has_scratch || !link_listen(&group->link, endpoint, NULL, NULL, error)) {
        worker_group_close(group);
        return NULL;
    }
    group->devices = json_copy((json_t *)devices);
    json_auto_t *endpoints = json_pack("[s]", endpoint);
    for (size_t i = 0; i < json_array_size(devices); i++) {
        Device device = device_from_json(json_array_get(devices, i));
        worker_processes_add(processes,
                             &(WorkerSetup){endpoints, traits, device, .limits = limits});
    }
    return group;
}

void worker_group_close(WorkerGroup *group) {
    worker_processes_stop_some(group->processes, group->first_slot,
                               json_array_size(group->devices));
    coordinator_free(group->coordinator);
    link_close(&group->link, 0);
    scratch_close(&group->scratch);
    json_decref(group->devices);
    free(group->fruitless_starts);
    free(group);
}

bool worker_group_keep_running(WorkerGroup *group, Error *error) {
    for (size_t i = 0; i < json_array_size(group->devices); i++) {
        int status, *fruitless = &group->fruitless_starts[i];
        size_t slot = group->first_slot + i;
        pid_t ended = worker_processes_reap(group->processes, slot, &status);
        if (ended)
            *fruitless = coordinator_lose_process(group->coordinator, ended) ? 0 : *fruitless + 1;
        if (*fruitless == MOST_FRUITLESS_STARTS) {
            AUTO_FREE char *end = process_describe_end(status);
            return fail(error, ERROR_ENVIRONMENT, "the worker for %s keeps dying; the last one %s",
                        json_text_at(json_array_get(group->devices, i), "name"), end);
        }
        if (!group->processes->processes[slot] &&
            !worker_processes_start(group->processes, slot, error))
            return false;
    }
    return true;
}
