#include "tuner/finalists.h"

#include <stdlib.h>

enum { FASTEST_FEW = 6 };

bool rows_are_same_program(const Row *a, const Row *b) {
    return a == b || json_equal(json_object_get(a->trial.details, "program"),
                                json_object_get(b->trial.details, "program"));
}

static void admit(RowList *finalists, const Row *row) {
    if (!row || !status_is_sound(row->trial.status))
        return;
    for (size_t i = 0; i < finalists->count; i++)
        if (rows_are_same_program(finalists->items[i], row))
            return;
    finalists->items[finalists->count++] = row;
}

RowList finalists_choose(const Target *target, const Spec *spec, double max_error) {
    RowList finalists = {allocate(target->row_count, sizeof(Row *)), 0};
    RowList ordered = ranking_order(target, false);
    for (size_t i = 0; i < ordered.count && finalists.count < FASTEST_FEW; i++)
        if (row_meets(ordered.items[i], max_error))
            admit(&finalists, ordered.items[i]);
    RowList frontier = ranking_frontier(target, INFINITY, false);
    for (size_t i = 0; i < frontier.count; i++)
        admit(&finalists, frontier.items[i]);
    admit(&finalists, target_default_row(target, spec));
    admit(&finalists, ranking_winner(target, max_error));
    free(ordered.items);
    free(frontier.items);
    return finalists;
}

bool finalists_are_stale(const Target *target, double max_error) {
    const Row *winner = ranking_winner(target, max_error);
    return target->searched_since_final || (winner && !winner->finalist);
}

bool finalists_have_challenger(const Target *target, double max_error) {
    const Row *winner = ranking_winner(target, max_error);
    for (size_t i = 0; winner && i < target->row_count; i++) {
        const Row *row = &target->rows[i];
        if (row->stage != STAGE_FINAL && row_meets(row, max_error) &&
            row->trial.ms < winner->trial.ms_low)
            return true;
    }
    return false;
}
