// With "reference": "shortlist", finds the configuration whose results count as right on one
// shape: one that most of the shortlist agrees with. Every worker holds the same ballots in the
// same order, so all find the same.
#pragma once

#include "core/campaign/job.h"
#include "core/trial/trial.h"
#include "workers/compile/pool.h"

typedef enum {
    VOTER_OPEN,    // it has agreed with no leader yet
    VOTER_COUNTED, // it has led, or agreed with a leader
    VOTER_OUT,     // it does not run
} VoterState;

typedef struct {
    json_t *config; // borrowed from `configs`
    VoterState state;
    const Build *build; // held from shortly before its ballot
} Voter;

// Each leader in turn is the reference for itself, and then for each voter that is still open.
typedef struct Election {
    json_t *shape, *configs;
    Voter *voters;
    size_t count;
    size_t leader, next; // among the voters
    size_t votes;        // for the leader, with its own
    size_t best, best_votes;
    size_t faults; // of leaders, as the reference
    bool has_dissent, has_ballot_out, is_decided;
    Error failure; // of the first leader that did not run
} Election;

Election *election_open(const Project *project, json_t *shape);
void election_close(Election *election, Pool *pool);

// The job of the next ballot, whose id is 0. It makes the leader the project's reference.
Job election_call_ballot(Election *election, Project *project, Pool *pool);
// `trial` is NULL if the ballot was recalled. Once the election is decided, the winner is the
// project's reference.
void election_count(Election *election, const Trial *trial, double max_error, Project *project,
                    Pool *pool);
void election_note_fault(Election *election, const Error *fault, Project *project, Pool *pool);
// For one that is decided: fails if nothing on the shortlist runs.
bool election_check(const Election *election, Error *error);
