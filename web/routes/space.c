// How time varies over one target's space: its points, its parameters' importance, and heat maps.
#include <stdlib.h>
#include <string.h>

#include "core/plan/accuracy.h"
#include "web/analysis/importance.h"
#include "web/routes/call_campaign.h"
#include "web/routes/routes.h"

enum { USUAL_POINTS = 1500, MOST_POINTS = 10000, FEWEST_TO_JUDGE = 12, MOST_TO_JUDGE = 3000 };

static json_t *list_positions(const TargetCache *target_cache, RowMatches row_matches) {
    json_t *columns = json_array();
    for (size_t i = 0; i < target_cache->parameter_count; i++) {
        json_t *column = json_array();
        for (size_t j = 0; j < row_matches.count; j++)
            json_array_append_new(column, json_integer(target_cache_positions(
                                              target_cache, row_matches.items[j].row)[i]));
        json_array_append_new(columns, column);
    }
    return columns;
}

static json_t *list_error_inputs(const TargetRequest *request, RowMatches row_matches) {
    const TargetCache *target_cache = request->target_cache;
    json_t *column = json_array();
    for (size_t i = 0; i < row_matches.count; i++) {
        json_auto_t *config =
            request->spec->approximate.tree
                ? space_config(request->spec, target_cache->notes[row_matches.items[i].row].point)
                : NULL;
        ErrorInputs inputs =
            error_inputs_of(request->campaign->package, config, target_cache->target.shape,
                            &target_cache->target.device);
        json_array_append_new(column, json_string(error_inputs_names[inputs]));
    }
    return column;
}

static json_t *list_joules(const TargetCache *target_cache, RowMatches row_matches) {
    json_t *column = json_array();
    for (size_t i = 0; i < row_matches.count; i++)
        json_array_append_new(column, json_number_or_null(target_cache_joules(
                                          target_cache, row_matches.items[i].row)));
    return column;
}

bool list_points(Call *call, Error *error) {
    TargetRequest request;
    RowMatches row_matches;
    int64_t limit = USUAL_POINTS;
    if (!read_count("limit", call_option(call, "limit"), 1, MOST_POINTS, &limit, error) ||
        !call_target_request(call, &request, error) ||
        !call_row_matches(call, &request, SOUND, &row_matches, error))
        return false;
    json_int_t total = (json_int_t)row_matches.count;
    row_matches_thin(&row_matches, request.target_cache, (size_t)limit, true);
    json_t *ids = json_array(), *trials = json_array(), *times = json_array(),
           *errors = json_array();
    for (size_t i = 0; i < row_matches.count; i++) {
        const Row *row = &request.target_cache->target.rows[row_matches.items[i].row];
        json_array_append_new(ids, json_integer(row->id));
        json_array_append_new(trials, json_integer((json_int_t)row_matches.items[i].row + 1));
        json_array_append_new(times, json_real(row->trial.ms));
        json_array_append_new(errors, json_real(row->trial.error));
    }
    json_t *points =
        json_pack("{sI so so so so so so}", "total", total, "id", ids, "trial", trials, "ms", times,
                  "error", errors, "error_inputs", list_error_inputs(&request, row_matches),
                  "values", list_positions(request.target_cache, row_matches));
    if (request.campaign->objective == METRIC_ENERGY)
        json_object_set_new(points, "joules", list_joules(request.target_cache, row_matches));
    free(row_matches.items);
    return call_reply(call, 200, points);
}

static double estimate(const TargetCache *target_cache, RowMatches row_matches, double *shares) {
    size_t parameters = target_cache->parameter_count;
    AUTO_FREE uint32_t *positions = allocate(row_matches.count * parameters, sizeof *positions);
    AUTO_FREE double *responses = allocate(row_matches.count, sizeof *responses);
    for (size_t i = 0; i < row_matches.count; i++) {
        const Row *row = &target_cache->target.rows[row_matches.items[i].row];
        memcpy(&positions[i * parameters],
               target_cache_positions(target_cache, row_matches.items[i].row),
               parameters * sizeof *positions);
        responses[i] = log(isnan(row->search_ms) ? row->trial.ms : row->search_ms);
    }
    return importance_estimate(&(Observations){row_matches.count, parameters, positions, responses},
                               shares);
}

static json_t *list_shares(const Spec *spec, const double *shares) {
    json_t *list = json_array();
    for (size_t i = 0; i < spec->parameter_count; i++) {
        size_t place = 0;
        while (json_number_at(json_array_get(list, place), "share") >= shares[i])
            place++;
        json_array_insert_new(
            list, place,
            json_pack("{ss sf}", "name", spec->parameters[i].name, "share", shares[i]));
    }
    return list;
}

bool show_importance(Call *call, Error *error) {
    TargetRequest request;
    RowMatches row_matches;
    if (!call_target_request(call, &request, error) ||
        !call_row_matches(call, &request, SOUND, &row_matches, error))
        return false;
    row_matches_thin(&row_matches, request.target_cache, MOST_TO_JUDGE, false);
    double shares[MOST_PARAMETERS] = {0};
    bool are_few = row_matches.count < FEWEST_TO_JUDGE;
    double explained = are_few ? NAN : estimate(request.target_cache, row_matches, shares);
    free(row_matches.items);
    json_t *why = are_few ? json_sprintf("it takes %d sound trials to tell", FEWEST_TO_JUDGE)
                  : explained > 0
                      ? NULL
                      : json_string("the parameters do not predict these trials' times");
    return call_reply(call, 200,
                      json_pack("{sI so so? so}", "trials", (json_int_t)row_matches.count,
                                "explained", json_number_or_null(explained), "why", why,
                                "parameters",
                                why ? json_array() : list_shares(request.spec, shares)));
}

// Of the matching rows from `*next` on that share a cell.
static json_t *take_cell(const TargetCache *target_cache, RowMatches row_matches, size_t *next,
                         const size_t axes[2]) {
    const RowMatch *first = &row_matches.items[*next];
    const uint32_t *cell = target_cache_positions(target_cache, first->row);
    const Row *best = NULL;
    json_int_t trials = 0, failed = 0;
    for (; *next < row_matches.count; ++*next, trials++) {
        const uint32_t *own = target_cache_positions(target_cache, row_matches.items[*next].row);
        const Row *row = &target_cache->target.rows[row_matches.items[*next].row];
        if (own[axes[0]] != cell[axes[0]] || own[axes[1]] != cell[axes[1]])
            break;
        failed += !status_is_sound(row->trial.status);
        if (row->trial.status == STATUS_OK && (!best || row->trial.ms < best->trial.ms))
            best = row;
    }
    return json_pack("{si si sI sI so? so?}", "x", cell[axes[0]], "y", cell[axes[1]], "trials",
                     trials, "failed", failed, "ms", best ? json_real(best->trial.ms) : NULL, "id",
                     best ? json_integer(best->id) : NULL);
}

static bool read_axes(const Call *call, const Spec *spec, size_t axes[2], Error *error) {
    const char *x = call_option(call, "x"), *y = call_option(call, "y");
    if (!x || !y)
        return fail(error, ERROR_INPUT, "x and y must each name a parameter");
    return find_parameter(spec, "x", x, &axes[0], error) &&
           find_parameter(spec, "y", y, &axes[1], error);
}

bool show_heatmap(Call *call, Error *error) {
    TargetRequest request;
    RowMatches row_matches;
    size_t axes[2];
    if (!call_target_request(call, &request, error) ||
        !read_axes(call, request.spec, axes, error) ||
        !call_row_matches(call, &request, ANY_STATUS, &row_matches, error))
        return false;
    for (RowMatch *row_match = row_matches.items; row_match < row_matches.items + row_matches.count;
         row_match++) {
        row_match->group =
            (int)target_cache_positions(request.target_cache, row_match->row)[axes[0]];
        row_match->key = target_cache_positions(request.target_cache, row_match->row)[axes[1]];
    }
    row_matches_sort(row_matches);
    json_t *cells = json_array();
    for (size_t next = 0; next < row_matches.count;)
        json_array_append_new(cells, take_cell(request.target_cache, row_matches, &next, axes));
    free(row_matches.items);
    const Parameter *parameters = request.spec->parameters;
    return call_reply(call, 200,
                      json_pack("{so so so}", "x", parameter_to_json(&parameters[axes[0]]), "y",
                                parameter_to_json(&parameters[axes[1]]), "cells", cells));
}
