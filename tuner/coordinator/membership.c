#include "tuner/coordinator/membership.h"

#include <stdlib.h>

#include "core/clock.h"

enum { BEATS_BEFORE_LOST = 6 };

// Where the member is, or would be.
static size_t place_of(const Coordinator *coordinator, uint32_t peer_id) {
    size_t low = 0, high = coordinator->member_count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (coordinator->members[middle]->peer.id < peer_id)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

Member *membership_find(const Coordinator *coordinator, uint32_t peer_id) {
    size_t place = place_of(coordinator, peer_id);
    Member *member = place < coordinator->member_count ? coordinator->members[place] : NULL;
    return member && member->peer.id == peer_id && !member->is_gone ? member : NULL;
}

static void refuse(Coordinator *coordinator, const Peer *peer, const json_t *hello, const char *why,
                   bool for_now) {
    coordinator_count(coordinator, "workers_refused", 1);
    AUTO_FREE char *name = string_printable(json_text_at(hello, "name"), 100);
    coordinator_tell(coordinator, NULL, LOG_WARNING, "worker_refused",
                     json_pack("{ss ss}", "worker", name, "message", why));
    link_send(coordinator->link, peer, MESSAGE_REFUSE,
              json_pack("{ss sb}", "message", why, "for_now", for_now));
}

// Gives the reason to refuse it, or NULL.
static const char *check_key(const Coordinator *coordinator, const Member *member, bool *for_now) {
    const json_t *credential = json_object_get(coordinator->keys, member->peer.key);
    if (!*member->peer.key)
        return NULL;
    if (!credential)
        return "its key is revoked or has expired";
    if (json_is_true(json_object_get(credential, "compile_only")) != (member->toolchains != NULL))
        return member->toolchains
                   ? "a compile-only worker needs a key from `tiletune grant --compile-only`"
                   : "its key is for a compile-only worker";
    bool is_for_one_host = string_equal(json_text_at(credential, "kind"), "worker");
    for (size_t i = 0; for_now && is_for_one_host && i < coordinator->member_count; i++) {
        const Member *other = coordinator->members[i];
        *for_now = !other->is_gone && string_equal(other->peer.key, member->peer.key) &&
                   !string_equal(other->host, member->host);
        if (*for_now)
            return "another host is using its key; a key from `tiletune grant pool` serves many";
    }
    return NULL;
}

static bool name_is_taken(const Coordinator *coordinator, const char *name) {
    for (size_t i = 0; i < coordinator->member_count; i++) {
        const Member *other = coordinator->members[i];
        if (!other->is_gone && other->name && string_equal(other->name, name))
            return true;
    }
    return false;
}

static double beat_of(const Coordinator *coordinator) {
    return coordinator->rules.lost_after / BEATS_BEFORE_LOST;
}

static bool send_heartbeat(Coordinator *coordinator, Member *member) {
    if (link_send(coordinator->link, &member->peer, MESSAGE_HEARTBEAT, json_object()))
        return true;
    membership_drop(coordinator, member, "its connection closed");
    return false;
}

// Measurements name their worker, so no two may share a name. The holder is often the same worker
// before it was started again.
static void make_name_unique(Coordinator *coordinator, Member *member) {
    for (size_t i = 0; i < coordinator->member_count; i++) {
        Member *other = coordinator->members[i];
        if (other->is_gone || !other->name || !string_equal(other->name, member->name))
            continue;
        if (other->process == member->process && string_equal(other->host, member->host) &&
            string_equal(other->peer.key, member->peer.key)) {
            member->flag = other->flag;
            membership_drop(coordinator, other, "it has connected anew");
        } else {
            send_heartbeat(coordinator, other);
        }
    }
    AUTO_FREE char *asked = string_copy(member->name);
    for (int number = 2; name_is_taken(coordinator, member->name); number++) {
        free(member->name);
        member->name = string_printf("%s#%d", asked, number);
    }
}

static void welcome(Coordinator *coordinator, Member *member) {
    if (coordinator->rules.lost_after > 0 && !member->name)
        member->name = string_copy("unnamed");
    if (member->name)
        make_name_unique(coordinator, member);
    size_t place = place_of(coordinator, member->peer.id);
    (void)APPEND(coordinator->members, coordinator->member_count);
    memmove(&coordinator->members[place + 1], &coordinator->members[place],
            (coordinator->member_count - 1 - place) * sizeof member);
    coordinator->members[place] = member;
    coordinator->schedule_is_urgent = true;
    link_send(coordinator->link, &member->peer, MESSAGE_WELCOME,
              json_pack("{sf sf}", "beat", beat_of(coordinator), "patience",
                        coordinator->rules.lost_after));
    coordinator_count(coordinator, "workers_joined", 1);
    coordinator_tell(
        coordinator, member, LOG_INFO, "worker_joined",
        json_pack("{ss so}", "host", member->host, "device", json_printable(member->device.name)));
}

void membership_greet(Coordinator *coordinator, const Peer *peer, MessageType type,
                      const json_t *body) {
    if (type == MESSAGE_FOREIGN) {
        AUTO_FREE char *why = string_printf("it speaks protocol %lld, and this coordinator %d",
                                            json_integer_at(body, "protocol"), WIRE_PROTOCOL);
        refuse(coordinator, peer, body, why, false);
        return;
    }
    if (type != MESSAGE_HELLO) {
        coordinator_count(coordinator, "results_ignored",
                          (double)json_array_size(json_object_get(body, "results")));
        link_send(coordinator->link, peer, MESSAGE_DISMISS, json_object());
        return;
    }
    Error error;
    Member *member = member_new(peer, body, &error);
    bool for_now = false;
    const char *why = member ? check_key(coordinator, member, &for_now) : error.message;
    size_t most = coordinator->rules.most_workers;
    if (!why && most && coordinator->member_count >= most) {
        why = "the coordinator has as many workers as --max-workers allows";
        for_now = true;
    }
    if (!why) {
        welcome(coordinator, member);
        return;
    }
    refuse(coordinator, peer, body, why, for_now);
    if (member)
        member_free(member);
}

void membership_drop(Coordinator *coordinator, Member *member, const char *cause) {
    coordinator_tell(coordinator, member, cause ? LOG_WARNING : LOG_INFO,
                     cause ? "worker_lost" : "worker_left",
                     json_pack("{ss* sI}", "message", cause, "leases", (json_int_t)member->held));
    coordinator_count(coordinator, "workers_lost", cause != NULL);
    coordinator_count(coordinator, "leases_requeued", (double)member->held);
    CampaignRun *run = member->run;
    size_t set_aside = member_unassign(member, cause && !member->is_draining);
    member->is_gone = true;
    coordinator_count(coordinator, "configurations_set_aside", (double)set_aside);
    if (set_aside)
        coordinator_tell(coordinator, member, LOG_WARNING, "configuration_set_aside",
                         json_pack("{ss}", "campaign", run->setup.campaign->name));
}

void membership_watch(Coordinator *coordinator) {
    double now = clock_now();
    if (coordinator->rules.lost_after <= 0)
        return;
    // Silence proves nothing while this process was itself away, or has messages left to read.
    bool was_listening =
        now - coordinator->last_step < beat_of(coordinator) && !coordinator->has_more_to_do;
    bool beats = now - coordinator->last_beat >= beat_of(coordinator);
    for (size_t i = 0; i < coordinator->member_count; i++) {
        Member *member = coordinator->members[i];
        if (!was_listening)
            member->heard = fmax(member->heard, now - coordinator->rules.lost_after / 2);
        if (member->is_gone)
            continue;
        const char *why = *member->peer.key && coordinator->keys_are_new
                              ? check_key(coordinator, member, NULL)
                              : NULL;
        if (why) {
            link_send(coordinator->link, &member->peer, MESSAGE_REFUSE,
                      json_pack("{ss}", "message", why));
            membership_drop(coordinator, member, NULL);
        } else if (now - member->heard > coordinator->rules.lost_after) {
            link_send(coordinator->link, &member->peer, MESSAGE_DISMISS, json_object());
            membership_drop(coordinator, member, "it fell silent");
        } else if (beats) {
            send_heartbeat(coordinator, member);
        }
    }
    coordinator->keys_are_new = false;
    if (beats)
        coordinator->last_beat = now;
}

void membership_sweep(Coordinator *coordinator) {
    size_t kept = 0;
    for (size_t i = 0; i < coordinator->member_count; i++) {
        if (coordinator->members[i]->is_gone)
            member_free(coordinator->members[i]);
        else
            coordinator->members[kept++] = coordinator->members[i];
    }
    coordinator->member_count = kept;
}
