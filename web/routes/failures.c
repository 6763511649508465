// One target's failures, by their cause.
#include <stdlib.h>

#include "web/routes/call_campaign.h"
#include "web/routes/routes.h"

enum { MOST_CAUSES = 100 };

typedef struct {
    int cause;
    size_t count, example;
    uint64_t varied; // a bit for each parameter
} Tally;

static void count_in(Tally *tally, const TargetCache *target_cache, size_t row) {
    if (tally->count++ == 0)
        *tally = (Tally){target_cache->notes[row].cause, 1, row, 0};
    const uint32_t *own = target_cache_positions(target_cache, row),
                   *example = target_cache_positions(target_cache, tally->example);
    for (size_t i = 0; i < target_cache->parameter_count; i++)
        tally->varied |= (uint64_t)(own[i] != example[i]) << i;
}

static int by_count(const void *first, const void *second) {
    const Tally *a = first, *b = second;
    return a->count != b->count ? (a->count < b->count ? 1 : -1) : a->cause - b->cause;
}

// A value that every trial has says nothing about a cause.
static json_t *describe(const TargetRequest *request, const Tally *tally, const Tally *all) {
    const TargetCache *target_cache = request->target_cache;
    const Row *example = &target_cache->target.rows[tally->example];
    json_t *common = json_object();
    for (size_t i = 0; i < target_cache->parameter_count; i++) {
        const Parameter *parameter = &request->spec->parameters[i];
        if ((all->varied & ~tally->varied) >> i & 1)
            json_object_set_new(
                common, parameter->name,
                value_to_json(
                    parameter->values[target_cache_positions(target_cache, tally->example)[i]]));
    }
    return json_pack(
        "{si ss sO sI sI so}", "cause", tally->cause, "status", status_names[example->trial.status],
        "headline", json_array_get(target_cache->headlines, (size_t)tally->cause), "count",
        (json_int_t)tally->count, "example", (json_int_t)example->id, "common", common);
}

bool list_failures(Call *call, Error *error) {
    TargetRequest request;
    if (!call_target_request(call, &request, error))
        return false;
    const TargetCache *target_cache = request.target_cache;
    size_t cause_count = json_array_size(target_cache->headlines), failed = 0, shown = 0;
    AUTO_FREE Tally *tallies = allocate(cause_count, sizeof *tallies);
    Tally all = {0};
    for (size_t i = 0; i < target_cache->target.row_count; i++) {
        count_in(&all, target_cache, i);
        if (target_cache->notes[i].cause != NO_CAUSE) {
            count_in(&tallies[target_cache->notes[i].cause], target_cache, i);
            failed++;
        }
    }
    qsort(tallies, cause_count, sizeof *tallies, by_count);
    json_t *causes = json_array();
    for (size_t i = 0; i < cause_count && i < MOST_CAUSES && tallies[i].count; i++) {
        json_array_append_new(causes, describe(&request, &tallies[i], &all));
        shown += tallies[i].count;
    }
    return call_reply(call, 200,
                      json_pack("{sI sI so sI}", "trials", (json_int_t)all.count, "failed",
                                (json_int_t)failed, "causes", causes, "other",
                                (json_int_t)(failed - shown)));
}
