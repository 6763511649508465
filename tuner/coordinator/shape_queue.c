#include "tuner/coordinator/shape_queue.h"

#include <stdlib.h>

#include "core/campaign/ranking.h"
#include "db/campaigns.h"

enum { TARGETS_AT_ONCE = 128 };
// Near shapes often share a winner, so many are asked at first. Later only the nearest are.
enum {
    NEAR_SHAPES = 24,
    NEAREST_SHAPES = 8,
    MOST_SUGGESTIONS = 8,
    TRIALS_BETWEEN_SUGGESTIONS = 12
};

double shape_queue_share(const ShapeQueue *queue, size_t shape) {
    return queue->shares ? queue->shares[shape] : 1;
}

ShapeQueue shape_queue_make(const Campaign *campaign, const double *shares) {
    size_t count = json_array_size(campaign->shapes);
    ShapeQueue queue = {campaign,
                        shares,
                        count > MOST_SHAPES_AT_ONCE,
                        allocate(count, sizeof(QueuedShape)),
                        count,
                        .unopened = count,
                        .places = json_object(),
                        .map = shape_map_new(json_array_get(campaign->shapes, 0), count),
                        .budget.shapes_left = count};
    for (size_t i = 0; i < count; i++)
        queue.budget.shares_left += shape_queue_share(&queue, i);
    return queue;
}

void shape_queue_free(ShapeQueue *queue) {
    for (size_t i = 0; i < queue->stored; i++)
        json_decref(queue->items[i].drift);
    free(queue->items);
    json_decref(queue->places);
    shape_map_free(queue->map);
}

bool shape_queue_store_some(ShapeQueue *queue, Database *database, const Device *device,
                            Error *error) {
    const Campaign *campaign = queue->campaign;
    json_auto_t *shapes = json_array();
    for (size_t i = queue->stored; i < queue->count && i < queue->stored + TARGETS_AT_ONCE; i++)
        json_array_append(shapes, json_array_get(campaign->shapes, i));
    json_auto_t *targets = campaigns_add_targets(database, campaign, device, shapes, error);
    size_t index;
    json_t *target;
    json_array_foreach (targets, index, target) {
        const json_t *winner = json_object_get(target, "winner");
        size_t place = queue->stored++;
        QueuedShape *shape = &queue->items[place];
        *shape = (QueuedShape){
            json_integer_at(target, "id"), .measured = (uint64_t)json_integer_at(target, "trials"),
            .failed = (uint64_t)json_integer_at(target, "failed"),
            .winner =
                json_is_object(winner) ? space_point(campaign->package->spec, winner) : NO_POINT};
        queue->measured += shape->measured;
        queue->measured_before += shape->measured;
        queue->failed += shape->failed;
        json_object_setn_new_nocheck(queue->places, (char *)&shape->target, sizeof shape->target,
                                     json_integer((json_int_t)place));
        shape_map_add(queue->map, json_array_get(shapes, index), shape_queue_share(queue, place),
                      shape->winner != NO_POINT);
    }
    return targets;
}

size_t shape_queue_take(ShapeQueue *queue, TargetTuner *tuner) {
    size_t next = queue->takes_turns ? shape_map_take(queue->map) : queue->count - queue->unopened;
    if (next >= queue->stored)
        return SIZE_MAX;
    QueuedShape *shape = &queue->items[next];
    shape->tuner = tuner;
    queue->budget.all_have_begun = --queue->unopened == 0;
    queue->measured -= shape->measured;
    queue->failed -= shape->failed;
    return next;
}

void shape_queue_close(ShapeQueue *queue, const TargetTuner *tuner) {
    QueuedShape *shape = &queue->items[tuner->shape_index];
    const Row *winner = ranking_winner(&tuner->target, tuner->max_error);
    *shape = (QueuedShape){shape->target,
                           NULL,
                           tuner->measured,
                           tuner->failed,
                           winner ? space_point(tuner->space.spec, winner->config)
                                  : queued_shape_winner(shape),
                           json_incref(tuner->drift),
                           .is_closed = true};
    remaining_gains_add(&queue->gains, tuner);
    queue->measured += shape->measured;
    queue->measured_when_closed += shape->measured;
    queue->failed += shape->failed;
    queue->budget.shapes_left--;
    queue->budget.shares_left -= shape_queue_share(queue, tuner->shape_index);
    shape_budget_note_end(&queue->budget, &tuner->effort);
}

void shape_queue_put_back(ShapeQueue *queue, size_t shape, uint64_t trials, uint64_t failed) {
    QueuedShape *item = &queue->items[shape];
    if (item->is_closed) {
        queue->measured_when_closed -= item->measured;
        queue->unopened++;
        queue->budget.all_have_begun = false;
        queue->budget.shapes_left++;
        queue->budget.shares_left += shape_queue_share(queue, shape);
    }
    json_decref(item->drift);
    *item = (QueuedShape){item->target, .measured = item->measured - trials,
                          .failed = item->failed - failed, .winner = NO_POINT};
    queue->measured -= trials;
    queue->failed -= failed;
    shape_map_put_back(queue->map, shape);
}

// A winner's binary exists, so it is the cheapest trial as well as the likeliest.
void shape_queue_suggest(const ShapeQueue *queue, TargetTuner *tuner) {
    ShapeEffort *effort = &tuner->effort;
    bool is_ending = tuner->shape_budget && !tuner->in_flight &&
                     !shape_budget_allows_trial(tuner->shape_budget, effort, 0);
    if (!tuner->takes_suggestions || !tuner->searching ||
        (tuner->measured < tuner->next_suggestions && !is_ending))
        return;
    NearShape near[NEAR_SHAPES];
    size_t count = shape_map_nearest(queue->map, tuner->shape_index,
                                     tuner->next_suggestions ? NEAREST_SHAPES : NEAR_SHAPES, near);
    size_t suggested = 0;
    for (size_t i = 0; i < count && suggested < MOST_SUGGESTIONS; i++) {
        const QueuedShape *other = &queue->items[near[i].shape];
        suggested += search_suggest(tuner->search, queued_shape_winner(other));
        if (other->winner != NO_POINT)
            effort->distance = fmin(effort->distance, near[i].distance);
    }
    shape_effort_add_suggestions(effort, suggested, tuner->in_flight);
    tuner->next_suggestions = tuner->measured + TRIALS_BETWEEN_SUGGESTIONS;
}

void remaining_gains_add(RemainingGains *gains, const TargetTuner *tuner) {
    double gain = search_remaining_gain(tuner->search);
    if (isnan(gain))
        return;
    gains->sum += gain;
    gains->count++;
    if (gain > gains->most) {
        gains->most = gain;
        gains->shape_with_most = tuner->target.shape;
    }
}

QueuedShape *shape_queue_find(const ShapeQueue *queue, int64_t target) {
    const json_t *place = json_object_getn(queue->places, (char *)&target, sizeof target);
    return place ? &queue->items[json_integer_value(place)] : NULL;
}

Point queued_shape_winner(const QueuedShape *shape) {
    const TargetTuner *tuner = shape->tuner;
    return tuner && tuner->best_config ? space_point(tuner->space.spec, tuner->best_config)
                                       : shape->winner;
}

json_t *queued_shape_drift(const QueuedShape *shape) {
    return shape->tuner ? shape->tuner->drift : shape->drift;
}
