#include "tuner/release/export.h"

#include "core/base/files.h"
#include "core/formats/recording/recording.h"
#include "tuner/common/console.h"
#include "tuner/release/library_builds.h"
#include "tuner/release/model_header.h"
#include "tuner/release/table_choice.h"

static bool write_files(const ExportRequest *request, Selection *selection, Error *error) {
    const ExportFormat *format = request->format;
    Export export = request->export;
    export.selection = selection;
    export.prefix = export.prefix ? export.prefix : selection->package->spec->name;
    Files files = {0};
    bool done =
        gather_for_format(format, selection, request->table.timeouts.compile_timeout, error) &&
        format->write(&export, &files, error) &&
        (format->output != OUTPUT_FOLDER || folder_make(export.path, error)) &&
        files_replace(&files, error);
    files_free(&files);
    AUTO_TEXT Text notes = {0};
    if (done && format->write_notes)
        format->write_notes(selection, &notes);
    if (notes.length)
        say("%.*s", (int)notes.length - 1, notes.bytes); // say ends the last line
    if (done && !selection->package->spec->traits->runs_kernels)
        say("These rows are %s from a recording: none was run or checked here.",
            origin_names[spec_origin(selection->package->spec)]);
    return done;
}

bool export_table(const ExportRequest *request, Error *error) {
    const char *release = request->release;
    AUTO_CLIENT Client client;
    if (!client_open(&client, request->client, release ? "release" : "campaign",
                     release ? release : request->campaigns[0], error))
        return false;
    json_auto_t *by_kernel = request->format->append
                                 ? kernel_campaigns_by_kernel(&client, request->campaigns, error)
                                 : json_object();
    if (!by_kernel || json_object_size(by_kernel))
        return by_kernel && model_header_write(&request->table, &client, by_kernel, request->format,
                                               request->export, error);
    Selection selection = {0};
    bool done = release ? table_from_release(&request->table, &client, release, &selection, error)
                        : table_from_campaigns(&request->table, &client, request->campaigns, NULL,
                                               &selection, error);
    client_close(&client);
    done = done && write_files(request, &selection, error);
    selection_free(&selection);
    return done;
}

bool export_local(const char *campaign, const ExportFormat *format, const char *path,
                  const char *database, Error *error) {
    ExportRequest request = {.campaigns = NAMES(campaign),
                             .format = format,
                             .export = {.path = path},
                             .table = {.budgets = json_array(), .timeouts = default_job_settings},
                             .client = {.server = "", .database = database}};
    bool done = export_table(&request, error);
    table_options_free(&request.table);
    return done;
}
