#include "core/formats/compiler_flags.h"

#include <stdlib.h>
#include <string.h>

#include "core/base/files.h"

enum { DEEPEST_RESPONSE_FILE = 8 };

// Expands response files and the lists for subprograms (-Wl,a,b), as a compiler driver does.
static void flatten(const json_t *words, const char *folder, int depth, json_t *flat) {
    size_t index;
    json_t *item;
    json_array_foreach (words, index, item) {
        const char *word = json_string_value(item);
        const char *previous = index ? json_string_value(json_array_get(words, index - 1)) : "";
        bool is_list = string_starts_with(word, "-Wl,") || string_starts_with(word, "-Wp,") ||
                       string_starts_with(word, "-Xcompiler=") ||
                       string_starts_with(word, "-Xlinker=");
        if (is_list || names_find(NAMES("-Xcompiler", "-Xlinker"), previous) >= 0) {
            json_auto_t *parts = json_split(is_list ? word + strcspn(word, ",=") + 1 : word, ",");
            json_array_extend(flat, parts);
            continue;
        }
        json_array_append_new(flat, json_string_nocheck(word + (*word == '@')));
        AUTO_FREE char *path = *word == '@' ? path_join(folder, word + 1) : NULL;
        AUTO_TEXT Text content = {0};
        Error absent;
        if (path && depth < DEEPEST_RESPONSE_FILE && is_file(path) &&
            file_read(path, "", &content, &absent)) {
            json_auto_t *inner = json_split(text_string(&content), " \t\r\n\"'");
            flatten(inner, folder, depth + 1, flat);
        }
    }
}

CompilerFlags compiler_flags_read(const json_t *words, const char *folder) {
    CompilerFlags flags = {json_array(), json_array(), json_array(), json_array(),
                           json_array(), json_array(), json_array()};
    json_auto_t *system = json_array(), *last = json_array(), *flat = json_array();
    json_auto_t *outputs = json_array();
    const struct {
        const char *name;
        json_t *values;
    } options[] = {{"-iquote", flags.quote_folders},
                   {"-I", flags.folders},
                   {"--include-path", flags.folders},
                   {"--include-directory", flags.folders},
                   {"-isystem", system},
                   {"--system-include", system},
                   {"-idirafter", last},
                   {"-include", flags.forced},
                   {"--include", flags.forced},
                   {"--pre-include", flags.forced},
                   {"-imacros", flags.forced},
                   {"-L", flags.library_folders},
                   {"--library-path", flags.library_folders},
                   {"-l", flags.libraries},
                   {"-D", flags.macros},
                   {"--define-macro", flags.macros},
                   {"-o", outputs},
                   {"-MF", outputs}};
    flatten(words, folder, 0, flat);
    AUTO_FREE const char **list = json_names(flat);
    for (const char **word = list; *word; word++) {
        size_t i = 0;
        while (i < COUNT_OF(options) && !string_starts_with(*word, options[i].name))
            i++;
        if (i == COUNT_OF(options)) {
            const char *value = **word == '-' ? strchr(*word, '=') : NULL; // as in -specs=FILE
            if (value || **word != '-')
                json_array_append_new(flags.operands,
                                      json_string_nocheck(value ? value + 1 : *word));
            continue;
        }
        const char *value = *word + strlen(options[i].name);
        value = *value || !word[1] ? value + (*value == '=') : *++word;
        if (*value)
            json_array_intern(options[i].values, json_string_nocheck(value));
    }
    json_array_extend(flags.folders, system);
    json_array_extend(flags.folders, last);
    return flags;
}

void compiler_flags_free(CompilerFlags *flags) {
    json_t *all[] = {flags->quote_folders, flags->folders,  flags->forced, flags->library_folders,
                     flags->libraries,     flags->operands, flags->macros};
    for (size_t i = 0; i < COUNT_OF(all); i++)
        json_decref(all[i]);
}

static void add_place(json_t *places, const char *folder, const char *name) {
    AUTO_FREE char *place = path_join(folder, name);
    json_array_intern(places, json_string_nocheck(place));
}

json_t *compiler_flags_places(const CompilerFlags *flags, const char *includer,
                              const json_t *include) {
    const char *name = json_text_at(include, "path");
    bool quoted = json_is_true(json_object_get(include, "quoted"));
    AUTO_FREE char *beside = path_folder(includer);
    json_t *places = json_array();
    if (quoted || *name == '/')
        add_place(places, beside, name);
    for (size_t i = 0; quoted && i < json_array_size(flags->quote_folders); i++)
        add_place(places, json_string_value(json_array_get(flags->quote_folders, i)), name);
    for (size_t i = 0; i < json_array_size(flags->folders); i++)
        add_place(places, json_string_value(json_array_get(flags->folders, i)), name);
    return places;
}

static json_t *variable_parts(const char *name, const char *separators) {
    return json_split(getenv(name) ? getenv(name) : "", separators);
}

json_t *c_compiler_words(void) {
    json_t *words = variable_parts("CC", " \t");
    if (json_array_size(words) == 0)
        json_array_append_new(words, json_string("cc"));
    return words;
}

static void add_folders(json_t *words, const char *option, const char *variable) {
    json_auto_t *folders = variable_parts(variable, ":");
    for (size_t i = 0; i < json_array_size(folders); i++) {
        json_array_append_new(words, json_string(option));
        json_array_append(words, json_array_get(folders, i));
    }
}

json_t *environment_flags(bool for_nvcc) {
    json_t *words = variable_parts(for_nvcc ? "NVCC_PREPEND_FLAGS" : "CC", " \t");
    while (json_array_size(words) && *json_string_value(json_array_get(words, 0)) != '-')
        json_array_remove(words, 0);
    json_auto_t *appended = for_nvcc ? variable_parts("NVCC_APPEND_FLAGS", " \t") : NULL;
    json_array_extend(words, appended);
    add_folders(words, "-I", "CPATH");
    add_folders(words, "-isystem", for_nvcc ? "CPLUS_INCLUDE_PATH" : "C_INCLUDE_PATH");
    add_folders(words, "-L", "LIBRARY_PATH");
    return words;
}
