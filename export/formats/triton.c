// The table of a captured Triton program; docs/triton.md describes it.
#include <stdlib.h>
#include <string.h>

#include "core/base/base64.h"
#include "core/base/version.h"
#include "core/formats/text_file.h"
#include "export/formats.h"
#include "export/table/key_winners.h"

// NULL unless `capture` wrote the spec.
static json_t *read_captured_calls(const Package *package) {
    AUTO_FREE char *path = package_path(package, "calls.json");
    const json_t *encoded = json_object_get(package->files, path);
    AUTO_TEXT Text text = encoded ? base64_decode(encoded) : (Text){0};
    Error ignored;
    json_auto_t *captured =
        text_decode(path, &text, &ignored) ? json_loads(text_string(&text), 0, NULL) : NULL;
    return *json_text_at(captured, "fingerprint") ? json_incref(captured) : NULL;
}

// The one that tuned, which need not be the one that was captured.
static json_t *triton_version(const Device *device, const json_t *captured) {
    json_auto_t *tools = json_split(
        *device->tools[TOOL_PYTHON] ? device->tools[TOOL_PYTHON] : device->compiler, ",");
    for (size_t i = 0; i < json_array_size(tools); i++) {
        const char *tool = json_string_value(json_array_get(tools, i));
        if (string_starts_with(tool, "triton "))
            return json_string(tool + strlen("triton "));
    }
    return json_incref(json_object_get(captured, "triton"));
}

static json_t *make_entry(const Results *results, const Device *device, const json_t *captured) {
    json_t *entry = json_object();
    for (const char *const *key = NAMES("name", "module", "fingerprint", "autotuned"); *key; key++)
        json_object_set(entry, *key, json_object_get(captured, *key));
    bool is_interpreted = json_is_true(json_object_get(captured, "interpreted"));
    json_object_update_new(entry,
                           json_pack("{ss ss so? sO? s[]}", "campaign", results->campaign.name,
                                     "device", is_interpreted ? "interpreter" : device->name,
                                     "triton", triton_version(device, captured), "origins",
                                     json_object_get(captured, "origins"), "rows"));
    return entry;
}

static const json_t *call_of(const json_t *captured, const Target *target) {
    return json_array_get(json_object_get(captured, "calls"),
                          (size_t)json_integer_at(target->shape, "call"));
}

// Only the layouts that a configuration beyond the list has passed on may use it.
static json_t *make_row(const KeyWinner *winner, const json_t *captured) {
    json_t *layouts = json_array();
    for (size_t i = 0; !winner->is_shortlisted && i < winner->count; i++)
        json_array_append(layouts,
                          json_object_get(call_of(captured, winner->targets[i]), "layout"));
    return json_pack(
        "{sO sO sO so so so}", "key", json_object_get(call_of(captured, winner->targets[0]), "key"),
        "config", winner->config, "listed", winner->incumbent_config, "layouts", layouts, "ms",
        json_number_or_null(winner->ms), "listed_ms", json_number_or_null(winner->incumbent_ms));
}

static void note_gaps(Text *notes, const char *campaign, size_t keys, size_t missing,
                      size_t incomplete) {
    if (!keys)
        text_printf(notes, "%s has no results, so Triton will choose for it.\n", campaign);
    if (missing)
        text_printf(
            notes,
            "%s has no checked winner for %zu of its %zu key%s, so Triton will choose there.\n",
            campaign, missing, keys, plural(keys));
    if (incomplete)
        text_printf(
            notes,
            "%s has not tried all of the author's configurations for %zu key%s; resume it, or "
            "Triton's own choice may be faster.\n",
            campaign, incomplete, plural(incomplete));
}

// A lookup takes the first entry that fits, so each goes before those that are there.
static bool add_campaign(const Results *results, json_t *entries, Text *notes, Error *error) {
    json_auto_t *captured = read_captured_calls(results->campaign.package);
    if (!captured)
        return fail(error, ERROR_INPUT,
                    "\"%s\" is not from `tiletune capture`, which --format triton needs; --format "
                    "python writes a lookup for any kernel",
                    results->campaign.name);
    KeyWinners winners = key_winners_find(results);
    const Device *device = NULL;
    size_t missing = 0, incomplete = 0;
    for (size_t i = 0; i < winners.count; i++) {
        const KeyWinner *winner = &winners.items[i];
        if (!winner->config || !winner->incumbent_config) {
            missing++;
            continue;
        }
        if (!device || !device_same_model(device, &winner->targets[0]->device)) {
            device = &winner->targets[0]->device;
            json_array_insert_new(entries, 0, make_entry(results, device, captured));
        }
        incomplete += !winner->is_complete;
        json_array_append_new(json_object_get(json_array_get(entries, 0), "rows"),
                              make_row(winner, captured));
    }
    note_gaps(notes, results->campaign.name, winners.count, missing, incomplete);
    key_winners_free(&winners);
    return true;
}

static bool write_set(const SetExport *export, Text *text, Text *notes, Error *error) {
    json_auto_t *entries = json_array();
    for (size_t i = 0; i < export->count; i++)
        if (!add_campaign(&export->campaigns[i], entries, notes, error))
            return false;
    if (!json_array_size(entries))
        return fail(error, ERROR_FAILED, "there is nothing to export");
    json_auto_t *table = json_pack(
        "{si ss so sO}", "tiletune_triton_table", 1, "version", TILETUNE_VERSION, "aliases",
        export->aliases ? json_copy(export->aliases) : json_object(), "kernels", entries);
    text_add_json(text, table, 4);
    text_add(text, "\n");
    return true;
}

static bool is_captured(const Package *package) {
    json_auto_t *captured = read_captured_calls(package);
    return captured;
}

const ExportFormat triton_format = {
    .description = "For `tiletune run`, on the program that was captured",
    .write_set = write_set,
    .suits_member = is_captured,
    .suffix = "_tuned.json",
    .media_type = "application/json",
};
