// Follows a C or CUDA program's includes as its own flags would, in every branch and beyond the
// package. That finds the files that must also be copied, and the parameters that must be passed.
#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "core/base/base64.h"
#include "core/base/files.h"
#include "core/formats/compiler_flags.h"
#include "core/formats/source_scan.h"
#include "core/package/package.h"

enum { MOST_VISITED = 20000, DEEPEST_FOLDER = 8 };

typedef struct {
    Package *package;
    CompilerFlags flags;
    json_t *wanted;  // as keys: the macros on offer that no source in the package mentions
    json_t *visited; // paths, as keys
    // What macros could make a name or a path of.
    json_t *words;
    bool pastes, computes_includes;
    Error *error;
} Reach;

// A file is the package's if the way to it starts in the spec's folder.
typedef enum { OWNER_PACKAGE, OWNER_LIBRARY, OWNER_SYSTEM } Owner;

static void pass(Reach *reach, const char *name) {
    json_object_set_new(json_object_get(reach->package->reach, "macros"), name, json_true());
}

static void pass_those_in(Reach *reach, const json_t *identifiers) {
    const char *name;
    json_t *unused;
    json_object_foreach (reach->wanted, name, unused)
        if (json_object_get(identifiers, name))
            pass(reach, name);
}

static void add_words(json_t *words, const char *text, size_t length) {
    for (const char *next = text, *end = text + length; next < end; next++) {
        const char *start = next;
        while (next < end && is_identifier_character(*next))
            next++;
        if (next > start)
            json_object_setn_new(words, start, (size_t)(next - start), json_true());
    }
}

// Whether the name is a chain of the words, of digits and of punctuation.
static bool can_spell(const json_t *words, const char *name) {
    size_t length = strlen(name);
    AUTO_FREE bool *reached = allocate(length + 1, sizeof *reached);
    reached[0] = true;
    for (size_t start = 0; start < length; start++) {
        if (!reached[start])
            continue;
        reached[start + 1] |=
            !is_identifier_character(name[start]) || (start && isdigit((unsigned char)name[start]));
        for (size_t end = start + 1; end <= length; end++)
            reached[end] |= json_object_getn(words, name + start, end - start) != NULL;
    }
    return reached[length];
}

static void note_macro_use(Reach *reach, const char *source, Owner owner) {
    for (SourceToken token = source_token(source); token.kind != SOURCE_END;
         token = source_token_after(token)) {
        if (token.kind != SOURCE_DIRECTIVE)
            continue;
        SourceToken keyword = source_token(token.start + 1);
        bool computes =
            source_token_is(keyword, "include") && source_token_after(keyword).kind == SOURCE_WORD;
        reach->computes_includes |= computes;
        if (owner != OWNER_PACKAGE && !computes && !source_token_is(keyword, "define"))
            continue;
        reach->pastes |= owner == OWNER_PACKAGE && memmem(token.start, token.length, "##", 2);
        add_words(reach->words, token.start, token.length);
    }
}

// An exported C library has a copy of the sources for each configuration, but not of such a file.
static void note_shared_use(Reach *reach, const char *source, const char *path) {
    const Spec *spec = reach->package->spec;
    json_auto_t *used = json_object();
    source_scan_conditions(source, used);
    for (SourceToken token = source_token(source); token.kind != SOURCE_END;
         token = source_token_after(token))
        if (token.kind == SOURCE_WORD)
            json_object_setn_new(used, token.start, token.length, json_true());
    for (size_t i = 0; i < spec->parameter_count; i++)
        if (json_object_get(used, spec->parameters[i].name))
            json_object_set_new(reach->package->reach, "tuned_outside", json_printable(path));
}

static bool copy(Reach *reach, const char *path, const Text *content) {
    Package *package = reach->package;
    AUTO_FREE char *key = package_path(package, path);
    if (json_object_get(package->files, key))
        return true;
    if (json_object_size(package->files) == MOST_PACKAGE_FILES)
        return fail(reach->error, ERROR_INPUT, "the sources include more than %d files",
                    MOST_PACKAGE_FILES);
    json_object_set_new(package->files, key, base64_encode(content));
    json_object_set_new(json_object_get(package->reach, "files"), key, json_true());
    return true;
}

static bool visit(Reach *reach, const char *path, Owner owner);

static bool exists(const Reach *reach, const char *path) {
    AUTO_FREE char *on_disk = path_join(reach->package->folder, path);
    return is_file(on_disk);
}

static Owner owner_of(const Reach *reach, const char *path) {
    if (*path != '/')
        return OWNER_PACKAGE;
    for (const char **folder = reach->package->spec->include_dirs; *folder; folder++)
        if (string_starts_with(path, *folder) && path[strlen(*folder)] == '/')
            return OWNER_PACKAGE;
    return string_starts_with(path, "/usr/include/") ? OWNER_SYSTEM : OWNER_LIBRARY;
}

// The kernel is followed first, so its finds stand.
static void note_found(Reach *reach, const char *name, const char *place) {
    json_t *found = json_object_get(reach->package->reach, "found");
    AUTO_FREE char *key = package_path(reach->package, place);
    if (!json_object_get(found, name))
        json_object_set_new(
            found, name, owner_of(reach, place) == OWNER_PACKAGE ? json_string(key) : json_null());
}

static bool follow(Reach *reach, const char *includer, const json_t *include) {
    json_auto_t *places = compiler_flags_places(&reach->flags, includer, include);
    for (const char *const *folder = NAMES("/usr/local/include", "/usr/include");
         *folder && json_object_size(reach->wanted); folder++)
        json_array_append_new(places,
                              json_sprintf("%s/%s", *folder, json_text_at(include, "path")));
    AUTO_FREE const char **list = json_names(places);
    for (const char **place = list; *place; place++) {
        if (!exists(reach, *place))
            continue;
        if (!visit(reach, *place, owner_of(reach, *place)))
            return false;
        bool is_beside = place == list && json_is_true(json_object_get(include, "quoted"));
        if (!is_beside && owner_of(reach, includer) == OWNER_PACKAGE)
            note_found(reach, json_text_at(include, "path"), *place);
        if (!json_object_get(include, "next"))
            break;
    }
    return true;
}

static bool visit(Reach *reach, const char *path, Owner owner) {
    AUTO_FREE char *on_disk = path_join(reach->package->folder, path);
    AUTO_FREE char *normal = path_normalise(path);
    if (json_object_get(reach->visited, normal) || json_object_size(reach->visited) > MOST_VISITED)
        return true;
    json_object_set_new_nocheck(reach->visited, normal, json_true());
    AUTO_TEXT Text content = {0};
    Error unread; // the compiler will say so, if it comes to that file
    if (!file_read(on_disk, "source file", &content,
                   owner == OWNER_PACKAGE ? reach->error : &unread))
        return owner != OWNER_PACKAGE;
    if (owner == OWNER_PACKAGE && !copy(reach, path, &content))
        return false;
    json_auto_t *includes = json_array(), *identifiers = json_object();
    const char *source = text_string(&content);
    // The system's headers use many plain names for their own ends, which a macro would break.
    if (owner == OWNER_SYSTEM)
        source_scan_conditions(source, identifiers);
    else if (json_object_size(reach->wanted))
        source_scan(source, NULL, identifiers);
    source_scan_searches(source, includes);
    if (owner != OWNER_SYSTEM)
        note_macro_use(reach, source, owner);
    if (owner == OWNER_LIBRARY && reach->package->spec->traits->library == LIBRARY_OF_SOURCE)
        note_shared_use(reach, source, path);
    pass_those_in(reach, identifiers);
    for (size_t i = 0; i < json_array_size(includes); i++)
        if (!follow(reach, path, json_array_get(includes, i)))
            return false;
    return true;
}

// An include whose name is a macro may be any file that the macros' words can spell.
static bool visit_spelt(Reach *reach, const char *folder, int depth) {
    AUTO_FREE char *on_disk = path_join(reach->package->folder, folder);
    json_auto_t *entries = folder_list(on_disk);
    AUTO_FREE const char **names = json_names(entries);
    for (const char **name = names; *name; name++) {
        if (**name == '.' || !can_spell(reach->words, *name))
            continue;
        AUTO_FREE char *path = path_join(folder, *name);
        if (exists(reach, path) ? strchr(*name, '.') && !visit(reach, path, owner_of(reach, path))
                                : depth < DEEPEST_FOLDER && !visit_spelt(reach, path, depth + 1))
            return false;
    }
    return true;
}

static bool follow_computed_includes(Reach *reach) {
    for (size_t known = 0; reach->computes_includes && known < json_object_size(reach->visited);) {
        known = json_object_size(reach->visited);
        json_auto_t *folders = json_copy(reach->flags.folders);
        json_array_extend(folders, reach->flags.quote_folders);
        const char *path;
        json_t *unused;
        json_object_foreach (reach->visited, path, unused) {
            AUTO_FREE char *beside = path_folder(path);
            if (owner_of(reach, path) != OWNER_SYSTEM)
                json_array_intern(folders, json_string_nocheck(beside));
        }
        for (size_t i = 0; i < json_array_size(folders); i++)
            if (!visit_spelt(reach, json_string_value(json_array_get(folders, i)), 0))
                return false;
    }
    return true;
}

// A value such as "../impl.h" or <op.h> may itself be what is included.
static bool follow_value(Reach *reach, const char *source, const char *value) {
    add_words(reach->words, value, strlen(value));
    const char *open = strpbrk(value, "\"<");
    AUTO_FREE char *line = string_printf("#include %s", open ? open : "");
    json_auto_t *includes = json_array();
    source_scan(line, includes, NULL);
    return !reach->computes_includes || !json_array_size(includes) ||
           follow(reach, source, json_array_get(includes, 0));
}

static bool follow_values(Reach *reach, const char *source) {
    const Spec *spec = reach->package->spec;
    json_auto_t *values = json_copy(reach->flags.macros), *identifiers = json_object();
    for (size_t i = 0; i < json_array_size(values); i++) {
        const char *body = strchr(json_string_value(json_array_get(values, i)), '=');
        source_scan(body ? body : "", NULL, identifiers);
    }
    for (size_t i = 0; i < spec->parameter_count; i++) {
        for (size_t j = 0; j < spec->parameters[i].count; j++) {
            AUTO_TEXT Text value = {0};
            text_add_value(&value, spec->parameters[i].values[j]);
            json_array_append_new(values, json_string(text_string(&value)));
        }
    }
    for (size_t i = 0; i < spec->define_count; i++)
        json_array_append_new(values, json_string(spec->defines[i].value.text));
    pass_those_in(reach, identifiers);
    for (size_t i = 0; i < json_array_size(values); i++)
        if (!follow_value(reach, source, json_string_value(json_array_get(values, i))))
            return false;
    return true;
}

static bool copy_if_present(Reach *reach, const char *path) {
    AUTO_FREE char *on_disk = path_join(reach->package->folder, path);
    AUTO_TEXT Text content = {0};
    if (*path == '/' || !is_file(on_disk))
        return true;
    return file_read(on_disk, "file that the flags name", &content, reach->error) &&
           (memchr(text_string(&content), '\0', content.length)
                ? copy(reach, path, &content)
                : visit(reach, path, OWNER_PACKAGE));
}

static bool follow_flags(Reach *reach) {
    const CompilerFlags *flags = &reach->flags;
    size_t index, inner;
    json_t *name, *folder;
    json_array_foreach (flags->forced, index, name) {
        json_auto_t *include = json_pack("{sO sb}", "path", name, "quoted", true);
        if (!follow(reach, "", include))
            return false;
    }
    json_array_foreach (flags->operands, index, name)
        if (!copy_if_present(reach, json_string_value(name)))
            return false;
    json_array_foreach (flags->libraries, index, name) {
        json_array_foreach (flags->library_folders, inner, folder) {
            AUTO_FREE char *archive =
                string_printf("%s/lib%s.a", json_string_value(folder), json_string_value(name));
            if (!copy_if_present(reach, archive))
                return false;
        }
    }
    return true;
}

// A folder that only the workers have may hold a header that reads any of them.
static void pass_those_in_doubt(Reach *reach, const json_t *own_flags) {
    AUTO_COMPILER_FLAGS CompilerFlags own = compiler_flags_read(own_flags, reach->package->folder);
    bool is_blind = false;
    size_t index;
    json_t *item;
    json_array_foreach (own.folders, index, item)
        is_blind |= *json_string_value(item) == '/' && !is_folder(json_string_value(item));
    const char *name;
    json_object_foreach (reach->wanted, name, item)
        if (is_blind || (reach->pastes && can_spell(reach->words, name)))
            pass(reach, name);
}

static json_t *unmentioned_macros(const Package *package, json_t *identifiers) {
    const Spec *spec = package->spec;
    json_t *wanted = json_object(), *unused;
    for (size_t i = 0; i < spec->parameter_count; i++)
        json_object_set_new(wanted, spec->parameters[i].name, json_true());
    for (const char *const *name =
             NAMES("kernel_tuner", "grid_size_x", "grid_size_y", "grid_size_z", "block_size_x",
                   "block_size_y", "block_size_z");
         *name && spec->kernel_tuner_macros; name++)
        json_object_set_new(wanted, *name, json_true());
    const char *name;
    json_object_foreach (identifiers, name, unused)
        json_object_del(wanted, name);
    return wanted;
}

// With `include_dirs` before them, and the other programs' relative -I folders after.
static json_t *program_flags(const Spec *spec, const Program *program) {
    json_t *words = json_array();
    size_t listed = json_array_size(json_object_get(spec->document, "include_dirs"));
    for (size_t i = 0; i < listed; i++)
        json_array_append_new(words, json_sprintf("-I%s", spec->include_dirs[i]));
    for (const char **flag = program->flags; flag && *flag; flag++)
        json_array_append_new(words, json_string(*flag));
    for (const char **folder = spec->include_dirs + listed; *folder; folder++)
        json_array_append_new(words, json_sprintf("-I%s", *folder));
    return words;
}

static bool follow_program(Package *package, const Program *program, const char *source,
                           json_t *wanted, json_t *identifiers, Error *error) {
    const Spec *spec = package->spec;
    json_auto_t *own = program_flags(spec, program), *visited = json_object();
    json_auto_t *spelling = json_object();
    bool is_nvrtc = spec->traits->compiler_is_library && program->toolchain == TOOLCHAIN_NATIVE;
    json_auto_t *added = is_nvrtc ? NULL : environment_flags(spec->traits->host_code_needs_nvcc);
    json_auto_t *words = json_copy(own);
    json_array_extend(words, added);
    Reach reach = {package,  compiler_flags_read(words, package->folder),
                   wanted,   visited,
                   spelling, .error = error};
    bool followed = follow_flags(&reach) && visit(&reach, source, OWNER_PACKAGE) &&
                    follow_values(&reach, source) && follow_computed_includes(&reach);
    json_object_update(spelling, identifiers);
    pass_those_in_doubt(&reach, own);
    compiler_flags_free(&reach.flags);
    return followed;
}

bool package_follow_flags(Package *package, Error *error) {
    const Spec *spec = package->spec;
    if (spec->arrays || !spec->traits->runs_kernels)
        return true;
    json_auto_t *identifiers = package_identifiers(package), *none = json_object();
    json_auto_t *wanted = unmentioned_macros(package, identifiers);
    package->reach = json_pack("{s{} s{} s{}}", "files", "found", "macros");
    for (size_t i = 0; i < spec->variant_count; i++)
        if (spec->variants[i].source &&
            !follow_program(package, &spec->programs[PROGRAM_KERNEL], spec->variants[i].source,
                            wanted, identifiers, error))
            return false;
    for (int kind = PROGRAM_REFERENCE; kind < PROGRAM_COUNT; kind++)
        if (spec->programs[kind].source &&
            !follow_program(package, &spec->programs[kind], spec->programs[kind].source, none, none,
                            error))
            return false;
    return true;
}
