#include "tuner/release/model_header.h"

#include <string.h>

#include "tuner/client/kernel_campaigns.h"
#include "tuner/release/library_builds.h"
#include "tuner/release/table_choice.h"

json_t *kernel_campaigns_by_kernel(Client *client, const char *const *names, Error *error) {
    json_auto_t *by_kernel = json_object();
    const char *single = NULL;
    for (; *names; names++) {
        json_auto_t *kernel_campaigns = kernel_campaigns_of(client, *names, error);
        if (!kernel_campaigns)
            return NULL;
        single = json_array_size(kernel_campaigns) ? single : *names;
        for (size_t i = 0; i < json_array_size(kernel_campaigns); i++) {
            const char *kernel =
                strrchr(json_string_value(json_array_get(kernel_campaigns, i)), '/') + 1;
            json_array_append(json_member_made(by_kernel, kernel, json_array),
                              json_array_get(kernel_campaigns, i));
        }
    }
    if (!single || !json_object_size(by_kernel))
        return json_incref(by_kernel);
    error_set(error, ERROR_INPUT, "\"%s\" is not a set of campaigns, as the others are", single);
    return NULL;
}

bool model_header_write(const TableOptions *options, Client *client, json_t *by_kernel,
                        const ExportFormat *format, Export export, Error *error) {
    if (options->traffic_path)
        return fail(error, ERROR_INPUT, "--traffic lists the shapes of one kernel, not of a model");
    Files files = {0};
    Text *text = files_add(&files, export.path);
    bool done = true;
    const char *kernel;
    json_t *kernel_campaigns;
    json_object_foreach (by_kernel, kernel, kernel_campaigns) {
        AUTO_FREE const char **names = json_names(kernel_campaigns);
        AUTO_FREE char *prefix =
            export.prefix ? string_printf("%s_%s", export.prefix, kernel) : string_copy(kernel);
        Selection selection = {0};
        done = done &&
               ((table_from_campaigns(options, client, names, NULL, &selection, error) &&
                 gather_for_format(format, &selection, options->timeouts.compile_timeout, error) &&
                 format->append(&selection, prefix, text, error)) ||
                fail_within(error, "%s", kernel));
        selection_free(&selection);
    }
    done = done && files_replace(&files, error);
    files_free(&files);
    return done;
}
