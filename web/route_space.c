// How time varies over one target's space: its points, its parameters' importance, and heat maps.
#include <stdlib.h>
#include <string.h>

#include "core/accuracy.h"
#include "web/analysis/importance.h"
#include "web/call_study.h"
#include "web/routes.h"

enum { USUAL_POINTS = 1500, MOST_POINTS = 10000, FEWEST_TO_JUDGE = 12, MOST_TO_JUDGE = 3000 };

static json_t *list_positions(const Survey *survey, Picks picks) {
    json_t *columns = json_array();
    for (size_t i = 0; i < survey->parameter_count; i++) {
        json_t *column = json_array();
        for (size_t j = 0; j < picks.count; j++)
            json_array_append_new(column,
                                  json_integer(survey_positions(survey, picks.items[j].row)[i]));
        json_array_append_new(columns, column);
    }
    return columns;
}

static json_t *list_error_inputs(const Subject *subject, Picks picks) {
    const Survey *survey = subject->survey;
    json_t *column = json_array();
    for (size_t i = 0; i < picks.count; i++) {
        json_auto_t *config =
            subject->spec->approximate.tree
                ? space_config(subject->spec, survey->notes[picks.items[i].row].point)
                : NULL;
        ErrorInputs inputs = error_inputs_of(subject->campaign->package, config,
                                             survey->target.shape, &survey->target.device);
        json_array_append_new(column, json_string(error_inputs_names[inputs]));
    }
    return column;
}

bool list_points(Call *call, Error *error) {
    Subject subject;
    Picks picks;
    int64_t limit = USUAL_POINTS;
    if (!read_count("limit", call_option(call, "limit"), 1, MOST_POINTS, &limit, error) ||
        !call_subject(call, &subject, error) || !call_picks(call, &subject, SOUND, &picks, error))
        return false;
    json_int_t total = (json_int_t)picks.count;
    picks_thin(&picks, subject.survey, (size_t)limit, true);
    json_t *ids = json_array(), *trials = json_array(), *times = json_array(),
           *errors = json_array();
    for (size_t i = 0; i < picks.count; i++) {
        const Row *row = &subject.survey->target.rows[picks.items[i].row];
        json_array_append_new(ids, json_integer(row->id));
        json_array_append_new(trials, json_integer((json_int_t)picks.items[i].row + 1));
        json_array_append_new(times, json_real(row->trial.ms));
        json_array_append_new(errors, json_real(row->trial.error));
    }
    json_t *points =
        json_pack("{sI so so so so so so}", "total", total, "id", ids, "trial", trials, "ms", times,
                  "error", errors, "error_inputs", list_error_inputs(&subject, picks), "values",
                  list_positions(subject.survey, picks));
    free(picks.items);
    return call_reply(call, 200, points);
}

static double estimate(const Survey *survey, Picks picks, double *shares) {
    size_t parameters = survey->parameter_count;
    AUTO_FREE uint32_t *positions = allocate(picks.count * parameters, sizeof *positions);
    AUTO_FREE double *responses = allocate(picks.count, sizeof *responses);
    for (size_t i = 0; i < picks.count; i++) {
        const Row *row = &survey->target.rows[picks.items[i].row];
        memcpy(&positions[i * parameters], survey_positions(survey, picks.items[i].row),
               parameters * sizeof *positions);
        responses[i] = log(isnan(row->search_ms) ? row->trial.ms : row->search_ms);
    }
    return importance_estimate(&(Observations){picks.count, parameters, positions, responses},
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
    Subject subject;
    Picks picks;
    if (!call_subject(call, &subject, error) || !call_picks(call, &subject, SOUND, &picks, error))
        return false;
    picks_thin(&picks, subject.survey, MOST_TO_JUDGE, false);
    double shares[MOST_PARAMETERS] = {0};
    bool are_few = picks.count < FEWEST_TO_JUDGE;
    double explained = are_few ? NAN : estimate(subject.survey, picks, shares);
    free(picks.items);
    json_t *why = are_few ? json_sprintf("it takes %d sound trials to tell", FEWEST_TO_JUDGE)
                  : explained > 0
                      ? NULL
                      : json_string("the parameters do not predict these trials' times");
    return call_reply(call, 200,
                      json_pack("{sI so so? so}", "trials", (json_int_t)picks.count, "explained",
                                json_number_or_null(explained), "why", why, "parameters",
                                why ? json_array() : list_shares(subject.spec, shares)));
}

// Of the picks from `*next` on that share a cell.
static json_t *take_cell(const Survey *survey, Picks picks, size_t *next, const size_t axes[2]) {
    const Pick *first = &picks.items[*next];
    const uint32_t *cell = survey_positions(survey, first->row);
    const Row *best = NULL;
    json_int_t trials = 0, failed = 0;
    for (; *next < picks.count; ++*next, trials++) {
        const uint32_t *own = survey_positions(survey, picks.items[*next].row);
        const Row *row = &survey->target.rows[picks.items[*next].row];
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
    Subject subject;
    Picks picks;
    size_t axes[2];
    if (!call_subject(call, &subject, error) || !read_axes(call, subject.spec, axes, error) ||
        !call_picks(call, &subject, ANY_STATUS, &picks, error))
        return false;
    for (Pick *pick = picks.items; pick < picks.items + picks.count; pick++) {
        pick->group = (int)survey_positions(subject.survey, pick->row)[axes[0]];
        pick->key = survey_positions(subject.survey, pick->row)[axes[1]];
    }
    picks_sort(picks);
    json_t *cells = json_array();
    for (size_t next = 0; next < picks.count;)
        json_array_append_new(cells, take_cell(subject.survey, picks, &next, axes));
    free(picks.items);
    const Parameter *parameters = subject.spec->parameters;
    return call_reply(call, 200,
                      json_pack("{so so so}", "x", parameter_to_json(&parameters[axes[0]]), "y",
                                parameter_to_json(&parameters[axes[1]]), "cells", cells));
}
