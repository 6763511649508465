#include "tuner/service/set_turns.h"

#include "tuner/sets/shares.h"

// A set's campaigns are submitted one by one. Those that have not come by then never will.
static const double SUBMITTING_SECONDS = 60;
// A first pass that starts too late still opens its shapes, and so reports them as not reached.
static const double LEAST_SECONDS = 1e-3;

// The first passes ran side by side, as far as there were workers for them.
static double seconds_left(const json_t *members, double seconds, size_t workers) {
    double sum = 0, longest = 0;
    for (size_t i = 0; i < json_array_size(members); i++) {
        double spent = json_number_at(json_array_get(members, i), "first_pass_spent");
        sum += spent;
        longest = fmax(longest, spent);
    }
    return seconds - fmax(longest, sum / fmax(1, (double)workers));
}

SetTurn set_first_turn(const json_t *members, double seconds, size_t workers) {
    return (SetTurn){1 / fmax(1, (double)json_array_size(members)),
                     .seconds = fmax(LEAST_SECONDS, seconds_left(members, seconds, workers))};
}

bool set_is_ready_to_search(const json_t *members, int64_t size) {
    bool may_lack_some = (int64_t)json_array_size(members) < size;
    for (size_t i = 0; i < json_array_size(members); i++) {
        const json_t *member = json_array_get(members, i);
        if (json_is_true(json_object_get(member, "is_in_first_pass")) ||
            (may_lack_some && json_number_at(member, "age") < SUBMITTING_SECONDS))
            return false;
    }
    return true;
}

// The largest share takes its time first, so it is the smallest that may get none.
static double seconds_for(double *shares, size_t count, size_t own, double left, double workers,
                          double shortest) {
    if (isinf(left))
        return left;
    double unclaimed = left * workers, waiting = 1;
    for (size_t turn = 0; turn < count && left >= shortest && unclaimed >= shortest; turn++) {
        size_t next = 0;
        for (size_t i = 0; i < count; i++)
            next = shares[i] > shares[next] ? i : next;
        double seconds = fmax(shortest, fmin(left, unclaimed * fmin(1, shares[next] / waiting)));
        if (next == own)
            return seconds;
        unclaimed -= seconds;
        waiting -= shares[next];
        shares[next] = -1;
    }
    return 0;
}

SetTurn set_search_turn(const json_t *members, const Campaign *campaign, double seconds,
                        size_t workers) {
    json_auto_t *costs = json_array();
    size_t own = 0, count = json_array_size(members);
    for (size_t i = 0; i < count; i++) {
        const json_t *member = json_array_get(members, i);
        json_t *of_shapes = json_object_get(member, "costs");
        json_array_append_new(costs,
                              json_is_array(of_shapes) ? json_incref(of_shapes) : json_array());
        own = json_integer_at(member, "id") == campaign->id ? i : own;
    }
    // It was deleted or submitted again just now, so its claim will fail.
    if (json_array_size(json_array_get(costs, own)) != json_array_size(campaign->shapes))
        return (SetTurn){0};
    AUTO_FREE double *shares = campaign_shares(costs);
    SetTurn turn = {shares[own], json_number_at(json_array_get(members, own), "first_pass_spent"),
                    .shares = shape_shares(costs, own)};
    turn.seconds =
        seconds_for(shares, count, own, seconds_left(members, seconds, workers),
                    fmax(1, (double)workers), shortest_search_seconds(campaign->package->spec));
    return turn;
}
