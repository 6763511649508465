// A list from a PyTorch program says torch.bfloat16 where a spec says bf16.
#include <ctype.h>
#include <string.h>

#include "core/formats/shape_list.h"
#include "core/spec/types.h"

// In any letter case, and also as benchmarks abbreviate it. -1 if it is no type.
static int find_any_type(const char *name) {
    AUTO_FREE char *lower = string_copy(name);
    for (char *next = lower; *next; next++)
        *next = (char)tolower((unsigned char)*next);
    int abbreviated = names_find(NAMES("fp64", "fp32", "fp16"), lower);
    static const ElementType floats[] = {TYPE_F64, TYPE_F32, TYPE_F16};
    return abbreviated >= 0 ? (int)floats[abbreviated] : type_find(lower);
}

// In either kind of quotes.
static bool spec_has_string(const ShapeList *list, const char *string) {
    const char *text = list->spec ? list->spec->text : "";
    size_t length = strlen(string);
    for (const char *found = text; (found = strstr(found, string)); found++)
        if (found > text && strchr("'\"", found[-1]) && found[length] == found[-1])
            return true;
    return false;
}

// `usual` is the first shape's value. A name that the spec has itself may mean more than its type.
static const char *name_for(const ShapeList *list, const char *name, const char *usual) {
    int type = find_any_type(name), usual_type = find_any_type(usual);
    if (type < 0 || usual_type < 0 || spec_has_string(list, name))
        return name;
    if (type == usual_type)
        return usual;
    if (names_find(type_names, usual) >= 0)
        return type_names[type];
    bool drops_module = string_starts_with(name, "torch.") && !string_starts_with(usual, "torch.");
    return drops_module ? name + strlen("torch.") : name;
}

void shape_list_rename_types(const ShapeList *list, json_t *given) {
    const char *key;
    json_t *value;
    json_object_foreach (given, key, value) {
        const char *name = json_string_value(value), *usual = json_text_at(list->defaults, key);
        const char *better =
            name && !string_equal(name, usual) ? name_for(list, name, usual) : name;
        if (better != name)
            json_object_set_new(given, key, json_string(better));
    }
}
