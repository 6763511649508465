#include "web/analysis/target_cache.h"

#include <stdlib.h>

#include "core/campaign/ranking.h"
#include "web/analysis/config_reader.h"
#include "web/analysis/row_summary.h"

typedef struct {
    Reading reading; // without its texts
    Point point;
    int cause;
} NewMeasurement;

typedef struct {
    TargetCache *cache;
    ConfigReader reader;
    NewMeasurement *measurements;
    size_t count;
} Batch;

static int number_cause(TargetCache *cache, Status status, const char *message) {
    Trial failure = {status, .message = (char *)message};
    AUTO_FREE char *cause = trial_cause(&failure);
    if (!json_object_get(cache->causes, cause)) {
        AUTO_FREE char *headline = trial_headline(&failure);
        json_object_set_new_nocheck(cache->causes, cause,
                                    json_integer((json_int_t)json_array_size(cache->headlines)));
        json_array_append_new(cache->headlines, json_printable(headline));
    }
    return (int)json_integer_at(cache->causes, cause);
}

static void take_reading(void *context, const Reading *reading) {
    Batch *batch = context;
    *APPEND(batch->measurements, batch->count) = (NewMeasurement){
        *reading, config_reader_point(&batch->reader, reading->config),
        reading->message ? number_cause(batch->cache, reading->status, reading->message)
                         : NO_CAUSE};
}

static size_t *place_of(const TargetCache *cache, Point point) {
    for (size_t slot = random_mix(point);; slot++) {
        size_t *place = &cache->places[slot & (cache->place_count - 1)];
        if (!*place || cache->notes[*place - 1].point == point)
            return place;
    }
}

// Keeps `places` at most half full, and gives the arrays room for as many rows.
static void make_room(TargetCache *cache, size_t rows) {
    if (2 * rows < cache->place_count)
        return;
    for (cache->place_count = 2; 2 * rows >= cache->place_count;)
        cache->place_count *= 2;
    size_t room = cache->place_count / 2;
    cache->target.rows = reallocate(cache->target.rows, room, sizeof(Row));
    cache->notes = reallocate(cache->notes, room, sizeof(Note));
    cache->positions =
        reallocate(cache->positions, room * cache->parameter_count, sizeof(uint32_t));
    free(cache->places);
    cache->places = allocate(cache->place_count, sizeof(size_t));
    for (size_t i = 0; i < cache->target.row_count; i++)
        *place_of(cache, cache->notes[i].point) = i + 1;
}

static void add_row(TargetCache *cache, const Spec *spec, const NewMeasurement *first) {
    size_t place = cache->target.row_count++, digits[MOST_PARAMETERS];
    const Reading *reading = &first->reading;
    cache->target.rows[place] =
        (Row){reading->id, .stage = reading->stage, .search_ms = reading->ms,
              .trial = {reading->status, .ms = reading->ms, .error = reading->error}};
    cache->target.rows[place].trial.metrics[METRIC_ENERGY].value = reading->joules;
    cache->notes[place] = (Note){first->point, .seconds = reading->seconds, .cause = first->cause};
    space_split(spec, first->point, digits);
    for (size_t i = 0; i < spec->parameter_count; i++)
        cache->positions[place * spec->parameter_count + i] = (uint32_t)digits[i];
}

// Returns whether the measurement's row must be read from the view.
static bool add_measurement(TargetCache *cache, const Spec *spec,
                            const NewMeasurement *measurement) {
    size_t *place = place_of(cache, measurement->point);
    bool is_repeat = *place || measurement->reading.stage != STAGE_SEARCH;
    if (!*place) {
        add_row(cache, spec, measurement);
        *place = cache->target.row_count;
    }
    cache->notes[*place - 1].was_measured_again = is_repeat;
    cache->last_read = measurement->reading.id;
    return is_repeat;
}

// All of them are read again, since a new final round changes who is a finalist.
static bool read_combined_rows(TargetCache *cache, Database *database, Error *error) {
    Target *target = &cache->target;
    json_t *ids = json_array();
    for (size_t i = 0; i < target->row_count; i++)
        if (cache->notes[i].was_measured_again)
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
        row->trial.metrics[METRIC_ENERGY] = trial->metrics[METRIC_ENERGY];
        cache->notes[i].cause = status_is_sound(trial->status)
                                    ? NO_CAUSE
                                    : number_cause(cache, trial->status, trial->message);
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

static void find_leaders(TargetCache *cache, const Spec *spec) {
    Target *target = &cache->target;
    json_auto_t *default_config = target_default_config(target, spec);
    cache->default_point = default_config ? space_point(spec, default_config) : NO_POINT;
    mark_frontier(target);
    cache->leader_count = 0;
    for (size_t i = 0; i < target->row_count; i++) {
        Row *row = &target->rows[i];
        if (row->frontier || row->stage != STAGE_SEARCH || row->finalist ||
            trial_metric(&row->trial, METRIC_ENERGY) > 0 ||
            cache->notes[i].point == cache->default_point)
            *APPEND(cache->leaders, cache->leader_count) = i;
        row->frontier = false;
    }
}

static int by_id(const void *first, const void *second) {
    int64_t a = ((const NewMeasurement *)first)->reading.id,
            b = ((const NewMeasurement *)second)->reading.id;
    return (a > b) - (a < b);
}

static bool read_new(TargetCache *cache, Database *database, const Spec *spec, ReadingRange range,
                     Error *error) {
    Batch batch = {cache, .reader = config_reader_make(spec)};
    bool good = readings_stream(database, range, take_reading, &batch, error);
    if (batch.count)
        qsort(batch.measurements, batch.count, sizeof(NewMeasurement), by_id);
    make_room(cache, cache->target.row_count + batch.count);
    bool any_repeat = false;
    for (size_t i = 0; good && i < batch.count; i++) {
        const NewMeasurement *measurement = &batch.measurements[i];
        good = measurement->point != NO_POINT ||
               fail(error, ERROR_FAILED, "measurement %lld is of no configuration of the spec",
                    (long long)measurement->reading.id);
        if (good)
            any_repeat |= add_measurement(cache, spec, measurement);
    }
    free(batch.measurements);
    config_reader_free(&batch.reader);
    good = good && (!any_repeat || read_combined_rows(cache, database, error));
    if (good)
        find_leaders(cache, spec);
    return good;
}

bool target_cache_refresh(TargetCache *cache, Database *database, const Campaign *campaign,
                          int64_t target, Error *error) {
    const Spec *spec = campaign->package->spec;
    json_auto_t *stored = readings_describe_target(database, campaign, target, error);
    int64_t last = json_integer_at(stored, "last_measurement"),
            set_aside = json_integer_at(stored, "set_aside");
    bool is_kept = stored && cache->target.id == target && cache->set_aside == set_aside;
    if (is_kept && last <= cache->last_read)
        return true;
    if (!is_kept) {
        target_cache_free(cache);
        *cache = (TargetCache){target_from_json(stored), .parameter_count = spec->parameter_count,
                               .headlines = json_array(), .causes = json_object(),
                               .set_aside = set_aside};
        target_take_objective(&cache->target, campaign);
    }
    ReadingRange range = {target, cache->last_read, last, json_integer_at(stored, "trials"),
                          campaign->objective == METRIC_ENERGY};
    if (!stored || !read_new(cache, database, spec, range, error)) {
        target_cache_free(cache);
        return false;
    }
    cache->last_read = last > cache->last_read ? last : cache->last_read; // if it was set aside
    return true;
}

void target_cache_apply_budget(TargetCache *cache, double max_error) {
    for (size_t i = 0; i < cache->target.row_count; i++)
        row_apply_budget(&cache->target.rows[i], max_error);
}

void target_cache_free(TargetCache *cache) {
    target_free(&cache->target);
    free(cache->notes);
    free(cache->positions);
    json_decref(cache->headlines);
    free(cache->leaders);
    json_decref(cache->causes);
    free(cache->places);
    *cache = (TargetCache){0};
}
