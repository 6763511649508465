#include "db/readings.h"

#include <endian.h>
#include <string.h>

#include "db/campaigns.h"

typedef struct {
    ReadingHook *take;
    void *context;
} Listener;

static int64_t integer_in(const char *field) {
    uint64_t bits;
    memcpy(&bits, field, sizeof bits);
    return (int64_t)be64toh(bits);
}

static double real_in(const char *field) {
    double real = NAN;
    if (field)
        memcpy(&real, &(int64_t){integer_in(field)}, sizeof real);
    return real;
}

static void take_fields(void *context, const char *const *fields) {
    const Listener *listener = context;
    listener->take(listener->context,
                   &(Reading){integer_in(fields[0]), fields[1],
                              (Stage)names_find(stage_names, fields[2]), (int)integer_in(fields[3]),
                              (Status)names_find(status_names, fields[4]), real_in(fields[5]),
                              real_in(fields[6]), real_in(fields[9]),
                              (double)integer_in(fields[7]) / 1e6, fields[8]});
}

#define READINGS                                                                                   \
    "SELECT id, config, stage, round::bigint, status, ms, error, created_at,"                      \
    "    CASE WHEN status <> 'ok' THEN message END,"                                               \
    "    CASE WHEN (SELECT ($1 ->> 3)::boolean) THEN (details ->> 'joules')::float8 END"           \
    " FROM measurements"

// Adding zero to a column keeps the planner from its index, since statistics know nothing of a
// target that is being filled. The subqueries have $1 parsed once, and not for each row.
static const char by_target[] = READINGS " WHERE target_id = (SELECT ($1 ->> 0)::bigint)"
                                         "   AND id + 0 > (SELECT ($1 ->> 1)::bigint)";
static const char by_id[] = READINGS " WHERE target_id + 0 = (SELECT ($1 ->> 0)::bigint)"
                                     "   AND id > (SELECT ($1 ->> 1)::bigint)"
                                     "   AND id <= (SELECT ($1 ->> 2)::bigint)";

bool readings_stream(Database *database, ReadingRange range, ReadingHook *take, void *context,
                     Error *error) {
    bool are_few = range.after && range.last - range.after < range.trials;
    // Only a bitmap scan is left, which reads each page once and in order.
    return database_script(database,
                           "SET LOCAL enable_indexscan = off; SET LOCAL enable_seqscan = off;"
                           "SET LOCAL max_parallel_workers_per_gather = 0",
                           error) &&
           database_stream(database, are_few ? by_id : by_target,
                           json_pack("[IIIb]", (json_int_t)range.target, (json_int_t)range.after,
                                     (json_int_t)range.last, range.with_energy),
                           take_fields, &(Listener){take, context}, error) &&
           database_script(database,
                           "SET LOCAL enable_indexscan = DEFAULT;"
                           "SET LOCAL enable_seqscan = DEFAULT",
                           error);
}

json_t *readings_describe_target(Database *database, const Campaign *campaign, int64_t target,
                                 Error *error) {
    json_auto_t *rows = database_query(
        database,
        "SELECT to_json(shown) FROM ("
        "    SELECT id, shape, device, trials, last_measurement,"
        "        (SELECT count(*) FROM set_aside_measurements WHERE target_id = id) AS set_aside"
        "    FROM targets WHERE campaign_id = ($1 ->> 0)::bigint AND id = ($1 ->> 1)::bigint"
        ") AS shown",
        json_pack("[II]", (json_int_t)campaign->id, (json_int_t)target), error);
    if (rows && !json_array_size(rows))
        campaigns_refuse_unknown_target(campaign->name, target, error);
    return json_incref(json_array_get(rows, 0));
}
