#include "tuner/hf_model/quantisation.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "core/base/files.h"
#include "tuner/hf_model/scope.h"

enum { MOST_PATTERNS = 4096 };

// These give false if a rule is not understood.

static bool add_rule(ModuleRules *rules, const char *rule, int format) {
    return rule && rules->pattern_count < MOST_PATTERNS && module_rules_add(rules, rule, format);
}

static bool read_group(Quantisation *quantisation, const json_t *group) {
    const json_t *targets = json_object_get(group, "targets");
    int format = format_of_group(&quantisation->formats, group);
    if (!json_array_size(targets))
        quantisation->usual = format;
    for (size_t i = 0; i < json_array_size(targets); i++) {
        const char *target = json_string_value(json_array_get(targets, i));
        if (!target)
            return false;
        // Which modules are of another class cannot be told from the config.
        bool is_unknown_class = isupper((unsigned char)*target) && format != WEIGHTS_PLAIN &&
                                !string_equal(target, "Embedding");
        if (string_equal(target, "Linear"))
            quantisation->usual = format;
        else if (is_unknown_class || !add_rule(&quantisation->named, target, format))
            return false;
    }
    return true;
}

static bool read_formats(Quantisation *quantisation, const json_t *settings) {
    json_t *layers = json_object_get(settings, "quantized_layers"),
           *groups = json_object_get(settings, "config_groups"), *member;
    const char *name;
    if (json_object_size(layers)) {
        json_object_foreach (layers, name, member)
            if (!add_rule(&quantisation->named, name,
                          format_of_algorithm(&quantisation->formats, member)))
                return false;
    } else if (is_given(settings, "quant_algo")) {
        quantisation->usual = format_of_algorithm(&quantisation->formats, settings);
    } else if (json_is_object(groups)) {
        json_object_foreach (groups, name, member)
            if (!read_group(quantisation, member))
                return false;
    } else if (!json_object_get(settings, "quant_algo")) { // null quantises only the cache
        quantisation->usual = format_of_method(&quantisation->formats, settings);
    }
    return !json_is_true(json_object_get(settings, "lm_head")) || // GPTQ's
           add_rule(&quantisation->named, "lm_head", quantisation->usual);
}

static bool read_exclusions(Quantisation *quantisation, const json_t *settings) {
    for (const char *const *key = NAMES("modules_to_not_convert", "ignored_layers", "ignore",
                                        "exclude_modules", "llm_int8_skip_modules");
         *key; key++) {
        const json_t *list = json_object_get(settings, *key);
        for (size_t i = 0; i < json_array_size(list); i++)
            if (!add_rule(&quantisation->kept, json_string_value(json_array_get(list, i)),
                          WEIGHTS_PLAIN))
                return false;
    }
    return true;
}

static void read_settings(Quantisation *quantisation, const json_t *settings) {
    if (json_is_object(json_object_get(settings, "quantization")))
        settings = json_object_get(settings, "quantization");
    quantisation->cache = format_of_cache(&quantisation->formats, settings);
    if (read_formats(quantisation, settings) && read_exclusions(quantisation, settings))
        return;
    module_rules_free(&quantisation->named);
    module_rules_free(&quantisation->kept);
    quantisation->usual = WEIGHTS_UNKNOWN;
}

static Node find_settings(Node config) {
    Node holders[] = {config, document_root(config.document)};
    for (size_t i = 0; i < COUNT_OF(holders); i++) {
        for (const char *const *key =
                 NAMES("quantization_config", "compression_config", "quantization");
             *key; key++) {
            Node node = node_member(holders[i], *key);
            if (is_given(holders[i].json, *key) &&
                (!json_is_object(node.json) || json_object_size(node.json)))
                return node;
        }
    }
    return (Node){0};
}

// ModelOpt, AutoGPTQ and AutoAWQ may leave the config as it was, and write a file beside it.
static bool read_side_file(Quantisation *quantisation, const char *config_path) {
    AUTO_FREE char *folder = path_folder(config_path);
    for (const char *const *name =
             NAMES("hf_quant_config.json", "quantize_config.json", "quant_config.json");
         *name; name++) {
        AUTO_FREE char *path = path_join(folder, *name);
        if (is_file(path))
            return model_file_read(&quantisation->side_file, path, NULL);
    }
    return true;
}

// A config may have no more than the name of a type.
static int format_of_type(Quantisation *quantisation, Node config) {
    const json_t *holders[] = {config.json, config.document->root};
    for (size_t i = 0; i < COUNT_OF(holders); i++) {
        for (const char *const *key = NAMES("dtype", "torch_dtype"); *key; key++) {
            const char *type = json_text_at(holders[i], *key);
            if (string_equal(type, "float8_e4m3fn"))
                return format_of_fp8(&quantisation->formats, "tensor");
            if (strstr(type, "float8") || strstr(type, "float4") || strstr(type, "int"))
                return format_named(&quantisation->formats, type);
        }
    }
    return WEIGHTS_PLAIN;
}

bool quantisation_read(Quantisation *quantisation, Node config) {
    *quantisation = (Quantisation){
        .side_file = {.arena = config.document->arena, .error = config.document->error},
        .formats.arena = config.document->arena,
        .cache = ""};
    for (const char *const *name = NAMES("", "mixed", "unknown_quantisation"); *name; name++)
        format_named(&quantisation->formats, *name);
    Node own = find_settings(config);
    if (own.json && !node_is_object(own, NULL))
        return false;
    bool is_whole = own.json &&
                    !string_starts_with(json_text_at(own.json, "quant_method"), "modelopt") &&
                    !is_given(own.json, "quant_algo");
    if (!is_whole && !read_side_file(quantisation, config.document->name))
        return false;
    const json_t *settings = quantisation->side_file.root ? quantisation->side_file.root : own.json;
    if (settings)
        read_settings(quantisation, settings);
    else
        quantisation->usual = format_of_type(quantisation, config);
    return true;
}

int quantisation_of(const Quantisation *quantisation, const char *module, int otherwise) {
    if (module_rules_find(&quantisation->kept, module) >= 0)
        return WEIGHTS_PLAIN;
    int named = module_rules_find(&quantisation->named, module);
    return named >= 0 ? named : otherwise;
}

int quantisation_main(const Quantisation *quantisation) {
    return quantisation->usual == WEIGHTS_PLAIN && quantisation->formats.count > WEIGHTS_UNKNOWN + 1
               ? WEIGHTS_UNKNOWN + 1
               : quantisation->usual;
}

void quantisation_close(Quantisation *quantisation) {
    module_rules_free(&quantisation->kept);
    module_rules_free(&quantisation->named);
    json_decref(quantisation->side_file.root);
    free(quantisation->formats.items);
}
