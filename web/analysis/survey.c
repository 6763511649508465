#include "web/analysis/survey.h"

#include <stdlib.h>

#include "export/ranking.h"
#include "web/analysis/briefs.h"
#include "web/analysis/config_reader.h"

typedef struct {
    Reading reading; // without its texts
    Point point;
    int cause;
} Arrival;

typedef struct {
    Survey *survey;
    ConfigReader reader;
    Arrival *arrivals;
    size_t count;
} Intake;

static int number_cause(Survey *survey, Status status, const char *message) {
    Trial failure = {status, .message = (char *)message};
    AUTO_FREE char *cause = trial_cause(&failure);
    if (!json_object_get(survey->causes, cause)) {
        AUTO_FREE char *headline = trial_headline(&failure);
        json_object_set_new_nocheck(survey->causes, cause,
                                    json_integer((json_int_t)json_array_size(survey->headlines)));
        json_array_append_new(survey->headlines, json_printable(headline));
    }
    return (int)json_integer_at(survey->causes, cause);
}

static void take_reading(void *context, const Reading *reading) {
    Intake *intake = context;
    *APPEND(intake->arrivals, intake->count) =
        (Arrival){*reading, config_reader_point(&intake->reader, reading->config),
                  reading->message ? number_cause(intake->survey, reading->status, reading->message)
                                   : NO_CAUSE};
}

static size_t *place_of(const Survey *survey, Point point) {
    for (size_t slot = random_mix(point);; slot++) {
        size_t *place = &survey->places[slot & (survey->place_count - 1)];
        if (!*place || survey->notes[*place - 1].point == point)
            return place;
    }
}

// The table stays at most half full, and the arrays have room for as many rows.
static void make_room(Survey *survey, size_t rows) {
    if (2 * rows < survey->place_count)
        return;
    for (survey->place_count = 2; 2 * rows >= survey->place_count;)
        survey->place_count *= 2;
    size_t room = survey->place_count / 2;
    survey->target.rows = reallocate(survey->target.rows, room, sizeof(Row));
    survey->notes = reallocate(survey->notes, room, sizeof(Note));
    survey->positions =
        reallocate(survey->positions, room * survey->parameter_count, sizeof(uint32_t));
    free(survey->places);
    survey->places = allocate(survey->place_count, sizeof(size_t));
    for (size_t i = 0; i < survey->target.row_count; i++)
        *place_of(survey, survey->notes[i].point) = i + 1;
}

static void add_row(Survey *survey, const Spec *spec, const Arrival *first) {
    size_t place = survey->target.row_count++, digits[MOST_PARAMETERS];
    survey->target.rows[place] = (Row){first->reading.id, .search_ms = first->reading.ms,
                                       .trial = {.ms = NAN, .error = NAN}};
    survey->notes[place] = (Note){first->point, .seconds = first->reading.seconds};
    space_split(spec, first->point, digits);
    for (size_t i = 0; i < spec->parameter_count; i++)
        survey->positions[place * spec->parameter_count + i] = (uint32_t)digits[i];
}

static void absorb(Survey *survey, const Spec *spec, const Arrival *arrival) {
    const Reading *reading = &arrival->reading;
    size_t *place = place_of(survey, arrival->point);
    if (!*place) {
        add_row(survey, spec, arrival);
        *place = survey->target.row_count;
    }
    Row *row = &survey->target.rows[*place - 1];
    Note *note = &survey->notes[*place - 1];
    row->stage = reading->stage;
    row->trial.status = reading->status;
    row->trial.error = fmax(row->trial.error, reading->error);
    note->cause = arrival->cause;
    if (!isnan(reading->ms)) {
        row->trial.ms = reading->ms;
        note->final_round = reading->round;
    }
    if (reading->status == STATUS_OK && isnan(row->trial.ms)) { // as in trial_from_json
        row->trial.status = STATUS_LAUNCH_ERROR;
        note->cause = number_cause(survey, STATUS_LAUNCH_ERROR, "it was checked, but not timed");
    }
    if (reading->status == STATUS_OK && reading->round > survey->last_round)
        survey->last_round = reading->round;
    survey->last_read = reading->id;
}

// Errors fall along a frontier, so of its rows that are faster, the last has the least.
static bool is_beaten(const Trial *trial, RowList frontier) {
    size_t faster = 0;
    while (faster < frontier.count && frontier.items[faster]->trial.ms < trial->ms)
        faster++;
    return faster && frontier.items[faster - 1]->trial.error <= trial->error;
}

// Any row with less error than all faster ones, however little less, wins under some budget.
// Sorting all rows would take longer than reading the new ones, so the frontier of some of them
// rules out most of the others first.
static void mark_frontier(Target *target) {
    enum { FEW = 2000 };
    Target some = {.rows = target->rows,
                   .row_count = target->row_count < FEW ? target->row_count : FEW};
    RowList rough = ranking_frontier(&some, INFINITY, false);
    Target rest = {0};
    for (size_t i = 0; i < target->row_count; i++)
        if (status_is_sound(target->rows[i].trial.status) &&
            !is_beaten(&target->rows[i].trial, rough))
            *APPEND(rest.rows, rest.row_count) =
                (Row){(int64_t)i, .trial = {STATUS_OK, .ms = target->rows[i].trial.ms,
                                            .error = target->rows[i].trial.error}};
    RowList fastest = ranking_order(&rest, false);
    double least = INFINITY;
    for (size_t i = 0; i < fastest.count; i++) {
        target->rows[fastest.items[i]->id].frontier = fastest.items[i]->trial.error < least;
        least = fmin(least, fastest.items[i]->trial.error);
    }
    free(fastest.items);
    free(rough.items);
    target_free(&rest);
}

static void find_leaders(Survey *survey, const Spec *spec) {
    Target *target = &survey->target;
    json_auto_t *standard = target_default_config(target, spec);
    survey->default_point = standard ? space_point(spec, standard) : NO_POINT;
    mark_frontier(target);
    survey->leader_count = 0;
    for (size_t i = 0; i < target->row_count; i++) {
        Row *row = &target->rows[i];
        row->finalist = status_is_sound(row->trial.status) && survey->last_round &&
                        survey->notes[i].final_round == survey->last_round;
        if (row->frontier || row->stage != STAGE_SEARCH || row->finalist ||
            survey->notes[i].point == survey->default_point)
            *APPEND(survey->leaders, survey->leader_count) = i;
        row->frontier = false;
    }
}

static int by_id(const void *first, const void *second) {
    int64_t a = ((const Arrival *)first)->reading.id, b = ((const Arrival *)second)->reading.id;
    return (a > b) - (a < b);
}

static bool read_new(Survey *survey, Database *database, const Spec *spec, ReadingRange range,
                     Error *error) {
    Intake intake = {survey, .reader = config_reader_make(spec)};
    bool good = readings_stream(database, range, take_reading, &intake, error);
    if (intake.count)
        qsort(intake.arrivals, intake.count, sizeof(Arrival), by_id);
    make_room(survey, survey->target.row_count + intake.count);
    for (size_t i = 0; good && i < intake.count; i++) {
        const Arrival *arrival = &intake.arrivals[i];
        good = arrival->point != NO_POINT ||
               fail(error, ERROR_FAILED, "measurement %lld is of no configuration of the spec",
                    (long long)arrival->reading.id);
        if (good)
            absorb(survey, spec, arrival);
    }
    free(intake.arrivals);
    config_reader_free(&intake.reader);
    if (good)
        find_leaders(survey, spec);
    return good;
}

bool survey_refresh(Survey *survey, Database *database, const Campaign *campaign, int64_t target,
                    Error *error) {
    const Spec *spec = campaign->package->spec;
    json_auto_t *stored = readings_describe_target(database, campaign, target, error);
    int64_t last = json_integer_at(stored, "last_measurement"),
            set_aside = json_integer_at(stored, "set_aside");
    bool is_kept = stored && survey->target.id == target && survey->set_aside == set_aside;
    if (is_kept && last <= survey->last_read)
        return true;
    if (!is_kept) {
        survey_free(survey);
        *survey =
            (Survey){target_from_json(stored), .parameter_count = spec->parameter_count,
                     .headlines = json_array(), .causes = json_object(), .set_aside = set_aside};
    }
    ReadingRange range = {target, survey->last_read, last, json_integer_at(stored, "trials")};
    if (!stored || !read_new(survey, database, spec, range, error)) {
        survey_free(survey);
        return false;
    }
    survey->last_read = last > survey->last_read ? last : survey->last_read; // if it was set aside
    return true;
}

void survey_apply_budget(Survey *survey, double max_error) {
    for (size_t i = 0; i < survey->target.row_count; i++)
        row_apply_budget(&survey->target.rows[i], max_error);
}

void survey_free(Survey *survey) {
    target_free(&survey->target);
    free(survey->notes);
    free(survey->positions);
    json_decref(survey->headlines);
    free(survey->leaders);
    json_decref(survey->causes);
    free(survey->places);
    *survey = (Survey){0};
}
