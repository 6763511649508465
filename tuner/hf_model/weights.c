#include "tuner/hf_model/weights.h"

#include <string.h>

#include "tuner/hf_model/operation.h"

enum { MOST_LAYERS = 1024 };

#define LAYER_MARK "{}"

// Around a text_config, checkpoints put the language model's modules in one of two places.
static int format_of(const Architecture *architecture, const char *module, int otherwise) {
    const Quantisation *quantisation = &architecture->quantisation;
    int format = quantisation_of(quantisation, module, otherwise);
    if (!architecture_is_nested(architecture))
        return format;
    const char *inner = module + (string_starts_with(module, "model.") ? strlen("model.") : 0);
    AUTO_FREE char *first = string_printf("language_model.%s", module);
    AUTO_FREE char *second = string_printf("model.language_model.%s", inner);
    for (const char *const *name = NAMES(first, second); *name && format == otherwise; name++)
        format = quantisation_of(quantisation, *name, otherwise);
    return format;
}

// The modules are one product, so they must agree.
static int format_in_layer(const Architecture *architecture, const char *const *modules,
                           int64_t layer, int otherwise) {
    int format = otherwise;
    for (size_t i = 0; modules[i]; i++) {
        const char *mark = strstr(modules[i], LAYER_MARK);
        AUTO_FREE char *module =
            mark ? string_printf("%.*s%d%s", (int)(mark - modules[i]), modules[i], (int)layer,
                                 mark + strlen(LAYER_MARK))
                 : string_copy(modules[i]);
        int own = format_of(architecture, module, otherwise);
        format = i == 0 || own == format ? own : WEIGHTS_MIXED;
    }
    return format;
}

// Counts the layers in the list `callers`, or all of them if that is no list.
static json_t *count_layers(const Architecture *architecture, const char *const *modules,
                            int64_t layers, Value callers, int otherwise) {
    json_t *counts = json_array();
    for (size_t i = 0; i < architecture->quantisation.formats.count; i++)
        json_array_append_new(counts, json_integer(0));
    bool is_listed = callers.kind == VALUE_LIST;
    for (size_t i = 0; i < (is_listed ? callers.count : (size_t)layers); i++) {
        int64_t layer = is_listed ? callers.items[i].integer : (int64_t)i;
        json_t *count = json_array_get(
            counts, (size_t)format_in_layer(architecture, modules, layer, otherwise));
        json_integer_set(count, json_integer_value(count) + 1);
    }
    return counts;
}

static bool read_layers(const Architecture *architecture, Scope *scope, int64_t *layers) {
    const Quantisation *quantisation = &architecture->quantisation;
    Node node = architecture_entry(architecture, "facts", "layers");
    Value value;
    if (!quantisation->kept.names && !quantisation->kept.pattern_count &&
        !quantisation->named.names && !quantisation->named.pattern_count) {
        *layers = 1; // all are alike
        return true;
    }
    return scope_evaluate(scope, node, &value) &&
           ((value_as_integer(value, layers) && *layers >= 1 && *layers <= MOST_LAYERS) ||
            fail(node.document->error, ERROR_INPUT,
                 "%s: a model that is quantised by module may have 1 to %d layers",
                 architecture->config_file.name, MOST_LAYERS));
}

json_t *weights_count_layers(const Architecture *architecture, Scope *scope) {
    json_auto_t *all = json_object();
    json_t *unused;
    const Quantisation *quantisation = &architecture->quantisation;
    int64_t layers = 0;
    bool found_any = false;
    const char *operation, **modules;
    json_object_foreach (architecture->operations, operation, unused) {
        Node names = architecture_entry(architecture, "modules", operation);
        Value callers;
        if (!names.json)
            continue;
        if ((!layers && !read_layers(architecture, scope, &layers)) ||
            !node_strings(names, &modules) ||
            !operation_list_layers(architecture_entry(architecture, "operations", operation), scope,
                                   &callers))
            return NULL;
        bool only_by_name = architecture_lists(architecture, "quantised_only_by_name", operation);
        json_t *counts = count_layers(architecture, modules, layers, callers,
                                      only_by_name ? WEIGHTS_PLAIN : quantisation->usual);
        for (size_t i = WEIGHTS_PLAIN + 1; i < json_array_size(counts); i++)
            found_any |= json_integer_value(json_array_get(counts, i)) > 0;
        json_object_set_new(all, operation, counts);
    }
    // The checkpoint calls its quantised modules by other names than the catalogue does.
    if (!found_any && quantisation->usual != quantisation_main(quantisation))
        json_object_foreach (all, operation, unused)
            json_object_set_new(
                all, operation,
                count_layers(architecture, NAMES(NULL), 1, value_bool(false), WEIGHTS_UNKNOWN));
    return json_incref(all);
}
