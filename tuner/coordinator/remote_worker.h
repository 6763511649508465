// A worker as its coordinator knows it. It works for one campaign at a time.
#pragma once

#include <sys/types.h>

#include "core/protocol/message.h"
#include "tuner/coordinator/run.h"

// One timing of a device type's calibration job.
typedef struct {
    double ms, at; // both 0 if there is none
    bool was_shared;
} CalibrationTime;

typedef struct {
    CalibrationTime latest, previous, last_good;
    double due;
    bool is_urgent, is_being_read;
    double slowdown; // when it was last compared with the fastest of its device type; NaN before
} SpeedRecord;

typedef struct {
    bool is_waiting;
    Digest file;
    int64_t index;
} PieceRequest;

// Keeps a worker from a campaign for a while, after a fault of its machine.
typedef struct {
    int64_t campaign;
    double until;
} Bar;

typedef struct {
    Peer peer;
    char *name, *host; // `tune`'s workers have no name
    pid_t process;
    const BackendTraits *traits;
    Device device;
    WorkerToolchain *toolchains; // NULL unless it only compiles
    size_t toolchain_count;
    size_t jobs, slots;
    double joined, heard;
    bool has_answered, has_sent_malformed, is_draining, is_gone;

    CampaignRun *run;
    DeviceRun *device_run; // NULL if it only compiles
    int64_t assignment;
    double assigned_at;
    bool is_ready;        // it has the campaign's files
    bool is_leaving;      // it gets no more work from this run
    DeviceRun *bound_for; // where the scheduler expects it next, or NULL
    Lease *leases;
    size_t held, unsent, remote_builds;

    int64_t *receipts; // the leases whose results wait for a commit
    size_t receipt_count;
    CampaignRun *receipts_run; // theirs
    PieceRequest fetch;
    bool piece_is_out; // it has not been heard from since a piece was sent

    Bar *bars;
    size_t bar_count;
    double retired_until; // after its device failed a probe
    const char *flag;     // "slow", "shared" or NULL; it outlasts an assignment
    SpeedRecord speed_record;

    uint64_t trials, builds, trials_published;
    double rate; // of trials a second, lately
    json_int_t clock_mhz;
} RemoteWorker;

RemoteWorker *remote_worker_new(const Peer *peer, const Hello *hello);
void remote_worker_free(RemoteWorker *worker);

// Tells the worker to work for the run, which is also how it starts afresh in the same one. It must
// hold no lease.
void remote_worker_assign(RemoteWorker *worker, Link *link, CampaignRun *run,
                          DeviceRun *device_run);
// Its leases wait for other workers. If it is `to_blame`, each counts a loss; returns how many were
// set aside for that.
size_t remote_worker_unassign(RemoteWorker *worker, bool to_blame);

void remote_worker_bar(RemoteWorker *worker, const CampaignRun *run, double until);
bool remote_worker_is_barred(const RemoteWorker *worker, const CampaignRun *run);

// Follow these with remote_worker_send_leases, before anything else is done with the worker.
void remote_worker_lend(RemoteWorker *worker, Lease lease, int64_t id);
void remote_worker_send_leases(RemoteWorker *worker, Link *link);
// Takes back the lease of that id, if it holds it.
bool remote_worker_take_lease(RemoteWorker *worker, int64_t id, Lease *lease);
bool remote_worker_has_room(const RemoteWorker *worker);

// The device that it would stand for in the campaign.
Device remote_worker_device_in(const RemoteWorker *worker, const Campaign *campaign);
bool remote_worker_can_run(const RemoteWorker *worker,
                           const Spec *spec); // it has the language and the tools
bool remote_worker_suits(const RemoteWorker *worker, const Campaign *campaign,
                         const SubmitOptions *submit_options);
bool remote_worker_compiles_for(const RemoteWorker *worker, const DeviceRun *device_run);
