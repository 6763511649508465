#include "tuner/hf_model/weight_formats.h"

#include <ctype.h>
#include <math.h>
#include <string.h>
#include <strings.h>

enum { LONGEST_NAME = 60, MOST_FORMATS = 32, BLOCK_SIDE = 128, LARGEST_GROUP = 1 << 20 };
// The groups that a format has by definition, or where its settings name none.
enum { USUAL_GROUP = 128, NVFP4_GROUP = 16, MXFP4_GROUP = 32, BITSANDBYTES_GROUP = 64 };

static const char *keep_name(WeightFormats *formats, const char *word) {
    AUTO_FREE char *name = string_printable(word, LONGEST_NAME);
    for (char *next = name; *next; next++)
        *next = (char)tolower((unsigned char)*next);
    return arena_copy(formats->arena, name, strlen(name));
}

static bool are_equal(WeightFormat a, WeightFormat b) {
    return string_equal(a.name, b.name) && string_equal(a.scales, b.scales) &&
           string_equal(a.packing, b.packing) && a.group_size == b.group_size &&
           a.zero_points == b.zero_points && a.act_order == b.act_order;
}

static int add_format(WeightFormats *formats, WeightFormat format) {
    format.name = keep_name(formats, format.name);
    format.scales = format.scales ? format.scales : "";
    format.packing = format.packing ? format.packing : "plain";
    format.act_order &= format.group_size > 0;
    for (size_t i = 0; i < formats->count; i++)
        if (are_equal(formats->items[i], format))
            return (int)i;
    if (formats->count == MOST_FORMATS)
        return WEIGHTS_UNKNOWN;
    *APPEND(formats->items, formats->count) = format;
    return (int)formats->count - 1;
}

int format_named(WeightFormats *formats, const char *word) {
    return add_format(formats, (WeightFormat){.name = word});
}

int format_of_fp8(WeightFormats *formats, const char *scales) {
    return add_format(formats, (WeightFormat){"fp8", .scales = scales});
}

static int format_of_table(WeightFormats *formats, int group_size, const char *packing) {
    return add_format(formats,
                      (WeightFormat){"table", .packing = packing, .group_size = group_size});
}

bool is_given(const json_t *object, const char *key) {
    const json_t *member = json_object_get(object, key);
    return member && !json_is_null(member);
}

static bool has_word(const json_t *object, const char *key, const char *word) {
    return strcasecmp(json_text_at(object, key), word) == 0;
}

// Tools write -1 for one group.
static int to_group_size(double size) {
    return size >= 1 ? (int)fmin(size, LARGEST_GROUP) : 0;
}

// Tools and their versions differ in their names for a setting.
static double first_number(const json_t *object, const char *const *keys, double otherwise) {
    for (; *keys; keys++)
        if (json_is_number(json_object_get(object, *keys)))
            return json_number_at(object, *keys);
    return otherwise;
}

static int group_size_in(const json_t *object, int otherwise) {
    return to_group_size(first_number(object, NAMES("group_size", "q_group_size"), otherwise));
}

// `block` is a list of two sides, or NULL for the usual ones.
static int format_of_blocks(WeightFormats *formats, const json_t *block) {
    double rows = block ? json_number_value(json_array_get(block, 0)) : BLOCK_SIDE;
    int size = block ? to_group_size(json_number_value(json_array_get(block, 1))) : BLOCK_SIDE;
    const char *scales = rows == BLOCK_SIDE && size == BLOCK_SIDE ? "block" : "group";
    return size ? add_format(formats, (WeightFormat){"fp8", scales, .group_size = size})
                : WEIGHTS_UNKNOWN;
}

int format_of_algorithm(WeightFormats *formats, const json_t *holder) {
    static const char key[] = "quant_algo";
    if (has_word(holder, key, "fp8"))
        return format_of_fp8(formats, "tensor");
    if (has_word(holder, key, "fp8_per_channel_per_token"))
        return format_of_fp8(formats, "channel");
    if (has_word(holder, key, "fp8_pb_wo") || has_word(holder, key, "fp8_block_scales"))
        return format_of_blocks(formats, json_object_get(holder, "weight_block_size"));
    if (has_word(holder, key, "mxfp8"))
        return add_format(formats, (WeightFormat){"fp8", "group", .group_size = MXFP4_GROUP});
    if (has_word(holder, key, "nvfp4") || has_word(holder, key, "w4a16_nvfp4"))
        return format_of_table(formats, NVFP4_GROUP, NULL);
    if (has_word(holder, key, "mxfp4"))
        return format_of_table(formats, MXFP4_GROUP, NULL);
    return *json_text_at(holder, key) ? format_named(formats, json_text_at(holder, key))
                                      : WEIGHTS_UNKNOWN;
}

// Of compressed-tensors' description of numbers, such as "fp8" or "int4". The caller frees it.
static char *name_of_numbers(const json_t *numbers) {
    return string_printf("%s%g", has_word(numbers, "type", "float") ? "fp" : "int",
                         json_number_at(numbers, "num_bits"));
}

const char *format_of_cache(WeightFormats *formats, const json_t *settings) {
    const char *key =
        is_given(settings, "kv_cache_quant_algo") ? "kv_cache_quant_algo" : "kv_cache_scheme";
    const json_t *scheme = json_object_get(settings, key);
    if (!is_given(settings, key))
        return "";
    AUTO_FREE char *name =
        json_is_object(scheme) ? name_of_numbers(scheme) : string_copy(json_text_at(settings, key));
    return *name ? keep_name(formats, name) : formats->items[WEIGHTS_UNKNOWN].name;
}

int format_of_group(WeightFormats *formats, const json_t *group) {
    const json_t *weights = json_object_get(group, "weights"),
                 *inputs = json_object_get(group, "input_activations");
    if (!json_is_object(weights))
        return json_is_null(weights) ? WEIGHTS_PLAIN : WEIGHTS_UNKNOWN;
    AUTO_FREE char *name = name_of_numbers(weights);
    WeightFormat format = {name, .group_size = group_size_in(weights, 0)};
    if (string_equal(name, "fp4"))
        return format_of_table(formats, format.group_size, NULL);
    if (string_equal(name, "fp8")) {
        if (has_word(weights, "strategy", "block"))
            return format_of_blocks(formats, json_object_get(weights, "block_structure"));
        bool by_channel =
            has_word(weights, "strategy", "channel") || has_word(inputs, "strategy", "token");
        format.scales = format.group_size ? "group" : by_channel ? "channel" : "tensor";
        return add_format(formats, format);
    }
    // It packs integers into words unless the inputs are quantised too.
    format.packing =
        json_is_object(inputs) && string_equal(name, "int8") ? "plain" : "compressed_tensors";
    format.zero_points = json_is_false(json_object_get(weights, "symmetric"));
    format.act_order = json_is_true(json_object_get(weights, "actorder")) ||
                       has_word(weights, "actorder", "group") ||
                       has_word(weights, "actorder", "dynamic");
    return add_format(formats, format);
}

static int format_of_awq_or_gptq(WeightFormats *formats, const json_t *settings, bool is_awq) {
    AUTO_FREE char *name =
        string_printf("int%g", first_number(settings, NAMES("bits", "w_bit"), 4));
    bool is_second = has_word(settings, "checkpoint_format", "gptq_v2") ||
                     has_word(settings, "format", "gptq_v2");
    return add_format(
        formats,
        (WeightFormat){name,
                       .packing = is_awq      ? "awq"
                                  : is_second ? "gptq_v2"
                                              : "gptq",
                       .group_size = group_size_in(settings, USUAL_GROUP),
                       .zero_points = is_awq || json_is_false(json_object_get(settings, "sym")),
                       .act_order = json_is_true(json_object_get(settings, "desc_act"))});
}

// The files that older tools write beside the config do not name their method.
static const char *method_of(const json_t *settings) {
    if (is_given(settings, "quant_method"))
        return json_text_at(settings, "quant_method");
    if (is_given(settings, "w_bit"))
        return "awq";
    if (is_given(settings, "desc_act"))
        return "gptq";
    return is_given(settings, "load_in_4bit") || is_given(settings, "load_in_8bit") ? "bitsandbytes"
                                                                                    : "";
}

int format_of_method(WeightFormats *formats, const json_t *settings) {
    const char *method = keep_name(formats, method_of(settings));
    if (string_equal(method, "awq") || string_equal(method, "gptq"))
        return format_of_awq_or_gptq(formats, settings, *method == 'a');
    if (string_equal(method, "bitsandbytes"))
        return json_is_true(json_object_get(settings, "load_in_4bit"))
                   ? format_of_table(formats, BITSANDBYTES_GROUP, "bitsandbytes")
                   : format_named(formats, "llm_int8");
    if (string_equal(method, "mxfp4"))
        return format_of_table(formats, MXFP4_GROUP, NULL);
    if (string_equal(method, "fbgemm_fp8"))
        return format_of_fp8(formats, "channel");
    if (!string_equal(method, "fp8"))
        return *method ? format_named(formats, method) : WEIGHTS_UNKNOWN;
    if (strcasestr(json_text_at(settings, "fmt"), "e5m2"))
        return format_named(formats, "f8e5m2");
    return is_given(settings, "weight_block_size")
               ? format_of_blocks(formats, json_object_get(settings, "weight_block_size"))
               : format_of_fp8(formats, "tensor");
}
