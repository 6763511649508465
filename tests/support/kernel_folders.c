#include "tests/support/kernel_folders.h"

const char *folder_with_kernel(const char *folder, const char *name, const char *changes) {
    json_t *spec = parse(read_file("tests/fixtures/listed/kernel.json"));
    merge_patch(spec, parse(format("{`name`: `%s`, `default`: {`PAUSE`: 2000},"
                                   " `parameters`: {`FAULT`: [0], `PAUSE`: [200, 2000]}}",
                                   name)));
    merge_patch(spec, parse(changes));
    write_file(format("%s/%s/kernel.json", folder, name), keep(json_to_line(spec)));
    write_file(format("%s/%s/twice.c", folder, name), read_file("tests/fixtures/listed/twice.c"));
    return sandbox(folder);
}

json_t *summary_of_kernel(const json_t *summary, const char *name) {
    const json_t *device = json_array_get(json_object_get(summary, "devices"), 0);
    size_t index;
    json_t *kernel;
    json_array_foreach (json_object_get(device, "kernels"), index, kernel)
        if (string_equal(json_text_at(kernel, "kernel"), name))
            return kernel;
    stop_test(__FILE__, __LINE__, "the summary lacks %s", name);
}
