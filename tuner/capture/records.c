#include "tuner/capture/records.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/base/files.h"

enum { MOST_CALLS_OF_KEY = 16, MOST_CALLS_OF_KERNEL = 500 };

static json_t *full_name(const json_t *kernel) {
    return json_sprintf("%s.%s", json_text_at(kernel, "module"), json_text_at(kernel, "name"));
}

void records_skip(Records *records, const json_t *kernel, const char *reason) {
    json_array_intern(records->skipped, json_pack("{so so}", "name", full_name(kernel), "reason",
                                                  json_printable(reason)));
}

static bool same_member(const json_t *a, const json_t *b, const char *key) {
    return json_equal(json_object_get(a, key), json_object_get(b, key));
}

static void add_call(Records *records, json_t *call, const Text *counts) {
    json_t *kernel = json_object_get(records->kernels, json_text_at(call, "kernel"));
    json_t *calls = json_object_get(kernel, "calls"), *other, *last_of_key = NULL, *same = NULL;
    size_t place = (size_t)json_integer_at(call, "count"), index, of_key = 0;
    int64_t count = 1;
    if (place < counts->length / sizeof count)
        memcpy(&count, counts->bytes + place * sizeof count, sizeof count);
    json_array_foreach (calls, index, other) {
        if (!same_member(call, other, "key"))
            continue;
        of_key++;
        last_of_key = other;
        same = same_member(call, other, "layout") ? other : same;
    }
    json_t *counted = same || of_key < MOST_CALLS_OF_KEY ? same : last_of_key;
    count = (count > 0 ? count : 1) + json_integer_at(counted, "count");
    json_object_set_new(counted ? counted : call, "count", json_integer(count));
    if (counted)
        return;
    if (json_array_size(calls) < MOST_CALLS_OF_KERNEL)
        json_array_append(calls, call);
    else
        records_skip(records, kernel, "only its first 500 distinct calls are kept");
}

static void add_record(Records *records, const json_t *record, const Text *counts) {
    json_t *kernel = json_object_get(record, "kernel"), *call = json_object_get(record, "call");
    json_t *skipped = json_object_get(record, "skipped");
    if (kernel && !json_object_get(records->kernels, json_text_at(kernel, "id"))) {
        json_object_set_new(kernel, "calls", json_array());
        json_object_set(records->kernels, json_text_at(kernel, "id"), kernel);
    } else if (call) {
        add_call(records, call, counts);
    } else if (skipped) {
        json_array_intern(records->skipped, json_incref(skipped));
    }
}

static void read_process(Records *records, const char *stem) {
    AUTO_FREE char *path = string_printf("%s.jsonl", stem);
    AUTO_FREE char *counts_path = string_printf("%s.counts", stem);
    AUTO_TEXT Text counts = {0};
    Error ignored; // each call then counts once
    file_read(counts_path, "file of counts", &counts, &ignored);
    FILE *file = fopen(path, "re");
    if (!file)
        return;
    AUTO_FREE char *line = NULL;
    for (size_t room = 0; getline(&line, &room, file) > 0;) {
        json_auto_t *record = json_loads(line, 0, NULL);
        add_record(records, record, &counts);
    }
    fclose(file);
}

// A passing reason, such as an empty grid, matters only if no other launch was captured.
static void drop_leftovers(Records *records) {
    json_auto_t *captured = json_array();
    const char *id;
    json_t *kernel;
    void *next;
    json_object_foreach_safe(records->kernels, next, id, kernel) {
        if (json_array_size(json_object_get(kernel, "calls")))
            json_array_append_new(captured, full_name(kernel));
        else
            json_object_del(records->kernels, id);
    }
    for (size_t i = json_array_size(records->skipped); i-- > 0;) {
        json_t *skipped = json_array_get(records->skipped, i);
        bool is_passing = json_is_true(json_object_get(skipped, "passing"));
        json_object_del(skipped, "passing");
        if (is_passing && json_array_find(captured, json_object_get(skipped, "name")) >= 0)
            json_array_remove(records->skipped, i);
    }
}

Records records_read(const char *folder) {
    Records records = {json_object(), json_array()};
    json_auto_t *names = folder_list(folder); // they begin with the time
    for (size_t i = 0; i < json_array_size(names); i++) {
        const char *name = json_string_value(json_array_get(names, i)), *dot = strrchr(name, '.');
        if (dot && string_equal(dot, ".jsonl")) {
            AUTO_FREE char *stem = string_printf("%s/%.*s", folder, (int)(dot - name), name);
            read_process(&records, stem);
        }
    }
    drop_leftovers(&records);
    return records;
}

void records_free(Records *records) {
    json_decref(records->kernels);
    json_decref(records->skipped);
}
