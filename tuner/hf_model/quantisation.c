#include "tuner/hf_model/quantisation.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "core/base/files.h"
#include "tuner/hf_model/scope.h"

enum { LONGEST_NAME = 60, MOST_FORMATS = 32, MOST_PATTERNS = 4096, BLOCK_SIDE = 128 };

static const char *keep_name(Quantisation *quantisation, const char *word) {
    AUTO_FREE char *name = string_printable(word, LONGEST_NAME);
    for (char *next = name; *next; next++)
        *next = (char)tolower((unsigned char)*next);
    return arena_copy(quantisation->side_file.arena, name, strlen(name));
}

static int add_format(Quantisation *quantisation, const char *word, const char *scales) {
    const char *name = keep_name(quantisation, word);
    for (size_t i = 0; i < quantisation->format_count; i++)
        if (string_equal(quantisation->formats[i].name, name) &&
            string_equal(quantisation->formats[i].scales, scales))
            return (int)i;
    if (quantisation->format_count == MOST_FORMATS)
        return WEIGHTS_UNKNOWN;
    *APPEND(quantisation->formats, quantisation->format_count) = (WeightFormat){name, scales};
    return (int)quantisation->format_count - 1;
}

static bool is_given(const json_t *object, const char *key) {
    const json_t *member = json_object_get(object, key);
    return member && !json_is_null(member);
}

static bool has_word(const json_t *object, const char *key, const char *word) {
    return strcasecmp(json_text_at(object, key), word) == 0;
}

// `block` is a list of two sides, or NULL for the usual ones.
static int add_block_fp8(Quantisation *quantisation, const json_t *block) {
    bool is_usual = !block || (json_number_value(json_array_get(block, 0)) == BLOCK_SIDE &&
                               json_number_value(json_array_get(block, 1)) == BLOCK_SIDE);
    return is_usual ? add_format(quantisation, "fp8", "block")
                    : add_format(quantisation, "fp8_with_other_blocks", "");
}

// ModelOpt's, for a checkpoint or for one layer.
static int format_of_algorithm(Quantisation *quantisation, const json_t *holder) {
    static const char key[] = "quant_algo";
    if (has_word(holder, key, "fp8"))
        return add_format(quantisation, "fp8", "tensor");
    if (has_word(holder, key, "fp8_per_channel_per_token"))
        return add_format(quantisation, "fp8", "channel");
    if (has_word(holder, key, "fp8_pb_wo") || has_word(holder, key, "fp8_block_scales"))
        return add_block_fp8(quantisation, json_object_get(holder, "weight_block_size"));
    return *json_text_at(holder, key) ? add_format(quantisation, json_text_at(holder, key), "")
                                      : WEIGHTS_UNKNOWN;
}

// Of compressed-tensors' description of numbers, such as "fp8" or "int4". The caller frees it.
static char *name_of_numbers(const json_t *numbers) {
    return string_printf("%s%g", has_word(numbers, "type", "float") ? "fp" : "int",
                         json_number_at(numbers, "num_bits"));
}

static const char *format_of_cache(Quantisation *quantisation, const json_t *settings) {
    const char *key =
        is_given(settings, "kv_cache_quant_algo") ? "kv_cache_quant_algo" : "kv_cache_scheme";
    const json_t *scheme = json_object_get(settings, key);
    if (!is_given(settings, key))
        return "";
    AUTO_FREE char *name =
        json_is_object(scheme) ? name_of_numbers(scheme) : string_copy(json_text_at(settings, key));
    return *name ? keep_name(quantisation, name) : quantisation->formats[WEIGHTS_UNKNOWN].name;
}

// One of compressed-tensors' config_groups.
static int format_of_group(Quantisation *quantisation, const json_t *group) {
    const json_t *weights = json_object_get(group, "weights"),
                 *inputs = json_object_get(group, "input_activations");
    if (!json_is_object(weights))
        return json_is_null(weights) ? WEIGHTS_PLAIN : WEIGHTS_UNKNOWN;
    if (!has_word(weights, "type", "float") || json_number_at(weights, "num_bits") != 8) {
        AUTO_FREE char *name = name_of_numbers(weights);
        return add_format(quantisation, name, "");
    }
    if (has_word(weights, "strategy", "block"))
        return add_block_fp8(quantisation, json_object_get(weights, "block_structure"));
    if (json_number_at(weights, "group_size") > 0 || has_word(weights, "strategy", "group"))
        return add_format(quantisation, "fp8_with_other_blocks", "");
    bool by_channel =
        has_word(weights, "strategy", "channel") || has_word(inputs, "strategy", "token");
    return add_format(quantisation, "fp8", by_channel ? "channel" : "tensor");
}

static int format_of_method(Quantisation *quantisation, const json_t *settings) {
    const char *method = json_text_at(settings, "quant_method");
    if (has_word(settings, "quant_method", "fbgemm_fp8"))
        return add_format(quantisation, "fp8", "channel");
    if (!has_word(settings, "quant_method", "fp8"))
        return *method ? add_format(quantisation, method, "") : WEIGHTS_UNKNOWN;
    if (strcasestr(json_text_at(settings, "fmt"), "e5m2"))
        return add_format(quantisation, "f8e5m2", "");
    return is_given(settings, "weight_block_size")
               ? add_block_fp8(quantisation, json_object_get(settings, "weight_block_size"))
               : add_format(quantisation, "fp8", "tensor");
}

// These give false if a rule is not understood.

static bool add_rule(ModuleRules *rules, const char *rule, int format) {
    return rule && rules->pattern_count < MOST_PATTERNS && module_rules_add(rules, rule, format);
}

static bool read_group(Quantisation *quantisation, const json_t *group) {
    const json_t *targets = json_object_get(group, "targets");
    int format = format_of_group(quantisation, group);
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
            if (!add_rule(&quantisation->named, name, format_of_algorithm(quantisation, member)))
                return false;
    } else if (is_given(settings, "quant_algo")) {
        quantisation->usual = format_of_algorithm(quantisation, settings);
    } else if (json_is_object(groups)) {
        json_object_foreach (groups, name, member)
            if (!read_group(quantisation, member))
                return false;
    } else if (!json_object_get(settings, "quant_algo")) { // null quantises only the cache
        quantisation->usual = format_of_method(quantisation, settings);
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
    quantisation->cache = format_of_cache(quantisation, settings);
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
                return add_format(quantisation, "fp8", "tensor");
            if (strstr(type, "float8") || strstr(type, "float4") || strstr(type, "int"))
                return add_format(quantisation, type, "");
        }
    }
    return WEIGHTS_PLAIN;
}

bool quantisation_read(Quantisation *quantisation, Node config) {
    *quantisation = (Quantisation){
        .side_file = {.arena = config.document->arena, .error = config.document->error},
        .cache = ""};
    for (const char *const *name = NAMES("", "mixed", "unknown_quantisation"); *name; name++)
        add_format(quantisation, *name, "");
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
    return quantisation->usual == WEIGHTS_PLAIN && quantisation->format_count > WEIGHTS_UNKNOWN + 1
               ? WEIGHTS_UNKNOWN + 1
               : quantisation->usual;
}

void quantisation_close(Quantisation *quantisation) {
    module_rules_free(&quantisation->kept);
    module_rules_free(&quantisation->named);
    json_decref(quantisation->side_file.root);
    free(quantisation->formats);
}
