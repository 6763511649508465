#include <malloc.h>

#include "core/campaign/ranking.h"
#include "db/releases.h"
#include "db/result_stream.h"
#include "db/results.h"
#include "export/table/manifest.h"
#include "web/routes/archive.h"
#include "web/routes/formats.h"
#include "web/routes/routes.h"

enum { PART_BYTES = 256 << 10 };

typedef struct {
    const ExportFormat *format;
    Export export; // without its selection and path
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

static bool read_export_request(const Call *call, ExportRequest *wanted, Error *error) {
    const char *replayed = call_option(call, "allow_replayed");
    wanted->export = (Export){.prefix = call_option(call, "prefix"),
                              .size_key = call_option(call, "size_key"),
                              .size_key_option = "size_key"};
    wanted->allow_replayed = replayed && string_equal(replayed, "true");
    wanted->format = export_format_find(call_option(call, "format"), error);
    if (!wanted->format)
        return false;
    if (wanted->format->write_set)
        return fail(error, ERROR_INPUT, "the format %s is for a whole set; ask sets/NAME/export",
                    export_format_name(wanted->format));
    if (replayed && !wanted->allow_replayed && !string_equal(replayed, "false"))
        return fail(error, ERROR_INPUT, "allow_replayed must be true or false");
    return export_format_check(wanted->format, &wanted->export, "prefix", error) &&
           read_budgets(json_object_get(call->query, "max_error"), wanted->budgets, error);
}

typedef bool Chooser(Call *call, const ExportRequest *wanted, Selection *selection, Error *error);

static bool choose_from_campaign(Call *call, const ExportRequest *wanted, Selection *selection,
                                 Error *error) {
    Results results = {0};
    Policy policy = {wanted->budgets, .allow_replayed = wanted->allow_replayed};
    bool good = results_load_for_table(call->database, call_name(call), &results, error);
    if (good && !json_array_size(wanted->budgets))
        policy_take_default_budget(&policy, wanted->budgets, &results, 1);
    good = good && selection_choose(selection, &results, 1, &policy, error);
    results_free(&results);
    return good;
}

static bool choose_from_release(Call *call, const ExportRequest *wanted, Selection *selection,
                                Error *error) {
    json_auto_t *manifest = releases_load(call->database, call_name(call), NULL, error);
    if (!manifest || !manifest_parse(manifest, selection, error))
        return false;
    if (json_array_size(wanted->budgets))
        selection_narrow(selection, wanted->budgets);
    return true;
}

// A release of a CUDA kernel has them already.
static bool gather_binaries(const Call *call, const ExportFormat *format, Selection *selection,
                            Error *error) {
    if (!format->needs_binaries || !export_format_suits(format, selection->package->spec) ||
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
    const ExportFormat *format = wanted->format;
    bool is_archive = format->output != OUTPUT_ONE_FILE;
    Export export = wanted->export;
    export.selection = selection;
    export.prefix = export.prefix ? export.prefix : selection->package->spec->name;
    AUTO_FREE char *path = string_printf("%s%s", export.prefix, format->suffix);
    AUTO_FREE char *archive_suffix = string_printf("_%s.tar.gz", export_format_name(format));
    export.path = is_archive ? path : NULL;
    Files files = {0};
    call->refusal = 400;
    bool good =
        gather_binaries(call, format, selection, error) && format->write(&export, &files, error);
    call_start_download(call, export_media_type(format), export.prefix,
                        is_archive ? archive_suffix : format->suffix);
    if (good && is_archive)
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
    malloc_trim(0); // or a server would keep the memory of its largest export
    return good;
}

bool export_campaign(Call *call, Error *error) {
    return export(call, choose_from_campaign, error);
}

bool export_release(Call *call, Error *error) {
    return export(call, choose_from_release, error);
}

static const ResultsFormat *read_results_format(const Call *call, Error *error) {
    json_auto_t *offered = downloadable_results_formats();
    AUTO_FREE const char **names = json_names(offered);
    const char *name = call_option(call, "format");
    if (!name || names_find(names, name) >= 0)
        return results_format_find(name ? name : names[0], error);
    error_unknown_name(error, "format", name, names);
    return NULL;
}

typedef struct {
    Call *call;
    const RowWriter *writer;
    RowOutput output;
} RowSender;

static bool send_row(void *context, const Target *target, const Row *row, Error *error) {
    RowSender *sender = context;
    Call *call = sender->call;
    row_output_add(&sender->output, sender->writer, target, row);
    return call->response.body.length < PART_BYTES || !call->sink.take ||
           call->sink.take(call->sink.context, &call->response, error);
}

static bool stream_results(Call *call, const ResultsFormat *format, Error *error) {
    ResultStream stream;
    bool good = result_stream_open(&stream, call->database, call_name(call), error);
    if (good) {
        call_start_download(call, format->media_type, stream.results.campaign.name, format->suffix);
        const RowWriter *writer = format->by_row;
        RowSender sender = {call, writer, {&stream.results, .text = &call->response.body}};
        writer->head(&sender.output);
        good = result_stream_read(&stream, call->database, writer->is_ranked, send_row, &sender,
                                  error);
        row_output_end(&sender.output, writer);
    }
    result_stream_free(&stream);
    return good;
}

static bool write_whole_results(Call *call, const ResultsFormat *format, Error *error) {
    Results results = {0};
    bool good = results_load(call->database, call_name(call), &results, error);
    if (good) {
        ranking_mark_frontiers(&results);
        call_start_download(call, format->media_type, results.campaign.name, format->suffix);
        call->refusal = 400;
        good = results_write(format, &results, false, &call->response.body, error);
    }
    results_free(&results);
    return good;
}

bool export_results(Call *call, Error *error) {
    const ResultsFormat *format = read_results_format(call, error);
    bool good =
        format && (format->by_row ? stream_results : write_whole_results)(call, format, error);
    malloc_trim(0);
    return good;
}
