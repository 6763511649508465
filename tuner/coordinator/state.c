#include "tuner/coordinator/state.h"

static const char *const counter_names[] = {
    "trials",          "commits",         "commit_seconds",
    "workers_joined",  "workers_lost",    "workers_refused",
    "leases_requeued", "results_ignored", "configurations_set_aside",
    "builds_relayed",  "pieces_sent"};
_Static_assert(COUNT_OF(counter_names) == COUNTER_COUNT, "each counter has a name");

json_t *coordinator_counters_to_json(const Coordinator *coordinator) {
    json_t *json = json_object();
    for (int counter = 0; counter < COUNTER_COUNT; counter++)
        json_object_set_new(json, counter_names[counter],
                            json_real(coordinator->counters[counter]));
    json_object_set_new(json, "longest_turn_seconds", json_real(coordinator->longest_turn));
    return json;
}

void coordinator_log(Coordinator *coordinator, const RemoteWorker *worker, LogLevel level,
                     const char *event, json_t *fields) {
    json_t *all = json_pack("{ss* ss*}", "worker", worker ? worker->name : NULL, "campaign",
                            worker && worker->run ? worker->run->setup.campaign->name : NULL);
    json_object_update_new(all, fields);
    coordinator->sink(coordinator->context, level, event, all);
}

bool coordinator_send(const Coordinator *coordinator, const RemoteWorker *worker,
                      const Message *message) {
    return message_send(coordinator->link, &worker->peer, message);
}
