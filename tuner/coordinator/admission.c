#include "tuner/coordinator/admission.h"

#include <stdlib.h>

#include "core/base/clock.h"

enum { BEATS_BEFORE_LOST = 6 };

// Where the worker is, or would be.
static size_t place_of(const Coordinator *coordinator, uint32_t peer_id) {
    size_t low = 0, high = coordinator->worker_count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (coordinator->workers[middle]->peer.id < peer_id)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

RemoteWorker *admission_find(const Coordinator *coordinator, uint32_t peer_id) {
    size_t place = place_of(coordinator, peer_id);
    RemoteWorker *worker = place < coordinator->worker_count ? coordinator->workers[place] : NULL;
    return worker && worker->peer.id == peer_id && !worker->is_gone ? worker : NULL;
}

static void refuse(Coordinator *coordinator, const Peer *peer, const char *asked_name,
                   const char *why, bool for_now) {
    coordinator->counters[COUNTER_WORKERS_REFUSED]++;
    AUTO_FREE char *name = string_printable(asked_name ? asked_name : "", 100);
    coordinator_log(coordinator, NULL, LOG_WARNING, "worker_refused",
                    json_pack("{ss ss}", "worker", name, "message", why));
    message_send(coordinator->link, peer, &(Message){MESSAGE_REFUSE, .refusal = {why, for_now}});
}

// Gives the reason to refuse it, or NULL.
static const char *check_key(const Coordinator *coordinator, const RemoteWorker *worker,
                             bool *for_now) {
    const json_t *credential = json_object_get(coordinator->keys, worker->peer.key);
    if (!*worker->peer.key)
        return NULL;
    if (!credential)
        return "its key is revoked or has expired";
    if (json_is_true(json_object_get(credential, "compile_only")) != (worker->toolchains != NULL))
        return worker->toolchains
                   ? "a compile-only worker needs a key from `tiletune grant --compile-only`"
                   : "its key is for a compile-only worker";
    bool is_for_one_host = string_equal(json_text_at(credential, "kind"), "worker");
    for (size_t i = 0; for_now && is_for_one_host && i < coordinator->worker_count; i++) {
        const RemoteWorker *other = coordinator->workers[i];
        *for_now = !other->is_gone && string_equal(other->peer.key, worker->peer.key) &&
                   !string_equal(other->host, worker->host);
        if (*for_now)
            return "another host is using its key; a key from `tiletune grant pool` serves many";
    }
    return NULL;
}

static bool name_is_taken(const Coordinator *coordinator, const char *name) {
    for (size_t i = 0; i < coordinator->worker_count; i++) {
        const RemoteWorker *other = coordinator->workers[i];
        if (!other->is_gone && other->name && string_equal(other->name, name))
            return true;
    }
    return false;
}

static double beat_of(const Coordinator *coordinator) {
    return coordinator->rules.lost_after / BEATS_BEFORE_LOST;
}

static bool send_heartbeat(Coordinator *coordinator, RemoteWorker *worker) {
    if (coordinator_send(coordinator, worker, &(Message){.type = MESSAGE_HEARTBEAT}))
        return true;
    admission_drop(coordinator, worker, "its connection closed");
    return false;
}

// Measurements name their worker, so no two may share a name. The holder is often the same worker
// before it was started again.
static void make_name_unique(Coordinator *coordinator, RemoteWorker *worker) {
    for (size_t i = 0; i < coordinator->worker_count; i++) {
        RemoteWorker *other = coordinator->workers[i];
        if (other->is_gone || !other->name || !string_equal(other->name, worker->name))
            continue;
        if (other->process == worker->process && string_equal(other->host, worker->host) &&
            string_equal(other->peer.key, worker->peer.key)) {
            worker->flag = other->flag;
            admission_drop(coordinator, other, "it has connected anew");
        } else {
            send_heartbeat(coordinator, other);
        }
    }
    AUTO_FREE char *asked = string_copy(worker->name);
    for (int number = 2; name_is_taken(coordinator, worker->name); number++) {
        free(worker->name);
        worker->name = string_printf("%s#%d", asked, number);
    }
}

static void welcome(Coordinator *coordinator, RemoteWorker *worker) {
    if (coordinator->rules.lost_after > 0 && !worker->name)
        worker->name = string_copy("unnamed");
    if (worker->name)
        make_name_unique(coordinator, worker);
    size_t place = place_of(coordinator, worker->peer.id);
    (void)APPEND(coordinator->workers, coordinator->worker_count);
    memmove(&coordinator->workers[place + 1], &coordinator->workers[place],
            (coordinator->worker_count - 1 - place) * sizeof worker);
    coordinator->workers[place] = worker;
    coordinator->schedule_is_urgent = true;
    coordinator_send(coordinator, worker,
                     &(Message){MESSAGE_WELCOME,
                                .welcome = {beat_of(coordinator), coordinator->rules.lost_after}});
    coordinator->counters[COUNTER_WORKERS_JOINED]++;
    coordinator_log(
        coordinator, worker, LOG_INFO, "worker_joined",
        json_pack("{ss so}", "host", worker->host, "device", json_printable(worker->device.name)));
}

void admission_greet(Coordinator *coordinator, const Peer *peer, const Message *message,
                     const Error *malformed) {
    if (message->type == MESSAGE_FOREIGN) {
        AUTO_FREE char *why = string_printf("it speaks protocol %lld, and this coordinator %d",
                                            (long long)message->foreign_protocol, WIRE_PROTOCOL);
        refuse(coordinator, peer, NULL, why, false);
        return;
    }
    if (message->type != MESSAGE_HELLO) {
        if (message->type == MESSAGE_RESULT)
            coordinator->counters[COUNTER_RESULTS_IGNORED] += (double)message->results.count;
        message_send(coordinator->link, peer, &(Message){.type = MESSAGE_DISMISS});
        return;
    }
    if (malformed) {
        refuse(coordinator, peer, message->hello.name, malformed->message, false);
        return;
    }
    RemoteWorker *worker = remote_worker_new(peer, &message->hello);
    bool for_now = false;
    const char *why = check_key(coordinator, worker, &for_now);
    size_t most = coordinator->rules.most_workers;
    if (!why && most && coordinator->worker_count >= most) {
        why = "the coordinator has as many workers as --max-workers allows";
        for_now = true;
    }
    if (!why) {
        welcome(coordinator, worker);
        return;
    }
    refuse(coordinator, peer, message->hello.name, why, for_now);
    remote_worker_free(worker);
}

void admission_drop(Coordinator *coordinator, RemoteWorker *worker, const char *cause) {
    coordinator_log(coordinator, worker, cause ? LOG_WARNING : LOG_INFO,
                    cause ? "worker_lost" : "worker_left",
                    json_pack("{ss* sI}", "message", cause, "leases", (json_int_t)worker->held));
    coordinator->counters[COUNTER_WORKERS_LOST] += cause != NULL;
    coordinator->counters[COUNTER_LEASES_REQUEUED] += (double)worker->held;
    CampaignRun *run = worker->run;
    size_t set_aside = remote_worker_unassign(worker, cause && !worker->is_draining);
    worker->is_gone = true;
    coordinator->counters[COUNTER_CONFIGURATIONS_SET_ASIDE] += (double)set_aside;
    if (set_aside)
        coordinator_log(coordinator, worker, LOG_WARNING, "configuration_set_aside",
                        json_pack("{ss}", "campaign", run->setup.campaign->name));
}

void admission_watch(Coordinator *coordinator) {
    double now = clock_now();
    if (coordinator->rules.lost_after <= 0)
        return;
    // Silence proves nothing while this process was itself away, or has messages left to read.
    bool was_listening =
        now - coordinator->last_step < beat_of(coordinator) && !coordinator->has_more_to_do;
    bool beats = now - coordinator->last_beat >= beat_of(coordinator);
    for (size_t i = 0; i < coordinator->worker_count; i++) {
        RemoteWorker *worker = coordinator->workers[i];
        if (!was_listening)
            worker->heard = fmax(worker->heard, now - coordinator->rules.lost_after / 2);
        if (worker->is_gone)
            continue;
        const char *why = *worker->peer.key && coordinator->keys_are_new
                              ? check_key(coordinator, worker, NULL)
                              : NULL;
        if (why) {
            coordinator_send(coordinator, worker,
                             &(Message){MESSAGE_REFUSE, .refusal.reason = why});
            admission_drop(coordinator, worker, NULL);
        } else if (now - worker->heard > coordinator->rules.lost_after) {
            coordinator_send(coordinator, worker, &(Message){.type = MESSAGE_DISMISS});
            admission_drop(coordinator, worker, "it fell silent");
        } else if (beats) {
            send_heartbeat(coordinator, worker);
        }
    }
    coordinator->keys_are_new = false;
    if (beats)
        coordinator->last_beat = now;
}

void admission_sweep(Coordinator *coordinator) {
    size_t kept = 0;
    for (size_t i = 0; i < coordinator->worker_count; i++) {
        if (coordinator->workers[i]->is_gone)
            remote_worker_free(coordinator->workers[i]);
        else
            coordinator->workers[kept++] = coordinator->workers[i];
    }
    coordinator->worker_count = kept;
}
