#include "web/http/assets.h"

#include <stdint.h>
#include <string.h>

#include "core/base/text.h"

// The Makefile defines DASHBOARD_FILES, as paths in web/ each after a comma, and CHART_JS.
// Each file becomes its path, its length in eight bytes, and its content. An empty path ends them.
// clang-format off
#define EMBED(path, file)                                                                          \
    ".asciz \"" path "\"\n"                                                                        \
    ".quad 2f - 1f\n"                                                                              \
    "1: .incbin \"" file "\"\n"                                                                    \
    "2:\n"
__asm__(".pushsection .rodata\n"
        "embedded_assets:\n"
        ".irp file" DASHBOARD_FILES "\n"
        ".ifnb \\file\n"
        EMBED("/\\file", "web/\\file")
        ".endif\n"
        ".endr\n"
        EMBED("/dashboard/chart.js", CHART_JS)
        ".byte 0\n"
        ".popsection");
// clang-format on
extern const char embedded_assets[] __attribute__((visibility("hidden")));

static const char *type_of(const char *path) {
    static const char *const types[][2] = {{".html", "text/html; charset=utf-8"},
                                           {".js", "text/javascript; charset=utf-8"},
                                           {".css", "text/css; charset=utf-8"},
                                           {".txt", "text/plain; charset=utf-8"},
                                           {".json", "application/json"},
                                           {".svg", "image/svg+xml"},
                                           {".png", "image/png"}};
    const char *extension = strrchr(path, '.');
    for (size_t i = 0; extension && i < COUNT_OF(types); i++)
        if (string_equal(extension, types[i][0]))
            return types[i][1];
    return "application/octet-stream";
}

bool asset_find(const char *target, Asset *asset) {
    AUTO_FREE char *given = string_printf("%.*s", (int)strcspn(target, "?"), target);
    const char *wanted = string_equal(given, "/") ? "/dashboard/index.html" : given;
    for (const char *path = embedded_assets; *path;) {
        uint64_t length;
        const char *header = path + strlen(path) + 1, *bytes = header + sizeof length;
        memcpy(&length, header, sizeof length);
        if (string_equal(path, wanted)) {
            *asset = (Asset){bytes, length, type_of(path)};
            return true;
        }
        path = bytes + length;
    }
    return false;
}
