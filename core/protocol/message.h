// The messages between a coordinator and its workers, as structs. Each is decoded once, on arrival,
// and a member that is missing or has the wrong type makes the whole message malformed.
#pragma once

#include "core/campaign/job.h"
#include "core/protocol/link.h"
#include "core/protocol/remote_build.h"
#include "core/trial/trial_list.h"

enum { MOST_SLOTS = 4096 };

// What a compile-only worker has for one back end.
typedef struct {
    const BackendTraits *traits;
    Device device;
} WorkerToolchain;

typedef struct {
    const char *name, *host; // `tune`'s workers have no name
    int process;
    const BackendTraits *traits;
    Device device;
    int jobs;                    // compilers that it runs at once
    int slots;                   // leases that it wants in hand
    WorkerToolchain *toolchains; // NULL unless it only compiles
    size_t toolchain_count;
} Hello;

typedef struct {
    const char *name;
    JobSettings settings;
    json_t *package, *descriptor; // one is NULL; a descriptor names its files by digest
    double pace;                  // the seconds that each trial of a recording lasts
    json_t *offers; // [{"campaign", "dependencies"}] of campaigns that it could reuse, or NULL
} CampaignMessage;

typedef struct {
    const char *digest;
    int64_t index;
    json_t *content; // in base64; NULL in a request
} FilePiece;

typedef struct {
    Job job;
    bool calibrates; // its result is not stored
} LeasedJob;

typedef struct {
    int64_t lease;
    TrialList trials; // not yet required to have times, since only the lease knows its stage
} LeaseResult;

// To send one, fill it in with borrowed values. One that was decoded needs message_free.
typedef struct {
    MessageType type;
    int64_t assignment; // campaign, ready, dependencies, fault and retired
    union {
        Hello hello;
        struct {
            double beat, patience; // seconds; 0: there are no heartbeats
        } welcome;
        struct {
            const char *reason;
            bool for_now;
        } refusal;
        CampaignMessage campaign;
        struct {                  // ready
            json_t *unchanged;    // the ids of the offers whose dependencies hold, or NULL
            bool measures_energy; // as the campaign asks, which an older worker would not notice
        };
        FilePiece piece; // fetch and piece
        struct {
            LeasedJob *jobs;
            size_t count, help; // `help` is how many builds may be with compile-only workers
        } lease;
        json_t *dependencies; // what its builds have newly read
        struct {
            LeaseResult *items;
            size_t count;
        } results;
        struct {
            int64_t *leases;
            size_t count;
            bool stored;
        } acknowledgement;
        RecallScope recall;
        struct {
            ErrorKind kind;
            const char *message;
        } fault; // fault and retired
        BuildRequest build;
        BuildResult built;
        int64_t foreign_protocol;
    };
    json_t *body; // what a decoded message's strings and JSON point into
} Message;

json_t *message_encode(const Message *message); // its body
// Sets the message's type even if it fails. Free the message either way.
bool message_decode(Message *message, MessageType type, json_t *body, Error *error);
void message_free(Message *message);
#define AUTO_MESSAGE __attribute__((cleanup(message_free)))

// `peer` is NULL from a worker. Returns false if the peer has gone.
bool message_send(Link *link, const Peer *peer, const Message *message);

// NULL if there is none for that back end.
const Device *toolchain_for(const WorkerToolchain *toolchains, size_t count,
                            const BackendTraits *traits);
