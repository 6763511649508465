#include <math.h>
#include <stdlib.h>

#include "db/campaigns.h"
#include "db/measurements.h"
#include "db/releases.h"
#include "export/formats.h"
#include "export/manifest.h"
#include "web/routes.h"

static const char *const format_names[] = {"header", "json", "csv", "python", NULL};
static const struct {
    ExportWriter *write;
    const char *content_type;
} formats[] = {{export_header, "text/x-c; charset=utf-8"},
               {export_json, "application/json"},
               {export_csv, "text/csv; charset=utf-8"},
               {export_python, "text/x-python; charset=utf-8"}};

typedef struct {
    int format;
    const char *prefix;
    json_t *budgets;
    bool allow_replayed;
} Wish;

static bool read_budgets(const json_t *texts, json_t *budgets, Error *error) {
    for (size_t i = 0; i < json_array_size(texts); i++) {
        const char *text = json_string_value(json_array_get(texts, i));
        char *end;
        double budget = strtod(text, &end);
        if (!*text || *end || !isfinite(budget) || budget < 0)
            return fail(error, ERROR_INPUT, "max_error: \"%s\" is not a number of zero or more",
                        text);
        budgets_add(budgets, budget);
    }
    return true;
}

static bool read_wish(const Call *call, Wish *wish, Error *error) {
    const char *format = call_option(call, "format"),
               *replayed = call_option(call, "allow_replayed");
    wish->format = format ? names_find(format_names, format) : 0;
    wish->prefix = call_option(call, "prefix");
    wish->allow_replayed = replayed && string_equal(replayed, "true");
    if (wish->format < 0)
        return fail_unknown(error, "format", format, format_names);
    if (replayed && !wish->allow_replayed && !string_equal(replayed, "false"))
        return fail(error, ERROR_INPUT, "allow_replayed must be true or false");
    if (wish->prefix && formats[wish->format].write != export_header)
        return fail(error, ERROR_INPUT, "prefix is for a header");
    if (wish->prefix && !string_is_identifier(wish->prefix))
        return fail(error, ERROR_INPUT, "prefix: \"%s\" is not a C identifier", wish->prefix);
    return read_budgets(json_object_get(call->query, "max_error"), wish->budgets, error);
}

typedef bool Chooser(Call *call, const Wish *wish, Selection *selection, Error *error);

static bool choose_from_campaign(Call *call, const Wish *wish, Selection *selection, Error *error) {
    const char *name = call_name(call);
    Results results = {0};
    Policy policy = {wish->budgets, !json_array_size(wish->budgets),
                     .allow_replayed = wish->allow_replayed};
    bool good =
        campaigns_find(call->database, name, &results.campaign, error) &&
        (results.campaign.id || campaigns_refuse_unknown_name(call->database, name, error)) &&
        measurements_load_targets(call->database, &results, true, error);
    if (policy.whole_frontier)
        budgets_add(wish->budgets, results.campaign.max_error);
    good = good && selection_choose(selection, &results, 1, &policy, error);
    results_free(&results);
    return good;
}

static bool choose_from_release(Call *call, const Wish *wish, Selection *selection, Error *error) {
    json_auto_t *manifest = releases_load(call->database, call_name(call), error);
    if (!manifest || !manifest_parse(manifest, selection, error))
        return false;
    if (json_array_size(wish->budgets))
        selection_narrow(selection, wish->budgets);
    return true;
}

static bool write_table(Call *call, const Wish *wish, const Selection *selection, Error *error) {
    if (!selection_row_count(selection))
        return fail(error, ERROR_FAILED,
                    "there is nothing to export: no checked row is within the error budget");
    Export export = {selection,
                     .prefix = wish->prefix ? wish->prefix : selection->package->spec->name};
    Files files = {0};
    call->refusal = 400;
    bool good = formats[wish->format].write(&export, &files, error);
    call->response = (ApiResponse){200, .content_type = formats[wish->format].content_type};
    if (good)
        text_append(&call->response.body, files.items->content.bytes, files.items->content.length);
    files_free(&files);
    return good;
}

static bool export(Call *call, Chooser *choose, Error *error) {
    json_auto_t *budgets = json_array();
    Wish wish = {.budgets = budgets};
    Selection selection = {0};
    bool good = read_wish(call, &wish, error) && choose(call, &wish, &selection, error) &&
                write_table(call, &wish, &selection, error);
    selection_free(&selection);
    return good;
}

bool export_campaign(Call *call, Error *error) {
    return export(call, choose_from_campaign, error);
}

bool export_release(Call *call, Error *error) {
    return export(call, choose_from_release, error);
}
