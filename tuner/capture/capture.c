#include "tuner/capture/capture.h"

#include <stdlib.h>
#include <unistd.h>

#include "core/base/files.h"
#include "core/formats/text_file.h"
#include "export/text/columns.h"
#include "tuner/capture/capture_folder.h"
#include "tuner/capture/hooked_command.h"
#include "tuner/common/console.h"

static void report(const char *folder, const json_t *index) {
    json_t *kernels = json_object_get(index, "kernels"), *kernel, *skipped;
    size_t count = json_object_size(kernels), place;
    if (count) {
        Columns columns = {0};
        columns_heading(&columns, NAMES("kernel", "autotuned", "shapes", "calls"));
        const char *name;
        json_object_foreach (kernels, name, kernel) {
            columns_start_row(&columns);
            columns_cell(&columns, "%s", name);
            columns_cell(&columns,
                         json_is_true(json_object_get(kernel, "autotuned")) ? "yes" : "no");
            columns_cell(&columns, "%lld", json_integer_at(kernel, "shapes"));
            columns_cell(&columns, "%lld", json_integer_at(kernel, "calls"));
        }
        AUTO_TEXT Text text = {0};
        columns_write(&columns, "llrr", &text);
        say("%sCaptured %zu kernel%s in %s.", text.bytes, count, plural(count), folder);
    }
    json_array_foreach (json_object_get(index, "not_captured"), place, skipped) {
        AUTO_FREE char *reason = string_printable(json_text_at(skipped, "reason"), 500);
        say("Not captured: %s (%s).", json_text_at(skipped, "name"), reason);
    }
}

static bool record(const CaptureRequest *request, const char *scratch, int *status, Error *error) {
    AUTO_FREE char *hooks = hooks_write(error);
    if (!hooks)
        return false;
    json_auto_t *settings =
        json_pack("{ss sb}", "folder", scratch, "with_data", request->with_data);
    bool has_run = hooked_command_run(hooks, settings, request->command, status, error);
    folder_remove(hooks);
    return has_run;
}

bool capture_command_run(const CaptureRequest *request, Error *error) {
    const char *folder = request->folder;
    if (!capture_folder_check(folder, error) || !folder_make(folder, error))
        return false;
    AUTO_FREE char *pattern = path_join(folder, ".recording-XXXXXX");
    AUTO_FREE char *scratch = mkdtemp(pattern) ? realpath(pattern, NULL) : NULL;
    if (!scratch)
        return fail_errno(error, ERROR_INPUT, "could not write in \"%s\"", folder);
    AUTO_FREE char *records = path_join(scratch, "records");
    int status = 0;
    json_auto_t *index =
        path_check_utf8("folder", scratch, error) && record(request, scratch, &status, error)
            ? capture_folder_write(folder, records, error)
            : NULL;
    folder_remove(scratch);
    if (!index)
        return false;
    report(folder, index);
    if (status || json_object_size(json_object_get(index, "kernels")))
        return pass_on_status(status, error);
    if (json_array_size(json_object_get(index, "not_captured")))
        return fail(error, ERROR_FAILED, "no kernel could be captured");
    return fail(error, ERROR_FAILED,
                "the command launched no Triton kernel, or its Python ignores PYTHONPATH (as with "
                "-I, -E or -S, or in a container)");
}
