#include "export/c/device_variables.h"

#include "core/base/base64.h"
#include "core/device/cubin.h"
#include "core/formats/source_scan.h"

static void add_constexpr_names(const char *source, json_t *names) {
    bool declaring = false;
    SourceToken last = {0};
    for (SourceToken token = source_token(source); token.kind != SOURCE_END;
         last = token, token = source_token_after(token)) {
        bool follows_name = last.kind == SOURCE_WORD;
        if (source_token_is(token, "constexpr"))
            declaring = !source_token_is(last, "if");
        else if (source_token_is(token, ";") ||
                 (source_token_is(token, "{") && source_token_is(last, ")")))
            declaring = false;
        else if (declaring && follows_name &&
                 (source_token_is(token, "=") || source_token_is(token, "[")))
            json_object_setn_new(names, last.start, last.length, json_true());
    }
}

static bool is_named(const char *symbol, json_t *names) {
    const char *name;
    json_t *unused;
    json_object_foreach (names, name, unused) {
        AUTO_FREE char *mangled = string_printf("%zu%s", strlen(name), name);
        const char *found = string_starts_with(symbol, "_Z") ? strstr(symbol, mangled) : NULL;
        const char *rest = found ? found + strlen(mangled) : NULL;
        if (string_equal(symbol, name) ||
            (rest && (!*rest || string_equal(rest, "E") || *rest == 'I')))
            return true;
    }
    return false;
}

bool has_device_variables(const Package *package, const Text *cubin) {
    json_auto_t *symbols = cubin_writable_variables(cubin), *constants = json_object();
    const char *path;
    json_t *encoded;
    json_object_foreach (package->files, path, encoded) {
        AUTO_TEXT Text source = base64_decode(encoded);
        add_constexpr_names(text_string(&source), constants);
    }
    for (size_t i = 0; i < json_array_size(symbols); i++)
        if (!is_named(json_string_value(json_array_get(symbols, i)), constants))
            return true;
    return false;
}
