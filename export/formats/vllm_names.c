#include "export/formats/vllm_names.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "core/formats/recording/recording.h"

// In either letter case, unless the shape has both.
static const json_t *key_of(const Target *target, const char *wanted) {
    const char *key;
    json_t *value, *exact = json_object_get(target->shape, wanted);
    json_object_foreach (target->shape, key, value)
        if (!exact && strcasecmp(key, wanted) == 0)
            return value;
    return exact;
}

static bool is_mixture_of_experts(const Target *target) {
    return key_of(target, "E") && key_of(target, "N");
}

static void add_part(Text *name, const char *part) {
    for (; *part; part++)
        text_append(name, *part == '/' ? "_" : part, 1);
}

static char *text_of(const json_t *json) {
    Text text = {0};
    Value value;
    if (json && value_from_json(json, &value))
        text_add_value(&text, value);
    return text_take(&text);
}

static void add_setting(Text *name, const char *key, const json_t *value) {
    AUTO_FREE char *text = text_of(value);
    text_printf(name, "%s=", key);
    add_part(name, text);
    text_add(name, ",");
}

// Only the loader of experts' tables takes all H200s for one.
static void add_device(Text *name, const Target *target) {
    const char *own = target->device.name;
    AUTO_FREE char *device = string_copy_part(own, device_name_length(own));
    for (char *next = device; (next = strpbrk(next, " /"));)
        *next = '_';
    AUTO_FREE char *words = string_printf("_%s_", device);
    bool is_folded = is_mixture_of_experts(target) && strstr(words, "_H200_");
    text_add(name, is_folded ? "NVIDIA_H200" : device);
}

// vLLM's word for the type, which is empty for 16 bits.
static const char *loaders_type(const char *type) {
    type += string_starts_with(type, "torch.") ? strlen("torch.") : 0;
    const struct {
        const char *word, *const *names;
    } types[] = {
        {"", NAMES("bf16", "bfloat16", "f16", "fp16", "float16", "half", "auto", "none", "False")},
        {"float32", NAMES("f32", "fp32", "float")},
        {"fp8_w8a8", NAMES("f8e4m3", "fp8", "float8_e4m3fn")},
    };
    for (size_t i = 0; i < COUNT_OF(types); i++)
        for (const char *const *name = types[i].names; *name; name++)
            if (strcasecmp(type, *name) == 0)
                return types[i].word;
    return type;
}

// The sides may be written in any way, as in "[128, 128]" or "128x128". One number is a square's.
static void add_block_shape(Text *name, const json_t *given) {
    static const char digits[] = "0123456789";
    AUTO_FREE char *text = text_of(given);
    char *next = text + strcspn(text, digits);
    long rows = strtol(next, &next, 10);
    next += strcspn(next, digits);
    long columns = *next ? strtol(next, NULL, 10) : rows;
    if (rows && columns)
        text_printf(name, ",block_shape=[%ld,%ld]", rows, columns);
}

// For fused experts, and for products in FP8 or INT8 with block scales.
static void name_as_loader(const char *const *keys, const Target *target, Text *name) {
    for (; *keys; keys++)
        add_setting(name, *keys, key_of(target, *keys));
    text_add(name, "device_name=");
    add_device(name, target);
    AUTO_FREE char *type = text_of(key_of(target, "dtype"));
    text_add(name, *loaders_type(type) ? ",dtype=" : "");
    add_part(name, loaders_type(type));
    add_block_shape(name, key_of(target, "block_shape"));
}

// For a kernel that vLLM has no loader for. The order is that of its own names.
static void name_by_all_keys(const char *size_key, const Target *target, Text *name) {
    AUTO_TEXT Text after = {0};
    const char *key;
    json_t *value;
    json_object_foreach (target->shape, key, value)
        if (!string_equal(key, size_key))
            add_setting(names_find(NAMES("dtype", "block_shape"), key) >= 0 ? &after : name, key,
                        value);
    text_add(name, "device_name=");
    add_device(name, target);
    if (after.length)
        text_printf(name, ",%.*s", (int)after.length - 1, after.bytes);
}

static bool add_field(Text *name, const char *field, const Target *target, Error *error) {
    const json_t *value = json_object_get(target->shape, field);
    AUTO_FREE char *text = text_of(value);
    if (string_equal(field, "device"))
        add_device(name, target);
    else if (value)
        add_part(name, text);
    else
        return fail(error, ERROR_INPUT, "--file-name: {%s} is neither {device} nor a shape key",
                    field);
    return true;
}

static bool name_by_pattern(const char *pattern, const Target *target, Text *name, Error *error) {
    for (const char *next = pattern; *next;) {
        size_t length = *next == '{' ? strcspn(next, "}") : 0;
        if (*next == '/' || (length && !next[length]))
            return fail(error, ERROR_INPUT, "--file-name: \"%s\" has %s", pattern,
                        length ? "a { that is not closed" : "a /, but must name a file");
        AUTO_FREE char *field = length ? string_printf("%.*s", (int)length - 1, next + 1) : NULL;
        if (!field)
            text_append(name, next, 1);
        else if (!add_field(name, field, target, error))
            return false;
        next += length + 1;
    }
    return true;
}

bool vllm_name_file(const char *pattern, const char *size_key, const Target *target, Text *name,
                    Error *error) {
    if (pattern)
        return name_by_pattern(pattern, target, name, error);
    if (is_mixture_of_experts(target))
        name_as_loader(NAMES("E", "N"), target, name);
    else if (key_of(target, "N") && key_of(target, "K") && key_of(target, "block_shape"))
        name_as_loader(NAMES("N", "K"), target, name);
    else
        name_by_all_keys(size_key, target, name);
    text_add(name, ".json");
    return true;
}
