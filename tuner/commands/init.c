#include <ctype.h>
#include <stdlib.h>
#include <unistd.h>

#include "core/base/files.h"
#include "core/formats/spec/gaps.h"
#include "core/formats/spec_file.h"
#include "tuner/commands/commands.h"
#include "tuner/common/console.h"
#include "tuner/init/draft.h"
#include "tuner/init/trial_compile.h"

static bool read_defines(const Arguments *arguments, json_t *defines, Error *error) {
    AUTO_FREE const char **given = json_names(option_list(arguments, "--define"));
    for (const char **define = given; *define; define++) {
        AUTO_FREE char *name = string_copy_part(*define, strcspn(*define, "="));
        const char *value = (*define)[strlen(name)] ? *define + strlen(name) + 1 : "1";
        if (!string_is_identifier(name) || strpbrk(value, "\r\n") ||
            json_object_set_new(defines, name, json_string(value)) != 0)
            return fail(error, ERROR_INPUT, "--define: expected NAME or NAME=VALUE, not \"%s\"",
                        *define);
    }
    return true;
}

static json_t *draft_from_source(const Arguments *arguments, bool is_cuda, Error *error) {
    AUTO_FREE const char **folders = json_names(option_list(arguments, "--include"));
    for (const char **folder = folders; *folder; folder++) {
        if (!is_folder(*folder)) {
            error_set(error, ERROR_INPUT, "--include: \"%s\" is not a folder", *folder);
            return NULL;
        }
    }
    json_auto_t *defines = json_object();
    json_auto_t *remarks = json_array();
    SourceOptions options = {
        arguments->operands[0],  is_cuda, folders, defines, option_list(arguments, "--tune"),
        .compile = trial_compile};
    json_t *spec = read_defines(arguments, defines, error)
                       ? spec_draft(&options, option_text(arguments, "--function"), remarks, error)
                       : NULL;
    say_notes(remarks);
    if (spec)
        say("Results will be checked against the default configuration, until \"reference\" names "
            "a program.");
    return spec;
}

static json_t *translate(const char *path, Error *error) {
    Spec *spec = spec_load(path, spec_parse_or_translate, error);
    json_t *document = spec && spec->advice.notes ? json_incref(spec->document) : NULL;
    if (document)
        say_notes(spec->advice.notes);
    else if (spec)
        error_set(error, ERROR_INPUT, "\"%s\" can be tuned as it is", path);
    spec_free(spec);
    return document;
}

// Rewrites a path that starts from one folder to start from another.
static void move_path(json_t *path, const char *from, const char *to, bool keeps_absolute) {
    const char *text = json_string_value(path);
    if (!text || string_starts_with(text, GAP_MARK) || (keeps_absolute && *text == '/'))
        return;
    AUTO_FREE char *joined = path_join(from, text);
    AUTO_FREE char *folder = is_folder(joined) ? string_copy(joined) : path_folder(joined);
    AUTO_FREE char *way = path_between(to, folder);
    AUTO_FREE char *moved = path_join(way, is_folder(joined) ? "." : basename(joined));
    AUTO_FREE char *plain = path_normalise(moved);
    json_string_set(path, *plain ? plain : ".");
}

static void move_paths(json_t *spec, const char *from, const char *to) {
    const char *name;
    size_t index;
    json_t *item;
    move_path(json_object_get(spec, "source"), from, to, false);
    json_array_foreach (json_object_get(spec, "include_dirs"), index, item)
        move_path(item, from, to, true);
    json_object_foreach (json_object_get(spec, "tensors"), name, item)
        move_path(json_object_get(json_object_get(item, "fill"), "file"), from, to, false);
    json_array_foreach (json_object_get(spec, "flags"), index, item) {
        if (!string_starts_with(json_string_value(item), "-I") || !json_string_value(item)[2])
            continue;
        json_auto_t *folder = json_string(json_string_value(item) + 2);
        move_path(folder, from, to, true);
        json_array_set_new(json_object_get(spec, "flags"), index,
                           json_sprintf("-I%s", json_string_value(folder)));
    }
}

// A launch's keys go on lines of their own, so that each gap is easy to find.
static void add_spec(Text *text, const json_t *spec) {
    const char *key, *separator = "{";
    json_t *value;
    json_object_foreach ((json_t *)spec, key, value) {
        AUTO_TEXT Text member = {0};
        text_add_json(&member, value, names_find(NAMES("launches", "shapes"), key) >= 0 ? 2 : 1);
        text_printf(text, "%s\n  \"%s\": ", separator, key);
        for (const char *next = member.bytes; *next; next++)
            text_printf(text, *next == '\n' ? "%c  " : "%c", *next);
        separator = ",";
    }
    text_add(text, "\n}\n");
}

static void say_what_is_left(const char *path, const Text *text) {
    Error left;
    Spec *spec = spec_parse(path, text->bytes, text->length, &left);
    say("Wrote %s.", path);
    if (!spec)
        say("%s", left.message);
    say("Look over its guesses, then: tiletune tune %s", path);
    spec_free(spec);
}

static bool init(const Arguments *arguments, Error *error) {
    const char *source = arguments->operands[0], *given = option_text(arguments, "--output");
    const char *dot = strrchr(basename(source), '.');
    AUTO_FREE char *extension = string_copy(dot ? dot : "");
    for (char *next = extension; *next; next++)
        *next = (char)tolower((unsigned char)*next);
    enum { KIND_T1, KIND_C };
    int kind = names_find(NAMES(".json", ".c", ".cu", ".cuh"), extension);
    if (kind < 0)
        return fail(error, ERROR_INPUT,
                    "\"%s\" is not a .cu, .cuh or .c source, or a T1 file in .json", source);
    for (const char *const *option = NAMES("--function", "--include", "--define", "--tune");
         *option; option++)
        if (kind == KIND_T1 && option_text(arguments, *option))
            return fail(error, ERROR_INPUT, "%s is for a source, not for a T1 file", *option);
    AUTO_FREE char *beside = path_folder(source);
    bool prints = given && string_equal(given, "-");
    AUTO_FREE char *usual = path_join(beside, "kernel.json");
    AUTO_FREE char *output = given && !prints ? string_copy(given) : path_normalise(usual);
    AUTO_FREE char *folder = path_folder(output);
    if (!prints && access(output, F_OK) == 0)
        return fail(error, ERROR_INPUT, "\"%s\" exists; remove it, or name another with --output",
                    output);
    if (given && !prints && !is_folder(folder))
        return fail(error, ERROR_INPUT, "--output: \"%s\" is not a folder", folder);
    json_auto_t *spec = kind == KIND_T1 ? translate(source, error)
                                        : draft_from_source(arguments, kind != KIND_C, error);
    if (!spec)
        return false;
    move_paths(spec, kind == KIND_T1 ? beside : ".", folder);
    AUTO_TEXT Text text = {0};
    add_spec(&text, spec);
    if (prints)
        return print_text(&text, error);
    if (!file_replace(output, text.bytes, text.length, error))
        return false;
    say_what_is_left(output, &text);
    return true;
}

const Subcommand init_command = {
    .name = "init",
    .operands = "SOURCE",
    .summary = "Write a starting spec from a CUDA or C source, or from a T1 file",
    .example = "kernel.cu",
    .fewest_operands = 1,
    .most_operands = 1,
    .options =
        (const Option[]){{"--function", "NAME", .help = "the kernel, if the source has several"},
                         {"--include", "FOLDER", "where its headers are; may be repeated", "-I",
                          .repeats = true},
                         {"--define", "NAME=VALUE", "a macro that is not tuned; may be repeated",
                          "-D", .repeats = true},
                         {"--tune", "NAME",
                          "a constant of the source to make a parameter; may be repeated",
                          .repeats = true},
                         {"--output", "FILE", "default: kernel.json beside the source; - prints it",
                          .short_name = "-o"},
                         {0}},
    .run = init,
};
