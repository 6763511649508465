#include "web/routes/formats.h"

#include "web/routes/routes.h"

const char *export_media_type(const ExportFormat *format) {
    return format->output == OUTPUT_ONE_FILE ? format->media_type : "application/gzip";
}

json_t *export_formats_for(const Spec *spec) {
    json_t *names = json_array();
    for (size_t i = 0; export_formats[i]; i++)
        if (export_format_suits(export_formats[i], spec))
            json_array_append_new(names, json_string(export_format_names[i]));
    return names;
}

json_t *downloadable_results_formats(void) {
    json_t *names = json_array();
    for (size_t i = 0; results_formats[i]; i++)
        if (results_formats[i]->media_type)
            json_array_append_new(names, json_string(results_format_names[i]));
    return names;
}

bool list_formats(Call *call, Error *error) {
    (void)error;
    json_t *exports = json_array();
    for (size_t i = 0; export_formats[i]; i++) {
        const ExportFormat *format = export_formats[i];
        json_array_append_new(exports, json_pack("{ss ss sb sb sb}", "name", export_format_names[i],
                                                 "description", format->description, "takes_prefix",
                                                 format->takes_prefix, "takes_size_key",
                                                 format->takes_size_key, "takes_set",
                                                 format->write_set != NULL));
    }
    return call_reply(
        call, 200,
        json_pack("{so so}", "export", exports, "results", downloadable_results_formats()));
}
