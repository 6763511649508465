// What a supervisor remembers of the search trials that it has run, to spare the device work.
#pragma once

#include "core/base/hash.h"
#include "core/trial/trial.h"

// A zeroed History is empty.
typedef struct {
    json_t *by_program; // the latest sound trials, bounded in number
    json_t *by_shape;   // lists of [ms, error] that no other trial beats in both
} History;

// `program` stands for a binary with its launches on one shape.
void history_add(History *history, Digest program, const json_t *shape, const json_t *config,
                 const Trial *trial);
// The trial of another configuration with the same program, as JSON, or NULL. Borrowed.
const json_t *history_twin(const History *history, Digest program);
json_t *history_rivals(const History *history, const json_t *shape); // borrowed; may be NULL
void history_free(History *history);
