// A worker as its coordinator knows it. It works for one campaign at a time.
#pragma once

#include <sys/types.h>

#include "tuner/coordinator/run.h"
#include "workers/link.h"

// One timing of a model's yardstick.
typedef struct {
    double ms, at; // both 0 if there is none
    bool was_shared;
} Reading;

typedef struct {
    Reading latest, previous, last_good;
    double due;
    bool is_urgent, is_being_read;
    double slowdown; // when it was last compared with the fastest of its model; NaN before
} Standing;

typedef struct {
    Peer peer;
    char *name, *host; // `tune`'s workers have no name
    pid_t process;
    Language language;
    Device device;
    json_t *toolchains; // language → device if it only compiles, and otherwise NULL
    size_t jobs, slots;
    double joined, heard;
    bool has_answered, is_draining, is_gone;

    CampaignRun *run;
    Model *model; // NULL if it only compiles
    int64_t assignment;
    double assigned_at;
    bool is_ready;    // it has the campaign's files
    bool is_leaving;  // it gets no more work from this run
    Model *bound_for; // where the scheduler expects it next, or NULL
    Lease *leases;
    size_t held, unsent, errands;

    json_t *receipts;          // the ids of results that wait for a commit
    CampaignRun *receipts_run; // theirs
    json_t *fetch;             // a request for a piece that waits, or NULL
    bool piece_is_out;         // it has not been heard from since a piece was sent

    json_t *bars;         // campaign's name → until when, after a fault of its machine
    double retired_until; // after its device failed a probe
    const char *flag;     // "slow", "shared" or NULL; it outlasts an assignment
    Standing standing;

    uint64_t trials, builds, trials_published;
    double rate; // of trials a second, lately
    json_int_t clock_mhz;
} Member;

// Fails with why the hello is malformed.
Member *member_new(const Peer *peer, const json_t *hello, Error *error);
void member_free(Member *member);

// Tells the worker to work for the run, which is also how it starts afresh in the same one. It must
// hold no lease.
void member_assign(Member *member, Link *link, CampaignRun *run, Model *model);
// Its leases wait for other workers. If it is `to_blame`, each counts a loss; returns how many were
// set aside for that.
size_t member_unassign(Member *member, bool to_blame);

// Follow these with member_send_leases, before anything else is done with the member.
void member_lend(Member *member, Lease lease, int64_t id);
void member_send_leases(Member *member, Link *link);
// Takes back the lease of that id, if it holds it.
bool member_take_lease(Member *member, int64_t id, Lease *lease);
bool member_has_room(const Member *member);

// The device that it would stand for in the campaign.
Device member_device_in(const Member *member, const Campaign *campaign);
bool member_can_run(const Member *member, const Spec *spec); // it has the language and the tools
bool member_suits(const Member *member, const Campaign *campaign, const Orders *orders);
bool member_compiles_for(const Member *member, const Model *model);
