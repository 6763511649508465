// A campaign's shapes on one device type. A few are all tuned at once. Many take turns: each has a
// target tuner only from its first trial to its final round, and is otherwise a few numbers here.
#pragma once

#include "search/shape_budget.h"
#include "search/shape_map.h"
#include "tuner/coordinator/target_tuner.h"

enum { MOST_SHAPES_AT_ONCE = 32 };

// While the shape has a target tuner, that knows better.
typedef struct {
    int64_t target;
    TargetTuner *tuner; // NULL unless it is open
    uint64_t measured, failed;
    Point winner;  // NO_POINT if none is known
    json_t *drift; // as its target tuner left it, or NULL
    bool is_closed;
} QueuedShape;

// Of the searches that have an estimate.
typedef struct {
    double sum, most;
    size_t count;
    json_t *shape_with_most; // borrowed from the campaign
} RemainingGains;

void remaining_gains_add(RemainingGains *gains, const TargetTuner *tuner);

// Others may read it.
typedef struct {
    const Campaign *campaign;
    const double *shares; // or NULL
    bool takes_turns;
    QueuedShape *items; // in the campaign's order
    size_t count;
    size_t stored;   // the first so many have their targets
    size_t unopened; // they wait for their turn, or for their targets
    uint64_t measured, failed, measured_when_closed; // totals of those that are not open
    uint64_t measured_before;                        // by earlier runs
    json_t *places;                                  // a target's id, as bytes → its shape
    ShapeMap *map;
    ShapeBudget budget;
    RemainingGains gains; // of the shapes that are closed
} ShapeQueue;

// Borrows both.
ShapeQueue shape_queue_make(const Campaign *campaign, const double *shares);
void shape_queue_free(ShapeQueue *queue);
double shape_queue_share(const ShapeQueue *queue, size_t shape);

// Finds or makes the targets of the next few shapes.
bool shape_queue_store_some(ShapeQueue *queue, Database *database, const Device *device,
                            Error *error);
// The shape that `tuner` is to be opened for, or SIZE_MAX if no stored one waits.
size_t shape_queue_take(ShapeQueue *queue, TargetTuner *tuner);
// Keeps what matters of a target tuner that has finished, which the caller then closes.
void shape_queue_close(ShapeQueue *queue, const TargetTuner *tuner);
// Gives a shape that is not open another turn, since `trials` of its search were set aside.
void shape_queue_put_back(ShapeQueue *queue, size_t shape, uint64_t trials, uint64_t failed);

// Has the search try the winners of near shapes: at its start, now and then, and before its end.
void shape_queue_suggest(const ShapeQueue *queue, TargetTuner *tuner);

QueuedShape *shape_queue_find(const ShapeQueue *queue, int64_t target); // or NULL
Point queued_shape_winner(const QueuedShape *shape);                    // so far
json_t *queued_shape_drift(const QueuedShape *shape);                   // borrowed, or NULL
