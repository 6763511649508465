#include "web/analysis/config_reader.h"

#include <stdlib.h>

#include "core/base/json.h"

ConfigReader config_reader_make(const Spec *spec) {
    size_t count = spec->parameter_count;
    ConfigReader reader = {spec, allocate(count, sizeof(Text)), allocate(count, sizeof(Text *))};
    for (size_t i = 0; i < count; i++) {
        const Parameter *parameter = &spec->parameters[i];
        text_printf(&reader.names[i], "%s\"%s\":", i ? "" : "{", parameter->name);
        reader.values[i] = allocate(parameter->count, sizeof(Text));
        for (size_t j = 0; j < parameter->count; j++) {
            json_auto_t *value = value_to_json(parameter->values[j]);
            AUTO_FREE char *text = json_to_storable_line(value);
            text_printf(&reader.values[i][j], "%s%c", text, i + 1 < count ? ',' : '}');
        }
    }
    return reader;
}

static bool skip(const char **next, const Text *text) {
    for (size_t i = 0; i < text->length; i++) // the texts are too short for strncmp to pay
        if ((*next)[i] != text->bytes[i])
            return false;
    *next += text->length;
    return true;
}

// It knows only the spelling that measurements_commit stores.
static bool match(const ConfigReader *reader, const char *next, size_t *digits) {
    for (size_t i = 0; i < reader->spec->parameter_count; i++) {
        if (!skip(&next, &reader->names[i]))
            return false;
        for (digits[i] = 0; !skip(&next, &reader->values[i][digits[i]]);)
            if (++digits[i] == reader->spec->parameters[i].count)
                return false;
    }
    return true;
}

Point config_reader_point(const ConfigReader *reader, const char *config) {
    size_t digits[MOST_PARAMETERS];
    if (match(reader, config, digits))
        return space_join(reader->spec, digits);
    json_auto_t *parsed = json_loads(config, 0, NULL);
    return space_point(reader->spec, parsed);
}

void config_reader_free(ConfigReader *reader) {
    for (size_t i = 0; i < reader->spec->parameter_count; i++) {
        for (size_t j = 0; j < reader->spec->parameters[i].count; j++)
            text_free(&reader->values[i][j]);
        free(reader->values[i]);
        text_free(&reader->names[i]);
    }
    free(reader->values);
    free(reader->names);
}
