#include <malloc.h>

#include "core/campaign/ranking.h"
#include "db/campaigns.h"
#include "db/measurements.h"
#include "db/releases.h"
#include "export/formats.h"
#include "export/table/manifest.h"
#include "web/routes/archive.h"
#include "web/routes/routes.h"

#define ARCHIVE "application/gzip"

static const struct {
    const char *content_type;
    const char *ending;       // of the download's name
    const char *inner_ending; // of the path within an archive
} formats[] = {[EXPORT_HEADER] = {"text/x-c; charset=utf-8", "_tuned.h", NULL},
               [EXPORT_LIBRARY] = {ARCHIVE, "_library.tar.gz", "_tuned.h"},
               [EXPORT_JSON] = {"application/json", "_tuned.json", NULL},
               [EXPORT_CSV] = {"text/csv; charset=utf-8", "_tuned.csv", NULL},
               [EXPORT_PYTHON] = {"text/x-python; charset=utf-8", "_tuned.py", NULL},
               [EXPORT_VLLM] = {ARCHIVE, "_vllm.tar.gz", "_vllm"}};

json_t *export_formats_for(const Spec *spec) {
    json_t *names = json_array();
    for (size_t i = 0; export_format_names[i]; i++)
        if (i != EXPORT_LIBRARY || (!spec->recording && spec_is_native(spec)))
            json_array_append_new(names, json_string(export_format_names[i]));
    return names;
}

typedef struct {
    int format;
    const char *prefix, *size_key;
    json_t *budgets;
    bool allow_replayed;
} ExportRequest;

static bool read_budgets(const json_t *texts, json_t *budgets, Error *error) {
    for (size_t i = 0; i < json_array_size(texts); i++) {
        double budget = 0;
        if (!read_amount("max_error", json_string_value(json_array_get(texts, i)), &budget, error))
            return false;
        budgets_add(budgets, budget);
    }
    return true;
}

static bool read_format(const Call *call, const char *const *names, int *format, Error *error) {
    const char *name = call_option(call, "format");
    *format = name ? names_find(names, name) : 0;
    return *format >= 0 || fail_unknown(error, "format", name, names);
}

static bool read_export_request(const Call *call, ExportRequest *wanted, Error *error) {
    const char *replayed = call_option(call, "allow_replayed");
    wanted->prefix = call_option(call, "prefix");
    wanted->size_key = call_option(call, "size_key");
    wanted->allow_replayed = replayed && string_equal(replayed, "true");
    if (!read_format(call, export_format_names, &wanted->format, error))
        return false;
    ExportWriter *write = export_writers[wanted->format];
    if (replayed && !wanted->allow_replayed && !string_equal(replayed, "false"))
        return fail(error, ERROR_INPUT, "allow_replayed must be true or false");
    if (wanted->prefix && write != export_header && write != export_library)
        return fail(error, ERROR_INPUT, "prefix is for a header or a library");
    if (wanted->prefix && !string_is_identifier(wanted->prefix))
        return fail(error, ERROR_INPUT, "prefix: \"%s\" is not a C identifier", wanted->prefix);
    if (wanted->size_key && write != export_vllm)
        return fail(error, ERROR_INPUT, "size_key is for vllm");
    return read_budgets(json_object_get(call->query, "max_error"), wanted->budgets, error);
}

static bool find_campaign(Call *call, Campaign *campaign, Error *error) {
    const char *name = call_name(call);
    return campaigns_find(call->database, name, campaign, error) &&
           (campaign->id || campaigns_refuse_unknown_name(call->database, name, error));
}

// A table takes only rows that were checked, and looks at the default, so the rest of a lone target
// may stay unread. Any row of a recording may be taken, but under one budget only the fastest. Of
// several targets every row counts, since a failure on one restricts the rows of the others.
static bool load_for_table(Database *database, Results *results, const json_t *budgets,
                           Error *error) {
    const Spec *spec = results->campaign.package->spec;
    if (!measurements_load_targets(database, results, false, error))
        return false;
    if (results->target_count == 1 && (!spec->recording || json_array_size(budgets) == 1)) {
        json_auto_t *standard = target_default_config(results->targets, spec);
        return measurements_load_leaders(database, results->targets,
                                         json_number_value(json_array_get(budgets, 0)), standard,
                                         error);
    }
    int last_round;
    for (size_t i = 0; i < results->target_count; i++)
        if (!measurements_load_target(database, &results->targets[i], &last_round, error))
            return false;
    return true;
}

static void start_download(Call *call, const char *content_type, const char *stem,
                           const char *ending) {
    call->response = (ApiResponse){200, .content_type = content_type};
    AUTO_FREE char *name = string_printf("%.200s%s", stem, ending);
    string_copy_into(call->response.file_name, sizeof call->response.file_name, name);
}

typedef bool Chooser(Call *call, const ExportRequest *wanted, Selection *selection, Error *error);

static bool choose_from_campaign(Call *call, const ExportRequest *wanted, Selection *selection,
                                 Error *error) {
    Results results = {0};
    Policy policy = {wanted->budgets, .allow_replayed = wanted->allow_replayed};
    bool good = find_campaign(call, &results.campaign, error) &&
                load_for_table(call->database, &results, wanted->budgets, error);
    if (good && !json_array_size(wanted->budgets))
        policy_take_default_budget(&policy, wanted->budgets, &results, 1);
    good = good && selection_choose(selection, &results, 1, &policy, error);
    results_free(&results);
    return good;
}

static bool choose_from_release(Call *call, const ExportRequest *wanted, Selection *selection,
                                Error *error) {
    json_auto_t *manifest = releases_load(call->database, call_name(call), error);
    if (!manifest || !manifest_parse(manifest, selection, error))
        return false;
    if (json_array_size(wanted->budgets))
        selection_narrow(selection, wanted->budgets);
    return true;
}

// A release of a CUDA kernel has them already.
static bool gather_binaries(const Call *call, Selection *selection, Error *error) {
    if (selection->package->spec->recording || !spec_is_native(selection->package->spec) ||
        json_object_size(selection->binaries))
        return true;
    return call->hooks.gather_binaries
               ? call->hooks.gather_binaries(selection, error)
               : fail(error, ERROR_FAILED, "this server compiles no libraries");
}

static bool write_table(Call *call, const ExportRequest *wanted, Selection *selection,
                        Error *error) {
    if (!selection_row_count(selection))
        return fail(error, ERROR_FAILED,
                    "there is nothing to export: no checked row is within the error budget");
    const char *prefix = wanted->prefix ? wanted->prefix : selection->package->spec->name,
               *inner_ending = formats[wanted->format].inner_ending;
    ExportWriter *write = export_writers[wanted->format];
    AUTO_FREE char *path = inner_ending ? string_printf("%s%s", prefix, inner_ending) : NULL;
    Export export = {selection, path, prefix, wanted->size_key, .size_key_option = "size_key"};
    Files files = {0};
    call->refusal = 400;
    bool good = (write != export_library || gather_binaries(call, selection, error)) &&
                write(&export, &files, error);
    start_download(call, formats[wanted->format].content_type, prefix,
                   formats[wanted->format].ending);
    if (good && inner_ending)
        archive_write(&files, &call->response.body);
    else if (good)
        text_append(&call->response.body, files.items->content.bytes, files.items->content.length);
    files_free(&files);
    return good;
}

static bool export(Call *call, Chooser *choose, Error *error) {
    json_auto_t *budgets = json_array();
    ExportRequest wanted = {.budgets = budgets};
    Selection selection = {0};
    bool good = read_export_request(call, &wanted, error) &&
                choose(call, &wanted, &selection, error) &&
                write_table(call, &wanted, &selection, error);
    selection_free(&selection);
    return good;
}

bool export_campaign(Call *call, Error *error) {
    return export(call, choose_from_campaign, error);
}

bool export_release(Call *call, Error *error) {
    return export(call, choose_from_release, error);
}

bool export_results(Call *call, Error *error) {
    static const struct {
        void (*write)(const Results *results, Text *text);
        const char *content_type, *ending;
    } writers[] = {{write_results_json, "application/json", "_results.json"},
                   {write_results_csv, "text/csv; charset=utf-8", "_results.csv"},
                   {write_results_t4, "application/json", "_T4.json"}};
    int format;
    Results results = {0};
    bool good = read_format(call, NAMES("json", "csv", "t4"), &format, error) &&
                find_campaign(call, &results.campaign, error) &&
                measurements_load_targets(call->database, &results, true, error);
    if (good) {
        ranking_mark_frontiers(&results);
        start_download(call, writers[format].content_type, results.campaign.name,
                       writers[format].ending);
        writers[format].write(&results, &call->response.body);
    }
    results_free(&results);
    malloc_trim(0); // or a server would keep the memory of its largest download
    return good;
}
