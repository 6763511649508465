// Chosen rows of the results, at a cost that does not grow with their targets. A brief row is as
// row_from_json reads it, with "target_id", and has of its details only "registers", "spill_bytes",
// "worker" and "measured_at".
#pragma once

#include "db/database.h"

// The brief rows with these ids, in that order. Takes the reference.
json_t *trials_by_id(Database *database, json_t *ids, Error *error);
// For each of [{"target", "objective", "max_error", "keys"}], the brief rows of the best finalists
// within the budget and of the configurations with these keys. "objective" is a metric's key, and
// each row has its value as "cost". The rows are ordered by id, and may repeat.
json_t *trials_leading(Database *database, json_t *targets, Error *error);
// A whole row, with its "target" and its "measurements". Fails with ERROR_INPUT unless it is one of
// the campaign's.
json_t *trials_describe(Database *database, const char *campaign, int64_t id, Error *error);
