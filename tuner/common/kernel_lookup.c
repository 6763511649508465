#include "tuner/common/kernel_lookup.h"

#include <unistd.h>

#include "core/base/files.h"
#include "core/base/json.h"
#include "core/formats/recording/recording.h"
#include "tuner/common/console.h"

char *kernel_locate(const char *kernel, Error *error) {
    AUTO_FREE char *within = path_join(kernel, "kernel.json");
    if (*kernel && is_file(within))
        return string_copy(within);
    json_auto_t *builtins = builtin_kernel_names();
    AUTO_FREE const char **names = json_names(builtins);
    if (names_find(names, kernel) >= 0) // before a program or folder that merely shares the name
        return builtin_spec(kernel);
    if (is_folder(kernel))
        error_set(error, ERROR_INPUT, "folder \"%s\" holds no kernel.json", kernel);
    else if (access(kernel, F_OK) == 0 || strpbrk(kernel, "/."))
        return string_copy(kernel);
    else
        error_unknown_name(error, "kernel", kernel, names);
    return NULL;
}

void say_spec_notes(const Spec *spec) {
    if (spec->recording && *spec->recording->omissions)
        say("%s", spec->recording->omissions);
    say_notes(spec->advice.notes);
}

Package *kernel_load(const char *kernel, Error *error) {
    AUTO_FREE char *path = kernel_locate(kernel, error);
    Package *package = path ? package_load(path, error) : NULL;
    if (package)
        say_spec_notes(package->spec);
    return package;
}
