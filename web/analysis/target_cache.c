#include "web/analysis/target_cache.h"

#include <stdlib.h>

#include "core/campaign/ranking.h"
#include "web/analysis/config_reader.h"
#include "web/analysis/row_summary.h"

typedef struct {
    Reading reading; // without its texts
    Point point;
    int cause;
} Arrival;

typedef struct {
    TargetCache *target_cache;
    ConfigReader reader;
    Arrival *arrivals;
    size_t count;
} Intake;

static int number_cause(TargetCache *target_cache, Status status, const char *message) {
    Trial failure = {status, .message = (char *)message};
    AUTO_FREE char *cause = trial_cause(&failure);
    if (!json_object_get(target_cache->causes, cause)) {
        AUTO_FREE char *headline = trial_headline(&failure);
        json_object_set_new_nocheck(
            target_cache->causes, cause,
            json_integer((json_int_t)json_array_size(target_cache->headlines)));
        json_array_append_new(target_cache->headlines, json_printable(headline));
    }
    return (int)json_integer_at(target_cache->causes, cause);
}

static void take_reading(void *context, const Reading *reading) {
    Intake *intake = context;
    *APPEND(intake->arrivals, intake->count) = (Arrival){
        *reading, config_reader_point(&intake->reader, reading->config),
        reading->message ? number_cause(intake->target_cache, reading->status, reading->message)
                         : NO_CAUSE};
}

static size_t *place_of(const TargetCache *target_cache, Point point) {
    for (size_t slot = random_mix(point);; slot++) {
        size_t *place = &target_cache->places[slot & (target_cache->place_count - 1)];
        if (!*place || target_cache->notes[*place - 1].point == point)
            return place;
    }
}

// The hash table stays at most half full, and the arrays have room for as many rows.
static void make_room(TargetCache *target_cache, size_t rows) {
    if (2 * rows < target_cache->place_count)
        return;
    for (target_cache->place_count = 2; 2 * rows >= target_cache->place_count;)
        target_cache->place_count *= 2;
    size_t room = target_cache->place_count / 2;
    target_cache->target.rows = reallocate(target_cache->target.rows, room, sizeof(Row));
    target_cache->notes = reallocate(target_cache->notes, room, sizeof(Note));
    target_cache->positions =
        reallocate(target_cache->positions, room * target_cache->parameter_count, sizeof(uint32_t));
    free(target_cache->places);
    target_cache->places = allocate(target_cache->place_count, sizeof(size_t));
    for (size_t i = 0; i < target_cache->target.row_count; i++)
        *place_of(target_cache, target_cache->notes[i].point) = i + 1;
}

static void add_row(TargetCache *target_cache, const Spec *spec, const Arrival *first) {
    size_t place = target_cache->target.row_count++, digits[MOST_PARAMETERS];
    const Reading *reading = &first->reading;
    target_cache->target.rows[place] =
        (Row){reading->id, .stage = reading->stage, .search_ms = reading->ms,
              .trial = {reading->status, .ms = reading->ms, .error = reading->error}};
    target_cache->notes[place] =
        (Note){first->point, .seconds = reading->seconds, .cause = first->cause};
    space_split(spec, first->point, digits);
    for (size_t i = 0; i < spec->parameter_count; i++)
        target_cache->positions[place * spec->parameter_count + i] = (uint32_t)digits[i];
}

// Returns whether the measurement's row must be read from the view.
static bool add_measurement(TargetCache *target_cache, const Spec *spec, const Arrival *arrival) {
    size_t *place = place_of(target_cache, arrival->point);
    bool is_repeat = *place || arrival->reading.stage != STAGE_SEARCH;
    if (!*place) {
        add_row(target_cache, spec, arrival);
        *place = target_cache->target.row_count;
    }
    target_cache->notes[*place - 1].was_measured_again = is_repeat;
    target_cache->last_read = arrival->reading.id;
    return is_repeat;
}

// All of them are read again, since a new final round changes who is a finalist.
static bool read_combined_rows(TargetCache *target_cache, Database *database, Error *error) {
    Target *target = &target_cache->target;
    json_t *ids = json_array();
    for (size_t i = 0; i < target->row_count; i++)
        if (target_cache->notes[i].was_measured_again)
            json_array_append_new(ids, json_integer(target->rows[i].id));
    Target combined = {0};
    bool good = row_summaries_load(database, ids, INFINITY, &combined, error);
    for (size_t i = 0, next = 0; i < target->row_count && next < combined.row_count; i++) {
        Row *row = &target->rows[i];
        if (row->id != combined.rows[next].id)
            continue;
        const Row *stored = &combined.rows[next++];
        const Trial *trial = &stored->trial;
        row->stage = stored->stage;
        row->finalist = stored->finalist;
        row->trial = (Trial){trial->status, .ms = trial->ms, .error = trial->error};
        target_cache->notes[i].cause =
            status_is_sound(trial->status)
                ? NO_CAUSE
                : number_cause(target_cache, trial->status, trial->message);
    }
    target_free(&combined);
    return good;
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

static void find_leaders(TargetCache *target_cache, const Spec *spec) {
    Target *target = &target_cache->target;
    json_auto_t *default_config = target_default_config(target, spec);
    target_cache->default_point = default_config ? space_point(spec, default_config) : NO_POINT;
    mark_frontier(target);
    target_cache->leader_count = 0;
    for (size_t i = 0; i < target->row_count; i++) {
        Row *row = &target->rows[i];
        if (row->frontier || row->stage != STAGE_SEARCH || row->finalist ||
            target_cache->notes[i].point == target_cache->default_point)
            *APPEND(target_cache->leaders, target_cache->leader_count) = i;
        row->frontier = false;
    }
}

static int by_id(const void *first, const void *second) {
    int64_t a = ((const Arrival *)first)->reading.id, b = ((const Arrival *)second)->reading.id;
    return (a > b) - (a < b);
}

static bool read_new(TargetCache *target_cache, Database *database, const Spec *spec,
                     ReadingRange range, Error *error) {
    Intake intake = {target_cache, .reader = config_reader_make(spec)};
    bool good = readings_stream(database, range, take_reading, &intake, error);
    if (intake.count)
        qsort(intake.arrivals, intake.count, sizeof(Arrival), by_id);
    make_room(target_cache, target_cache->target.row_count + intake.count);
    bool any_repeat = false;
    for (size_t i = 0; good && i < intake.count; i++) {
        const Arrival *arrival = &intake.arrivals[i];
        good = arrival->point != NO_POINT ||
               fail(error, ERROR_FAILED, "measurement %lld is of no configuration of the spec",
                    (long long)arrival->reading.id);
        if (good)
            any_repeat |= add_measurement(target_cache, spec, arrival);
    }
    free(intake.arrivals);
    config_reader_free(&intake.reader);
    good = good && (!any_repeat || read_combined_rows(target_cache, database, error));
    if (good)
        find_leaders(target_cache, spec);
    return good;
}

bool target_cache_refresh(TargetCache *target_cache, Database *database, const Campaign *campaign,
                          int64_t target, Error *error) {
    const Spec *spec = campaign->package->spec;
    json_auto_t *stored = readings_describe_target(database, campaign, target, error);
    int64_t last = json_integer_at(stored, "last_measurement"),
            set_aside = json_integer_at(stored, "set_aside");
    bool is_kept =
        stored && target_cache->target.id == target && target_cache->set_aside == set_aside;
    if (is_kept && last <= target_cache->last_read)
        return true;
    if (!is_kept) {
        target_cache_free(target_cache);
        *target_cache = (TargetCache){
            target_from_json(stored), .parameter_count = spec->parameter_count,
            .headlines = json_array(), .causes = json_object(), .set_aside = set_aside};
    }
    ReadingRange range = {target, target_cache->last_read, last, json_integer_at(stored, "trials")};
    if (!stored || !read_new(target_cache, database, spec, range, error)) {
        target_cache_free(target_cache);
        return false;
    }
    target_cache->last_read =
        last > target_cache->last_read ? last : target_cache->last_read; // if it was set aside
    return true;
}

void target_cache_apply_budget(TargetCache *target_cache, double max_error) {
    for (size_t i = 0; i < target_cache->target.row_count; i++)
        row_apply_budget(&target_cache->target.rows[i], max_error);
}

void target_cache_free(TargetCache *target_cache) {
    target_free(&target_cache->target);
    free(target_cache->notes);
    free(target_cache->positions);
    json_decref(target_cache->headlines);
    free(target_cache->leaders);
    json_decref(target_cache->causes);
    free(target_cache->places);
    *target_cache = (TargetCache){0};
}
