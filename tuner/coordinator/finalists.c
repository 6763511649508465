#include "tuner/coordinator/finalists.h"

#include <math.h>
#include <stdlib.h>

#include "core/space/space.h"

enum { FASTEST_FEW = 6 };

static void admit(RowList *finalists, const Row *row) {
    if (!row || !status_is_sound(row->trial.status))
        return;
    for (size_t i = 0; i < finalists->count; i++)
        if (rows_are_same_program(finalists->items[i], row))
            return;
    finalists->items[finalists->count++] = row;
}

static void admit_best(RowList *finalists, const Target *target, const Spec *spec, double max_error,
                       size_t most) {
    RowList ordered = ranking_order(target, false);
    for (size_t i = 0;
         i < ordered.count && finalists->count < FASTEST_FEW && finalists->count < most; i++)
        if (row_meets(ordered.items[i], max_error))
            admit(finalists, ordered.items[i]);
    RowList frontier = ranking_frontier(target, INFINITY, false);
    for (size_t i = 0; i < frontier.count && finalists->count < most; i++)
        admit(finalists, frontier.items[i]);
    admit(finalists, target_default_row(target, spec));
    admit(finalists, ranking_winner(target, max_error));
    free(ordered.items);
    free(frontier.items);
}

RowList finalists_choose(const Target *target, const Spec *spec, double max_error,
                         size_t from_search, const json_t *required) {
    RowList finalists = {allocate(target->row_count, sizeof(Row *)), 0};
    if (from_search)
        admit_best(&finalists, target, spec, max_error, from_search);
    for (size_t i = 0; required && i < target->row_count; i++)
        if (target->rows[i].finalist || json_array_find(required, target->rows[i].config) >= 0)
            admit(&finalists, &target->rows[i]);
    return finalists;
}

json_t *finalists_lacking(const Target *target, const Spec *spec, const json_t *required) {
    Space space = space_make(spec, target->shape, &target->device);
    json_t *lacking = json_array(), *config;
    size_t index;
    json_array_foreach (required, index, config) {
        const Row *row = target_find_row(target, config);
        const Formula *broken;
        Error ignored;
        if (row ? status_is_sound(row->trial.status) && !row->finalist
                : space_test(&space, space_point(spec, config), &broken, &ignored) && !broken)
            json_array_append(lacking, config);
    }
    return lacking;
}

bool finalists_are_stale(const Target *target, double max_error) {
    const Row *winner = ranking_winner(target, max_error);
    return target->searched_since_final || (winner && !winner->finalist);
}

bool finalists_have_challenger(const Target *target, double max_error) {
    const Row *winner = ranking_winner(target, max_error);
    if (!winner)
        return false;
    // Under a power cap, the search's brief times would all beat a sustained one.
    bool sustained = winner->trial.ranked_by == RANKED_BY_SUSTAINED;
    double low = winner->trial.metrics[target->objective].low;
    double to_beat =
        sustained && target->objective == METRIC_TIME ? fmin(winner->search_ms, low) : low;
    for (size_t i = 0; i < target->row_count; i++) {
        const Row *row = &target->rows[i];
        if (row->stage != STAGE_FINAL && row_meets(row, max_error) &&
            row_cost(target, row) < to_beat)
            return true;
    }
    return false;
}
