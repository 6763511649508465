// What a supervisor remembers of the search trials that it has run, to spare the device work.
#pragma once

#include "core/base/hash.h"
#include "workers/common/runner_messages.h"

typedef struct {
    Digest shape;
    Rivals rivals;
} ShapeRivals;

// A zeroed History is empty.
typedef struct {
    json_t *by_program; // the latest trials that passed, bounded in number
    ShapeRivals *shapes;
    size_t shape_count;
} History;

// `program` stands for a binary with its launches on one shape.
void history_add(History *history, Digest program, const json_t *shape, const json_t *config,
                 const Trial *trial);
// The trial of another configuration with the same program, as JSON, or NULL. Borrowed.
const json_t *history_same_program(const History *history, Digest program);
Rivals history_rivals(const History *history, const json_t *shape); // borrowed
void history_free(History *history);
