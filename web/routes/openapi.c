#include "web/routes/openapi.h"

#include <string.h>

#include "core/base/embed.h"
#include "web/routes/formats.h"

EMBED_TEXT(openapi_source, "web/openapi.json");

static json_t *component(const json_t *document, const char *kind, const char *name) {
    return json_object_get(json_object_get(json_object_get(document, "components"), kind), name);
}

static json_t *start_enum(const json_t *document, const char *schema) {
    json_t *names = json_array();
    json_object_set_new(component(document, "schemas", schema), "enum", names);
    return names;
}

static void add_media_type(const json_t *document, const char *response, const char *media_type) {
    json_object_setn_new(json_object_get(component(document, "responses", response), "content"),
                         media_type, strcspn(media_type, ";"), json_object());
}

json_t *openapi_document(const char *const *strategy_names) {
    json_t *document = json_loads(openapi_source, 0, NULL);
    json_t *names = start_enum(document, "Strategy");
    for (size_t i = 0; strategy_names[i]; i++)
        json_array_append_new(names, json_string(strategy_names[i]));
    names = start_enum(document, "ExportFormat");
    for (size_t i = 0; export_formats[i]; i++) {
        json_array_append_new(names, json_string(export_format_names[i]));
        add_media_type(document, "Export", export_media_type(export_formats[i]));
    }
    names = start_enum(document, "ResultsFormat");
    for (size_t i = 0; results_formats[i]; i++) {
        if (results_formats[i]->media_type) {
            json_array_append_new(names, json_string(results_format_names[i]));
            add_media_type(document, "Results", results_formats[i]->media_type);
        }
    }
    return document;
}
