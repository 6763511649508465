#include "export/formats.h"

const char *const export_format_names[] = {EXPORT_FORMATS(FORMAT_NAME, FORMAT_NAME) NULL};
const ExportFormat *const export_formats[] = {EXPORT_FORMATS(FORMAT_ADDRESS, FORMAT_ADDRESS) NULL};

const ExportFormat *export_format_find(const char *name, Error *error) {
    int index = name ? names_find(export_format_names, name) : 0;
    if (index >= 0)
        return export_formats[index];
    error_unknown_name(error, "format", name, export_format_names);
    return NULL;
}

const char *export_format_name(const ExportFormat *format) {
    size_t index = 0;
    while (export_formats[index] && export_formats[index] != format)
        index++;
    return export_format_names[index];
}

bool export_format_suits(const ExportFormat *format, const Spec *spec) {
    if (format->write_set)
        return false;
    return !format->needs_binaries ||
           (spec->traits->library != LIBRARY_NONE && spec_is_native(spec) &&
            !(format->needs_host_binaries && spec->traits->on_host));
}

static bool takes_prefix(const ExportFormat *format) {
    return format->takes_prefix;
}

static bool takes_size_key(const ExportFormat *format) {
    return format->takes_size_key;
}

// As in "--prefix is for a header or a library".
static bool refuse_option(const char *option, bool takes(const ExportFormat *), const char *article,
                          Error *error) {
    AUTO_TEXT Text names = {0};
    for (size_t i = 0; export_formats[i]; i++) {
        if (takes(export_formats[i])) {
            text_separate(&names, " or ");
            text_printf(&names, "%s%s", article, export_format_names[i]);
        }
    }
    return fail(error, ERROR_INPUT, "%s is for %s", option, text_string(&names));
}

bool export_format_check(const ExportFormat *format, const Export *export,
                         const char *prefix_option, Error *error) {
    if ((export->size_key || export->file_name) && !format->takes_size_key)
        return refuse_option(export->size_key ? export->size_key_option : "--file-name",
                             takes_size_key, "", error);
    if (export->prefix && !format->takes_prefix)
        return refuse_option(prefix_option, takes_prefix, "a ", error);
    return !export->prefix || string_is_identifier(export->prefix) ||
           fail(error, ERROR_INPUT, "%s: \"%s\" is not a C identifier", prefix_option,
                export->prefix);
}
