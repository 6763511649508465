#include "export/table/winner.h"

#include "core/campaign/ranking.h"
#include "core/formats/recording/recording.h"

bool row_is_exportable(const Target *target, const Row *row) {
    return row->stage != STAGE_SEARCH || device_is_recorded(&target->device);
}

Winner winner_find(const Target *target, const json_t *default_config, double max_error) {
    AUTO_FREE Row *copies = allocate(target->row_count, sizeof *copies); // shallow
    Target checked = *target;
    checked.rows = copies;
    checked.row_count = 0;
    for (size_t i = 0; i < target->row_count; i++)
        if (row_is_exportable(target, &target->rows[i]))
            copies[checked.row_count++] = target->rows[i];
    const Row *exported = ranking_winner(&checked, max_error);
    const Row *row =
        exported ? target_find_row(target, exported->config) : ranking_winner(target, max_error);
    return (Winner){row, target_find_row(target, default_config), row && !exported,
                    target->objective, ranking_incumbent(target, max_error)};
}

const Row *winner_in_campaign(const Campaign *campaign, const Target *target) {
    return winner_find(target, NULL, campaign_budget(campaign, target->shape)).row;
}

double winner_gain(const Winner *winner) {
    const Row *before = winner->incumbent ? winner->incumbent : winner->default_row;
    return winner->row && before ? trial_metric(&before->trial, winner->objective) /
                                       trial_metric(&winner->row->trial, winner->objective)
                                 : NAN;
}
