#include "tests/support/fleet_campaigns.h"

#include "core/base/clock.h"
#include "db/database.h"

static const double PATIENCE_SECONDS = 150;

const char *made_recording(int count) {
    json_t *values = json_array(), *cache = json_object();
    for (int x = 0; x < count; x++) {
        AUTO_FREE char *key = string_printf("%d", x);
        json_array_append_new(values, json_integer(x));
        json_object_set_new(cache, key, json_pack("{si sf}", "X", x, "time", x + 1.0));
    }
    json_auto_t *recording = json_pack("{ss ss s[i] s[s] s{so} so}", "device_name", "Made",
                                       "kernel_name", "made", "problem_size", 1, "tune_params_keys",
                                       "X", "tune_params", "X", values, "cache", cache);
    return write_file(format("made-%d.json", count), keep(json_to_line(recording)));
}

const char *made_kernel(int count, bool two_shapes, const char *statement) {
    const char *kernel = variant_of(
        "tests/fixtures/paced", format("{`shapes`: [{`n`: 1}%s], `parameters`: {`BEST_FOR`: null, "
                                       "`X`: `range(%d)`}, `default`: {`BEST_FOR`: null, `X`: 0},"
                                       " `source`: `made.c`, `reference`: {`source`: `copy.c`}}",
                                       two_shapes ? ", {`n`: 2}" : "", count));
    const char *folder = strrchr(kernel, '/') + 1,
               *copy = "for (int i = 0; i < n; i++) y[i] = x[i];";
    write_file(format("%s/copy.c", folder),
               format("void copy(float *y, const float *x, int n) { %s }\n", copy));
    write_file(format("%s/made.c", folder),
               format("#include <signal.h>\n#include <stdlib.h>\n#include <unistd.h>\n"
                      "static int setting(const char *name) { return getenv(name) ? "
                      "atoi(getenv(name)) : 0; }\n"
                      "void paced(float *y, const float *x, int n) { (void)setting; %s; %s }\n",
                      statement, copy));
    return kernel;
}

json_t *campaign_status(const char *name) {
    return output_json(succeed("status", "--json", "--", name));
}

// It does not start the database, so that bringing that back is left to the server.
static json_t *try_query(const char *statement) {
    Error error;
    const char *address =
        format("host=%s/cluster user=tiletune dbname=postgres", getenv("TILETUNE_HOME"));
    Database *database = database_open(address, &error);
    json_auto_t *rows = database ? database_query(database, statement, NULL, &error) : NULL;
    database_close(database);
    return rows ? keep_json(json_incref(json_array_get(rows, 0))) : NULL;
}

json_t *query(const char *statement) {
    for (double until = clock_now() + PATIENCE_SECONDS; clock_now() < until; clock_sleep(0.05)) {
        json_t *answer = try_query(statement);
        if (answer)
            return answer;
    }
    stop_test(__FILE__, __LINE__, "this never had an answer: %s", statement);
}

json_int_t wait_for_trials(const char *name, json_int_t count) {
    return json_integer_value(query(format(
        "SELECT to_json(sum(trials)) FROM targets JOIN campaigns ON campaigns.id = campaign_id"
        " WHERE name = '%s' HAVING sum(trials) >= %lld",
        name, count)));
}

json_t *wait_for_end(const char *name, int exit_status) {
    query(format("SELECT to_json(state) FROM submissions JOIN campaigns ON id = campaign_id WHERE "
                 "name = '%s' AND ended_at IS NOT NULL",
                 name));
    json_t *status = campaign_status(name);
    expect(json_integer_at(status, "exit_status") == exit_status, "%s", keep(json_to_line(status)));
    return status;
}

size_t expect_nothing_lost(const char *name, size_t count, const Run *workers,
                           size_t worker_count) {
    json_t *stored = query(format(
        "SELECT coalesce(json_agg(json_build_array(config ->> 'X', status, worker)), '[]') FROM "
        "measurements"
        " JOIN targets ON targets.id = target_id JOIN campaigns ON campaigns.id = campaign_id"
        " WHERE name = '%s' AND stage = 'search'",
        name));
    json_t *by_config = keep_json(json_object()), *item;
    size_t index, acknowledged = 0;
    json_array_foreach (stored, index, item)
        json_object_set(by_config, json_string_value(json_array_get(item, 0)), item);
    assert_int_equal(json_array_size(stored), count);
    assert_int_equal(json_object_size(by_config), count);
    assert_int_equal(wait_for_trials(name, 0), count);
    json_t *seen = keep_json(json_object());
    for (size_t i = 0; i < worker_count; i++) {
        json_t *told =
            events_of(workers[i], "stored", format("{`campaign`: `%s`, `stage`: `search`}", name));
        json_array_foreach (told, index, item) {
            const char *x = format("%lld", json_integer_at(json_object_get(item, "config"), "X"));
            const json_t *row = json_object_get(by_config, x);
            const char *author = json_string_value(json_array_get(row, 2));
            expect(author && string_starts_with(author, json_text_at(item, "worker")) &&
                       json_equal(json_array_get(row, 1), json_object_get(item, "status")),
                   "acknowledged, but not stored: %s", keep(json_to_line(item)));
            expect(!json_object_get(seen, x), "X=%s was acknowledged twice", x);
            json_object_set(seen, x, item);
            acknowledged++;
        }
    }
    return acknowledged;
}
