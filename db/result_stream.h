// A campaign's rows, one after another, in memory that does not grow with their number. Use it
// within one snapshot.
#pragma once

#include "core/campaign/campaign.h"
#include "db/database.h"

typedef struct {
    Results results;   // each target holds only an outline of its default's row, if that has one
    int64_t *frontier; // the ids of the rows on the frontiers, in order
    size_t frontier_count;
} ResultStream;

typedef bool RowHook(void *context, const Target *target, const Row *row, Error *error);

// Fails with ERROR_INPUT if no campaign has the name. Free the stream either way.
bool result_stream_open(ResultStream *stream, Database *database, const char *name, Error *error);
// Shows `take` each target's rows: as ranking_order gives them if `ranked`, and otherwise by id.
// They are as after ranking_mark_frontiers. A failure leaves the transaction to be rolled back.
bool result_stream_read(const ResultStream *stream, Database *database, bool ranked, RowHook *take,
                        void *context, Error *error);
void result_stream_free(ResultStream *stream);
