#include "workers/backends/cuda/prelude.h"

#include <stdlib.h>
#include <string.h>

#include "core/base/json.h"
#include "core/formats/source_scan.h"

static bool unrolls_by_zero(const json_t *factors, SourceToken directive) {
    SourceToken pragma = source_token(directive.start + 1), unroll = source_token_after(pragma),
                factor = source_token_after(unroll);
    if (source_token_is(factor, "("))
        factor = source_token_after(factor);
    AUTO_FREE char *name = string_printf("%.*s", (int)factor.length, factor.start);
    return source_token_is(pragma, "pragma") && source_token_is(unroll, "unroll") &&
           factor.start < directive.start + directive.length &&
           string_equal(json_text_at(factors, name), "0");
}

char *source_with_prelude(const Compilation *compilation, const json_t *forced,
                          const char *source) {
    const json_t *factors = compilation->unroll_factors;
    Text text = {0};
    const char *name;
    json_t *value;
    json_object_foreach (compilation->defines, name, value)
        if (!json_object_get(factors, name)) // the blank line ends a value that ends in a backslash
            text_printf(&text, "#undef %s\n#define %s %s\n\n", name, name,
                        json_string_value(value));
    json_object_foreach ((json_t *)factors, name, value)
        text_printf(&text, "__attribute__((unused)) constexpr int %s = %s;\n", name,
                    json_string_value(value));
    size_t index;
    json_array_foreach (forced, index, value) {
        AUTO_FREE char *here =
            realpath(json_string_value(value), NULL); // as a compiler looks first
        const char *header = json_string_value(value);
        text_printf(&text, "#include \"%s\"\n", here && *header != '/' ? here : header);
    }
    text_add(&text, "#line 1\n");
    size_t start = text.length;
    text_add(&text, string_after_byte_order_mark(source));
    for (SourceToken token = source_token(text.bytes + start); token.kind != SOURCE_END;
         token = source_token_after(token))
        if (token.kind == SOURCE_DIRECTIVE && unrolls_by_zero(factors, token))
            for (char *next = (char *)token.start; next < token.start + token.length; next++)
                *next = *next == '\n' ? '\n' : ' ';
    return text_take(&text);
}
