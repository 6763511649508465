#include "core/spec/builtins.h"

#include "core/base/files.h"

char *builtins_folder(void) {
    AUTO_FREE char *installed = path_beside_program("lib/tiletune/kernels");
    return is_folder(installed) ? string_copy(installed) : path_beside_program("kernels");
}

char *builtin_spec(const char *name) {
    AUTO_FREE char *folder = builtins_folder();
    return string_printf("%s/%s/kernel.json", folder, name);
}

json_t *builtin_kernel_names(void) {
    AUTO_FREE char *folder = builtins_folder();
    json_t *names = folder_list(folder);
    for (size_t i = json_array_size(names); i-- > 0;) {
        AUTO_FREE char *spec = builtin_spec(json_string_value(json_array_get(names, i)));
        if (!is_file(spec))
            json_array_remove(names, i);
    }
    return names;
}
