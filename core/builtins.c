#include "core/builtins.h"

#include "core/files.h"

char *builtin_spec(const char *name) {
    AUTO_FREE char *relative = string_printf("kernels/%s/kernel.json", name);
    return path_beside_program(relative);
}

json_t *builtin_kernel_names(void) {
    AUTO_FREE char *folder = path_beside_program("kernels");
    json_t *names = folder_list(folder);
    for (size_t i = json_array_size(names); i-- > 0;) {
        AUTO_FREE char *spec = builtin_spec(json_string_value(json_array_get(names, i)));
        if (!is_file(spec))
            json_array_remove(names, i);
    }
    return names;
}
