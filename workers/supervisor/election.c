#include "workers/supervisor/election.h"

#include <stdlib.h>

#include "core/space/shortlist.h"

// If the first configuration and the two that are least like it agree, the rest need not vote.
enum { QUORUM = 3, BUILDS_AHEAD = 6 };
// Each fault costs a runner. After so many with no success, the inputs are more likely to blame.
enum { MOST_FAULTS = 8 };

static size_t differences(json_t *a, const json_t *b) {
    size_t count = 0;
    const char *name;
    json_t *value;
    json_object_foreach (a, name, value)
        count += !json_equal(value, json_object_get(b, name));
    return count;
}

// Similar configurations tend to share a bug, so each of the first voters is the least like those
// before it.
static void spread_voters(Election *election) {
    Voter *voters = election->voters;
    for (size_t placed = 1; placed < election->count && placed < BUILDS_AHEAD; placed++) {
        size_t chosen = placed, widest = 0;
        for (size_t i = placed; i < election->count; i++) {
            size_t gap = SIZE_MAX;
            for (size_t j = 0; j < placed; j++) {
                size_t own = differences(voters[i].config, voters[j].config);
                gap = own < gap ? own : gap;
            }
            chosen = gap >= widest ? i : chosen;
            widest = gap >= widest ? gap : widest;
        }
        Voter moved = voters[chosen];
        voters[chosen] = voters[placed];
        voters[placed] = moved;
    }
}

Election *election_open(const Project *project, json_t *shape) {
    json_t *configs = shortlist_for(project->spec, shape, &project->device);
    size_t count = json_array_size(configs);
    Election *election = allocate(1, sizeof *election);
    *election = (Election){json_incref(shape), configs, allocate(count, sizeof(Voter)), count,
                           .is_decided = !count};
    for (size_t i = 0; i < count; i++)
        election->voters[i].config = json_array_get(configs, i);
    spread_voters(election);
    return election;
}

static void release_builds(Election *election, Pool *pool, const Voter *kept) {
    for (size_t i = 0; i < election->count; i++) {
        Voter *voter = &election->voters[i];
        if (voter->build && voter != kept) {
            pool_release(pool, voter->build);
            voter->build = NULL;
        }
    }
}

void election_close(Election *election, Pool *pool) {
    release_builds(election, pool, NULL);
    json_decref(election->shape);
    json_decref(election->configs);
    free(election->voters);
    free(election);
}

static void request_builds(Election *election, const Project *project, Pool *pool) {
    for (size_t i = election->next; i < election->count && i < election->next + BUILDS_AHEAD; i++) {
        Voter *voter = &election->voters[i];
        Recipe recipe;
        Error ignored; // its ballot meets the same, and reports it
        if (!voter->build && recipe_make(&recipe, project, PROGRAM_KERNEL, voter->config,
                                         election->shape, 0, &ignored)) {
            voter->build = pool_request(pool, &recipe);
            recipe_free(&recipe);
        }
        if (voter->build && i < election->next + QUORUM) // no trial runs until they have voted
            pool_hurry(voter->build);
    }
}

Job election_call_ballot(Election *election, Project *project, Pool *pool) {
    request_builds(election, project, pool);
    project_set_reference(project, election->shape, election->voters[election->leader].config);
    election->has_ballot_out = true;
    return (Job){0, STAGE_SEARCH, json_incref(election->shape),
                 .configs = json_pack("[O]", election->voters[election->next].config)};
}

static size_t first_open(const Election *election, size_t from) {
    while (from < election->count && election->voters[from].state != VOTER_OPEN)
        from++;
    return from;
}

static size_t count_open(const Election *election) {
    size_t open = 0;
    for (size_t i = 0; i < election->count; i++)
        open += election->voters[i].state == VOTER_OPEN;
    return open;
}

// Of two equal groups, the one that was found first wins.
static void move_on(Election *election, Project *project, Pool *pool) {
    if (election->votes > election->best_votes) {
        election->best = election->leader;
        election->best_votes = election->votes;
    }
    election->next = election->votes ? first_open(election, election->next + 1) : election->count;
    if (election->next == election->count) {
        election->leader = election->next = first_open(election, 0);
        election->votes = 0;
    }
    size_t rival =
        count_open(election) + (election->best == election->leader ? 0 : election->votes);
    election->is_decided = election->best_votes >= rival ||
                           (election->votes >= QUORUM && !election->has_dissent) ||
                           (election->faults >= MOST_FAULTS && !election->best_votes);
    if (!election->is_decided)
        return;
    release_builds(election, pool, &election->voters[election->best]);
    project_set_reference(project, election->shape, election->voters[election->best].config);
}

static void disqualify(Election *election, size_t index, ErrorKind kind, const char *why) {
    election->voters[index].state = VOTER_OUT;
    AUTO_FREE char *config = settings_to_text(election->voters[index].config);
    if (!election->failure.kind)
        error_set(&election->failure, kind, "%s: %s", config, why);
}

void election_count(Election *election, const Trial *trial, double max_error, Project *project,
                    Pool *pool) {
    election->has_ballot_out = false;
    if (!trial)
        return;
    bool is_sound = status_is_sound(trial->status), is_own = election->next == election->leader;
    if (is_sound && (is_own || trial->error <= max_error)) {
        election->voters[election->next].state = VOTER_COUNTED;
        election->votes++;
    } else if (is_own || (!is_sound && trial->status != STATUS_WRONG)) {
        disqualify(election, election->next, ERROR_INPUT, trial->message ? trial->message : "");
    } else {
        election->has_dissent = true;
    }
    move_on(election, project, pool);
}

void election_note_fault(Election *election, const Error *fault, Project *project, Pool *pool) {
    election->has_ballot_out = false;
    election->faults++;
    disqualify(election, election->leader, fault->kind, fault->message);
    if (election->best == election->leader)
        election->best_votes = 0;
    election->votes = 0;
    move_on(election, project, pool);
}

bool election_check(const Election *election, Error *error) {
    if (election->best_votes)
        return true;
    AUTO_FREE char *shape = settings_to_text(election->shape);
    return election->failure.kind
               ? fail(error, election->failure.kind,
                      "the shortlist is the reference, but none of it works on the shape %s; with "
                      "%s",
                      shape, election->failure.message)
               : fail(error, ERROR_INPUT,
                      "the shortlist is the reference, but none of it is valid on the shape %s",
                      shape);
}
