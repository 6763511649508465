#include "tuner/coordinator/member.h"

#include <stdlib.h>

#include "core/clock.h"
#include "core/recording/recording.h"
#include "core/toolchain.h"

enum { LONGEST_NAME = 100, MOST_SLOTS = 4096, PACED_SLOTS = 2, ERRANDS_PER_COMPILER = 2 };

static bool is_printable(const char *text) {
    AUTO_FREE char *clean = string_printable(text, SIZE_MAX);
    return string_equal(text, clean);
}

Member *member_new(const Peer *peer, const json_t *hello, Error *error) {
    const char *spoken = json_text_at(hello, "language"), *name = json_text_at(hello, "name");
    int language =
        string_equal(spoken, "replay") ? LANGUAGE_REPLAY : names_find(language_names, spoken);
    json_int_t jobs = json_integer_at(hello, "jobs"), slots = json_integer_at(hello, "slots");
    json_t *toolchains = json_object_get(hello, "toolchains");
    Device device = device_from_json(json_object_get(hello, "device"));
    if (language < 0 || jobs < 0 || jobs > MOST_SLOTS || slots < 1 || slots > MOST_SLOTS ||
        (toolchains &&
         (!json_is_object(toolchains) || json_object_size(toolchains) > LANGUAGE_REPLAY)) ||
        !is_printable(device.arch) || !is_printable(device.uuid)) {
        error_set(error, ERROR_INPUT, "its hello is malformed");
        return NULL;
    }
    Member *member = allocate(1, sizeof *member);
    *member = (Member){*peer,
                       *name ? string_printable(name, LONGEST_NAME) : NULL,
                       string_printable(json_text_at(hello, "host"), LONGEST_NAME),
                       (pid_t)json_integer_at(hello, "process"),
                       (Language)language,
                       device,
                       json_incref(toolchains),
                       (size_t)jobs,
                       (size_t)slots,
                       clock_now(),
                       clock_now(),
                       .receipts = json_array(),
                       .bars = json_object(),
                       .standing.slowdown = NAN};
    return member;
}

void member_free(Member *member) {
    member_unassign(member, false);
    free(member->name);
    free(member->host);
    free(member->leases);
    json_decref(member->toolchains);
    json_decref(member->receipts);
    json_decref(member->bars);
    free(member);
}

void member_assign(Member *member, Link *link, CampaignRun *run, Model *model) {
    member_unassign(member, false);
    member->run = run;
    member->model = model;
    member->assigned_at = clock_now();
    json_t *briefing = json_copy(run->briefing);
    json_object_set_new(briefing, "assignment", json_integer(++member->assignment));
    link_send(link, &member->peer, MESSAGE_CAMPAIGN, briefing);
}

static Lease take_at(Member *member, size_t index) {
    Lease lease = member->leases[index];
    memmove(&member->leases[index], &member->leases[index + 1],
            (--member->held - index) * sizeof lease);
    if (!lease.track) {
        member->model->readings_out--;
        member->standing.is_being_read = false;
    }
    return lease;
}

size_t member_unassign(Member *member, bool to_blame) {
    size_t set_aside = 0;
    while (member->held) {
        Lease lease = take_at(member, 0);
        if (!lease.track)
            job_free(&lease.job);
        else if (to_blame)
            set_aside += model_lose_lease(member->model, lease);
        else
            model_requeue(member->model, lease);
    }
    json_decref(member->fetch);
    member->fetch = NULL;
    member->run = NULL;
    member->model = member->bound_for = NULL;
    member->is_ready = member->is_leaving = false;
    member->errands = 0;
    member->standing = (Standing){.slowdown = member->standing.slowdown};
    return set_aside;
}

// How many of its builds may be with compile-only workers.
static size_t help_of(const Member *member) {
    const Model *model = member->model;
    size_t sharers = model->members ? model->members : 1;
    size_t help = (ERRANDS_PER_COMPILER * model->helper_jobs + sharers - 1) / sharers;
    return help < MOST_SLOTS ? help : MOST_SLOTS;
}

void member_lend(Member *member, Lease lease, int64_t id) {
    lease.job.id = id;
    *APPEND(member->leases, member->held) = lease;
    member->unsent++;
    if (!lease.track) {
        member->model->readings_out++;
        member->standing.is_being_read = true;
    }
}

void member_send_leases(Member *member, Link *link) {
    if (!member->unsent)
        return;
    json_t *jobs = json_array();
    for (; member->unsent; member->unsent--) {
        const Lease *lease = &member->leases[member->held - member->unsent];
        json_t *job = job_to_json(&lease->job);
        if (!lease->track)
            json_object_set_new(job, "calibrates", json_true());
        json_array_append_new(jobs, job);
    }
    link_send(link, &member->peer, MESSAGE_LEASE,
              json_pack("{so sI}", "jobs", jobs, "help", (json_int_t)help_of(member)));
}

bool member_take_lease(Member *member, int64_t id, Lease *lease) {
    for (size_t i = 0; i < member->held; i++) {
        if (member->leases[i].job.id == id) {
            *lease = take_at(member, i);
            return true;
        }
    }
    return false;
}

bool member_has_room(const Member *member) {
    const Orders *orders = member->run->setup.orders;
    size_t slots = orders && orders->pace > 0 ? PACED_SLOTS : member->slots + help_of(member);
    return member->held < slots && !(member->held && member->leases[0].losses);
}

Device member_device_in(const Member *member, const Campaign *campaign) {
    const Spec *spec = campaign->package->spec;
    return spec->recording ? recording_device(spec) : device_fitted(&member->device, spec);
}

bool member_can_run(const Member *member, const Spec *spec) {
    Error lacking;
    return member->language == spec->language && device_has_tools(&member->device, spec, &lacking);
}

bool member_suits(const Member *member, const Campaign *campaign, const Orders *orders) {
    if (member->toolchains || !member_can_run(member, campaign->package->spec))
        return false;
    Device device = member_device_in(member, campaign);
    return !orders || campaign_suits(campaign, orders, &device);
}

bool member_compiles_for(const Member *member, const Model *model) {
    const Spec *spec = model->run->setup.campaign->package->spec;
    const json_t *known = spec->recording
                              ? NULL
                              : json_object_get(member->toolchains, language_names[spec->language]);
    Device toolchain = device_from_json(known);
    toolchain = device_fitted(&toolchain, spec);
    return known && toolchain_serves(&toolchain, &model->device);
}
