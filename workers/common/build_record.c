#include "workers/common/build_record.h"

#include <ctype.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "core/base/environment.h"
#include "core/base/files.h"
#include "core/base/process.h"
#include "core/formats/compiler_flags.h"
#include "core/formats/source_scan.h"
#include "core/package/dependencies.h"

enum { LARGEST_SCRIPT = 1 << 20 };

static struct {
    struct timespec began;
    json_t *words, *read; // `read` has paths for keys
} compile;

typedef struct {
    json_t *record;
    CompilerFlags flags;
    const char *pool;
    json_t *scanned;  // paths, as keys
    bool is_reported; // the compiler said what it read
    bool has_system_folders;
} Recorder;

// GCC would cut a path at a space, and a build command may change its folder.
static void ask_for_report(const char *variable, const char *folder) {
    AUTO_FREE char *path = path_join(folder, variable);
    int file = open(path, O_RDWR | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    AUTO_FREE char *plain = string_printf("/proc/%d/fd/%d", getpid(), file);
    if (file >= 0)
        setenv(variable, strchr(path, ' ') ? plain : path, 1);
}

void build_record_begin(const char *folder) {
    clock_gettime(CLOCK_REALTIME_COARSE, &compile.began);
    compile.words = json_array();
    compile.read = json_object();
    ask_for_report("SUNPRO_DEPENDENCIES", folder);
    ask_for_report("CC_PRINT_HEADERS_FILE", folder);
    setenv("CC_PRINT_HEADERS", "1", 1);
    unsetenv("DEPENDENCIES_OUTPUT"); // GCC would prefer it
}

void build_record_command(const json_t *words) {
    json_array_extend(compile.words, (json_t *)words);
}

void build_record_file(const char *path) {
    if (compile.read && is_file(path))
        json_object_set_new_nocheck(compile.read, path, json_true());
}

// GCC writes rules for make, and Clang a path a line.
static void take_report(const char *variable, const char *separators) {
    AUTO_TEXT Text report = {0};
    Error absent;
    if (!getenv(variable) || !file_read(getenv(variable), "", &report, &absent))
        return;
    for (const char *next = text_string(&report); *next; next += *next != '\0') {
        AUTO_TEXT Text path = {0};
        for (; *next && !strchr(separators, *next); next++) {
            next += (*next == '\\' && next[1] && strchr(" #\\\"", next[1])) ||
                    string_starts_with(next, "$$");
            text_append(&path, next, 1);
        }
        build_record_file(text_string(&path));
    }
}

static bool is_under(const char *path, const char *folder) {
    size_t length = strlen(folder);
    return length && string_starts_with(path, folder) &&
           (path[length] == '/' || folder[length - 1] == '/');
}

static bool is_outside(const Recorder *recorder, const char *path) {
    AUTO_FREE char *real = realpath(path, NULL);
    return real ? !is_under(real, recorder->pool) : *path == '/' && !is_under(path, recorder->pool);
}

static bool is_under_any(const char *path, const json_t *folders) {
    for (size_t i = 0; i < json_array_size(folders); i++)
        if (is_under(path, json_string_value(json_array_get(folders, i))))
            return true;
    return false;
}

static bool was_written_meanwhile(const char *path) {
    struct stat status;
    if (stat(path, &status) != 0 || status.st_ctime > time(NULL))
        return false;
    return status.st_ctime != compile.began.tv_sec ? status.st_ctime > compile.began.tv_sec
                                                   : status.st_ctim.tv_nsec > compile.began.tv_nsec;
}

// Links stay in the name, so that pointing one elsewhere counts as a change.
static void add_file(Recorder *recorder, DependencyKind kind, const char *path) {
    if (!is_outside(recorder, path))
        return;
    AUTO_FREE char *normal = path_normalise(path);
    AUTO_FREE char *real = realpath(path, NULL);
    AUTO_FREE char *real_of_normal = realpath(normal, NULL);
    bool is_same = !real || (real_of_normal && string_equal(real, real_of_normal));
    dependencies_add(recorder->record, kind, *path != '/' ? real : is_same ? normal : path);
    if (was_written_meanwhile(path))
        json_object_set_new(recorder->record, "unsettled", json_true());
}

static void add_header(Recorder *recorder, const char *path);

// A header that appears earlier in the search would be read instead, so absence is noted too.
static void search(Recorder *recorder, const char *includer, const json_t *include) {
    json_auto_t *places = compiler_flags_places(&recorder->flags, includer, include);
    AUTO_FREE const char **list = json_names(places);
    for (const char **place = list; *place; place++) {
        if (!is_file(*place)) {
            add_file(recorder, DEPENDENCY_FILE, *place);
            continue;
        }
        if (!recorder->is_reported || json_object_get(include, "tested"))
            add_header(recorder, *place);
        if (!json_object_get(include, "next"))
            return;
    }
    if (json_object_get(include, "tested") && recorder->has_system_folders)
        json_object_set_new(recorder->record, "incomplete", json_true());
}

static void add_header(Recorder *recorder, const char *path) {
    AUTO_FREE char *normal = path_normalise(path);
    if (json_object_get(recorder->scanned, normal))
        return;
    json_object_set_new_nocheck(recorder->scanned, normal, json_true());
    add_file(recorder, DEPENDENCY_FILE, path);
    AUTO_TEXT Text content = {0};
    json_auto_t *includes = json_array();
    Error unread;
    if (file_read(path, "", &content, &unread))
        source_scan_searches(text_string(&content), includes);
    for (size_t i = 0; i < json_array_size(includes); i++)
        search(recorder, path, json_array_get(includes, i));
}

static bool is_systems(const Recorder *recorder, const char *path) {
    const CompilerFlags *flags = &recorder->flags;
    json_auto_t *name = json_string_nocheck(path);
    return is_outside(recorder, path) && !is_under_any(path, flags->folders) &&
           !is_under_any(path, flags->quote_folders) && json_array_find(flags->forced, name) < 0;
}

static void add_headers(Recorder *recorder, const Compilation *compilation) {
    const char *path;
    json_t *item;
    json_object_foreach (compile.read, path, item) {
        if (is_systems(recorder, path))
            add_file(recorder, DEPENDENCY_SYSTEM_FILE, path);
        else
            add_header(recorder, path);
    }
    add_header(recorder, compilation->source);
    size_t index;
    json_array_foreach (recorder->flags.forced, index, item) {
        json_auto_t *include = json_pack("{sO sb}", "path", item, "quoted", true);
        search(recorder, "", include);
    }
}

static bool add_library(Recorder *recorder, const json_t *folders, const char *name) {
    bool found = false;
    for (size_t i = 0; !found && i < json_array_size(folders); i++) {
        const char *folder = json_string_value(json_array_get(folders, i));
        for (const char *const *ending = NAMES(".so", ".a"); *ending; ending++) {
            AUTO_FREE char *path = *name == ':'
                                       ? path_join(folder, name + 1)
                                       : string_printf("%s/lib%s%s", folder, name, *ending);
            add_file(recorder, is_under(path, "/usr") ? DEPENDENCY_SYSTEM_FILE : DEPENDENCY_FILE,
                     path);
            found |= is_file(path);
        }
    }
    return found;
}

static void add_libraries(Recorder *recorder) {
    const char *setting = getenv("LD_LIBRARY_PATH");
    json_auto_t *loaded_from = json_split(setting ? setting : "", ":");
    json_auto_t *local = json_pack("[s]", "/usr/local/lib");
    AUTO_FREE const char **names = json_names(recorder->flags.libraries);
    for (const char **name = names; *name; name++) {
        if (names_find(NAMES("m", "c", "dl", "rt", "pthread"), *name) >= 0)
            continue;
        if (!add_library(recorder, recorder->flags.library_folders, *name))
            add_library(recorder, local, *name);
        add_library(recorder, loaded_from, *name);
        dependencies_add(recorder->record, DEPENDENCY_SEARCH_PATH, "LIBRARY_PATH");
        dependencies_add(recorder->record, DEPENDENCY_SEARCH_PATH, "LD_LIBRARY_PATH");
    }
}

static void add_variables(json_t *record, DependencyKind kind, const char *const *names) {
    for (; *names; names++)
        dependencies_add(record, kind, *names);
}

static void add_mentioned_variables(json_t *record, const char *script) {
    for (const char *next = script; (next = strchr(next, '$'));) {
        next += 1 + strspn(next + 1, "{(");
        size_t length = 0;
        while (is_identifier_character(next[length]))
            length++;
        AUTO_FREE char *name = string_copy_part(next, length);
        if (isupper((unsigned char)*name) && !string_starts_with(name, "TILETUNE_") &&
            names_find(NAMES("HOME", "PATH", "PWD", "OLDPWD", "TMPDIR", "SHLVL", "USER"), name) < 0)
            dependencies_add(record,
                             strstr(name, "PATH") || strstr(name, "HOME") ? DEPENDENCY_SEARCH_PATH
                                                                          : DEPENDENCY_VARIABLE,
                             name);
    }
}

// A script steers the compiler as a command does, so its words count as the command's.
static void add_script(json_t *record, const char *script, json_t *words) {
    json_auto_t *lines = json_split(script, "\n");
    for (size_t i = 0; i < json_array_size(lines); i++) {
        const char *line = json_string_value(json_array_get(lines, i));
        if (*line == '#')
            continue;
        json_auto_t *parts = json_split(line, " \t\r\"';|&()");
        json_array_extend(words, parts);
        add_mentioned_variables(record, line);
    }
}

static bool has_ending(const char *path, const char *const *endings) {
    const char *dot = strrchr(path, '.');
    return dot && names_find(endings, dot + 1) >= 0;
}

static json_t *words_of_scripts(json_t *record, const Compilation *compilation) {
    bool is_own = compilation->toolchain == TOOLCHAIN_COMMAND;
    json_t *words = json_array();
    AUTO_FREE const char **given = json_names(compile.words);
    for (const char **word = given; *word; word++) {
        Error absent;
        AUTO_FREE char *program = word == given ? program_find(*word, &absent) : NULL;
        const char *path = program ? program : *word;
        bool runs_make = is_own && string_equal(basename(*word), "make");
        path = runs_make ? "Makefile" : path;
        AUTO_TEXT Text content = {0};
        if (is_own && word > given && string_equal(word[-1], "-c") && !is_file(*word))
            add_script(record, *word, words);
        else if (is_file(path) && file_read_within(path, "", LARGEST_SCRIPT, &content, &absent) &&
                 (runs_make || string_starts_with(text_string(&content), "#!") ||
                  has_ending(path, NAMES("sh", "bash", "mk"))))
            add_script(record, text_string(&content), words);
        if (runs_make)
            add_variables(
                record, DEPENDENCY_VARIABLE,
                NAMES("CC", "CXX", "CFLAGS", "CXXFLAGS", "CPPFLAGS", "LDFLAGS", "LDLIBS"));
    }
    return words;
}

// A script may also name its logs, which are no inputs.
static void add_operands(Recorder *recorder, const Compilation *compilation) {
    const char *const *inputs =
        NAMES("c", "cc", "cpp", "cu", "h", "s", "S", "o", "a", "so", "ld", "sh", "py", "mk", "rsp");
    AUTO_FREE const char **words = json_names(recorder->flags.operands);
    AUTO_COMPILER_FLAGS CompilerFlags given = compiler_flags_read(compile.words, ".");
    for (const char **word = words; *word; word++) {
        Error absent;
        json_auto_t *name = json_string_nocheck(*word);
        AUTO_FREE char *program = program_find(*word, &absent);
        bool is_input = has_ending(*word, inputs);
        if (program && !is_input && !is_outside(recorder, program))
            continue;
        if (program && !is_input && compilation->toolchain == TOOLCHAIN_COMMAND)
            dependencies_add(recorder->record,
                             is_under(program, "/usr") || is_under(program, "/bin") || **word != '/'
                                 ? DEPENDENCY_PROGRAM
                                 : DEPENDENCY_FILE,
                             *word);
        else if (is_file(*word) && !was_written_meanwhile(*word) &&
                 (is_input || (!program && json_array_find(given.operands, name) >= 0)))
            add_file(recorder, DEPENDENCY_FILE, *word);
    }
}

// Package managers install these apart from nvcc, so its version does not vouch for them.
static void add_toolkit(json_t *record, const char *nvcc) {
    AUTO_FREE char *real = realpath(nvcc, NULL);
    AUTO_FREE char *folder = path_folder(real ? real : nvcc);
    for (const char *const *part = NAMES("nvcc.profile", "ptxas", "../nvvm/bin/cicc",
                                         "../nvvm/libdevice/libdevice.10.bc");
         *part; part++) {
        AUTO_FREE char *path = path_join(folder, *part);
        AUTO_FREE char *normal = path_normalise(path);
        dependencies_add(record, DEPENDENCY_SYSTEM_FILE, normal);
    }
}

static void add_host_compiler(json_t *record, const char *named) {
    AUTO_FREE char *within = path_join(named, "gcc");
    dependencies_add(record, DEPENDENCY_PROGRAM, is_folder(named) ? within : named);
}

static void add_named_host_compilers(json_t *record, const json_t *words) {
    AUTO_FREE const char **list = json_names(words);
    for (const char **word = list; *word; word++) {
        const char *equals = strchrnul(*word, '=');
        AUTO_FREE char *option = string_copy_part(*word, (size_t)(equals - *word));
        if (names_find(NAMES("-ccbin", "--compiler-bindir"), option) >= 0 && (*equals || word[1]))
            add_host_compiler(record, *equals ? equals + 1 : word[1]);
    }
}

static void add_environment(json_t *record, const Compilation *compilation, bool uses_nvcc) {
    add_variables(record, DEPENDENCY_SEARCH_PATH,
                  NAMES("CPATH", "GCC_EXEC_PREFIX", "COMPILER_PATH"));
    dependencies_add(record, DEPENDENCY_VARIABLE, "CCC_OVERRIDE_OPTIONS");
    bool is_own = compilation->toolchain == TOOLCHAIN_COMMAND;
    if (uses_nvcc || is_own)
        dependencies_add(record, DEPENDENCY_SEARCH_PATH, "CPLUS_INCLUDE_PATH");
    if (!uses_nvcc || is_own)
        dependencies_add(record, DEPENDENCY_SEARCH_PATH, "C_INCLUDE_PATH");
    if (!uses_nvcc && !is_own)
        dependencies_add(record, DEPENDENCY_VARIABLE, "CC");
    if (!uses_nvcc)
        return;
    add_variables(record, DEPENDENCY_VARIABLE,
                  NAMES("NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS", "NVCC_CCBIN", "PTXAS_FLAGS"));
    add_variables(record, DEPENDENCY_PROGRAM, NAMES("gcc", "nvcc"));
    if (environment_value("NVCC_CCBIN"))
        add_host_compiler(record, environment_value("NVCC_CCBIN"));
    dependencies_add(record, DEPENDENCY_SEARCH_PATH, "TILETUNE_NVCC");
    const char *nvcc = json_string_value(json_array_get(compile.words, 0));
    if (is_own || !nvcc)
        return;
    dependencies_add(record, DEPENDENCY_PROGRAM, nvcc); // it may be a wrapper that adds flags
    add_toolkit(record, nvcc);
}

// The package could not foresee a folder that only a wrapper names, or that only this machine has.
static void add_unpassed(Recorder *recorder, const Compilation *compilation) {
    const json_t *withheld = compilation->withheld;
    const char *path;
    json_t *item;
    json_object_foreach (json_array_size(withheld) ? compile.read : NULL, path, item) {
        AUTO_TEXT Text content = {0};
        json_auto_t *tested = json_object();
        Error unread;
        if (is_outside(recorder, path) && file_read(path, "", &content, &unread))
            source_scan_conditions(text_string(&content), tested);
        for (size_t i = 0; i < json_array_size(withheld); i++)
            if (json_object_get(tested, json_string_value(json_array_get(withheld, i))))
                json_object_set_new(recorder->record, "unpassed",
                                    json_pack("{sO so}", "parameter", json_array_get(withheld, i),
                                              "file", json_printable(path)));
    }
}

json_t *build_record_end(const Compilation *compilation, const char *pool_folder) {
    if (!compile.read) // it never began
        return json_object();
    take_report("SUNPRO_DEPENDENCIES", " \n");
    take_report("CC_PRINT_HEADERS_FILE", "\n");
    json_t *record = json_object();
    bool uses_nvcc = compilation->traits->host_code_needs_nvcc;
    json_auto_t *words = json_copy(compile.words), *scanned = json_object();
    bool is_program =
        !compilation->traits->compiler_is_library || compilation->toolchain != TOOLCHAIN_NATIVE;
    if (is_program) {
        json_auto_t *scripts = words_of_scripts(record, compilation);
        json_auto_t *added = environment_flags(uses_nvcc);
        json_array_extend(words, scripts);
        json_array_extend(words, added);
        add_environment(record, compilation, uses_nvcc);
        add_named_host_compilers(record, words);
    }
    AUTO_FREE char *pool = realpath(pool_folder, NULL);
    Recorder recorder = {record,  compiler_flags_read(words, "."),    pool ? pool : "",
                         scanned, json_object_size(compile.read) > 0, is_program};
    if (is_program && !recorder.is_reported)
        json_object_set_new(record, "incomplete", json_true());
    add_headers(&recorder, compilation);
    add_libraries(&recorder);
    add_operands(&recorder, compilation);
    add_unpassed(&recorder, compilation);
    compiler_flags_free(&recorder.flags);
    return record;
}
