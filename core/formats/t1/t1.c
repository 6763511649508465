#include "core/formats/t1/t1.h"

#include <ctype.h>
#include <stdlib.h>

#include "core/formats/source_scan.h"
#include "core/formats/t1/parts.h"
#include "core/space/space.h"

static const double usual_error = 1e-4, usual_error_of_half = 1e-2;

static bool read_identity(Translation *t1, json_t *native) {
    Node language = node_member(t1->kernel, "Language");
    const char *name, *function;
    if (!node_is_object(t1->kernel, NULL) || !node_string(language, &name))
        return false;
    if (!string_equal(name, "CUDA"))
        return node_fail(
            language, "%s is not supported, only CUDA; `tiletune space` can still count this file",
            name);
    if (!node_string(node_member(t1->kernel, "KernelName"), &function))
        return false;
    AUTO_FREE char *plain = source_plain_name(function);
    AUTO_FREE char *identifier = string_to_identifier(plain, "_");
    json_object_set_new(t1->launch, "function", json_string(function));
    json_object_update_new(native, json_pack("{si ss ss sn}", "format", SPEC_FORMAT, "name",
                                             identifier, "language", "cuda", "source"));
    return true;
}

// KTT joins its options with spaces, so one string may hold several.
static void add_flags(const char *options, json_t *native) {
    for (const char *end; *(options += strspn(options, " ")); options = end) {
        end = strstr(options, " -");
        end = end ? end : options + strlen(options);
        size_t length = (size_t)(end - options);
        while (options[length - 1] == ' ')
            length--;
        // NVRTC always optimises, and rejects -O.
        if (!string_starts_with(options, "-O") || !isdigit((unsigned char)options[2]))
            json_array_append_new(json_member_made(native, "flags", json_array),
                                  json_stringn(options, length));
    }
}

static bool read_flags(Translation *t1, json_t *native) {
    Node list = node_unless_null(node_member(t1->kernel, "CompilerOptions"));
    bool is_list = json_is_array(list.json);
    for (size_t i = 0; i < (is_list ? json_array_size(list.json) : list.json != NULL); i++) {
        Node node = is_list ? node_item(list, i) : list;
        const char *options = json_string_value(node.json);
        if (json_is_null(node.json) || (options && !options[strspn(options, " ")]))
            json_add_note(t1->advice.notes, "Empty CompilerOptions are set aside.");
        else if (node_string(node, &options))
            add_flags(options, native);
        else
            return false;
    }
    return true;
}

// Some real T1 files have defaults that break their own conditions.
static json_t *read_t1_default(Translation *t1, Node parameters) {
    const Spec *spec = t1->reader.spec;
    size_t digits[MOST_PARAMETERS] = {0};
    bool is_given = false;
    for (size_t i = 0; i < spec->parameter_count; i++) {
        Node node = node_member(node_item(parameters, i), "Default");
        node = node_unless_null(json_is_array(node.json) ? node_item(node, 0) : node);
        ptrdiff_t index = node.json ? parameter_find_json(&spec->parameters[i], node.json) : 0;
        digits[i] = index < 0 ? 0 : (size_t)index;
        AUTO_FREE char *stale = index < 0 ? json_to_line(node.json) : NULL;
        if (stale)
            json_add_note(t1->advice.notes,
                          "The Default of %s, %.100s, is not among its values, and is set aside.",
                          spec->parameters[i].name, stale);
        is_given |= node.json != NULL;
    }
    Space space = space_make(spec, NULL, NULL);
    Point wanted = space_join(spec, digits), point;
    if (!space_next(&space, wanted, &point, t1->reader.error) ||
        (point == NO_POINT && !space_next(&space, 0, &point, t1->reader.error)))
        return NULL;
    if (point == NO_POINT) {
        space_explain_empty(&space, t1->reader.error);
        return NULL;
    }
    json_t *config = space_config(spec, point);
    AUTO_FREE char *settings = settings_to_text(config);
    if (is_given && point != wanted)
        json_add_note(t1->advice.notes, "The defaults break a condition, so the default is %s.",
                      settings);
    return config;
}

static bool read_configurations(Translation *t1, Node root, json_t *native) {
    const Spec *spec = t1->reader.spec;
    Node list = node_member(node_member(root, "ConfigurationSpace"), "TuningParameters");
    json_t *parameters = json_member_made(native, "parameters", json_object);
    for (size_t i = 0; i < spec->parameter_count; i++)
        json_object_set(parameters, spec->parameters[i].name,
                        json_object_get(json_array_get(list.json, i), "Values"));
    for (size_t i = 0; i < spec->constraint_count; i++)
        json_array_append_new(json_member_made(native, "constraints", json_array),
                              json_string(spec->constraints[i].text));
    return json_object_set_new(native, "default", read_t1_default(t1, list)) == 0;
}

static void add_judging(Translation *t1, json_t *native) {
    bool has_half = false, trusts_default = false;
    const char *name;
    json_t *tensor;
    json_object_foreach (t1->tensors, name, tensor) {
        has_half |= string_equal(json_text_at(tensor, "type"), type_names[TYPE_F16]);
        trusts_default |= !string_equal(json_text_at(tensor, "role"), "input") &&
                          !json_object_get(tensor, "expected");
    }
    if (trusts_default)
        json_add_note(t1->advice.notes,
                      "Results without a reference are checked against the default configuration.");
    if (t1->max_error == 0) {
        t1->max_error = has_half ? usual_error_of_half : usual_error;
        json_add_note(t1->advice.notes, "The error budget is %g, unless --max-error gives another.",
                      t1->max_error);
    }
    // The format cannot say whether a kernel uses atomics.
    json_object_update_new(native, json_pack("{ss sf sb}", "reference", "default", "max_error",
                                             t1->max_error, "unordered_sums", true));
}

static bool translate(Translation *t1, Node root, json_t *native) {
    json_auto_t *shape = json_object();
    if (!read_t1_space(&t1->reader, root) || !read_identity(t1, native) ||
        !read_flags(t1, native) || !t1_read_problem_size(t1, shape))
        return false;
    json_array_extend(t1->advice.notes, t1->reader.spec->advice.notes);
    if (t1->is_kernel_tuners)
        json_object_set_new(native, "kernel_tuner_macros", json_true());
    json_object_set_new(native, "shapes", json_pack("[O]", shape));
    if (!read_configurations(t1, root, native) || !t1_read_geometry(t1) || !t1_read_arguments(t1) ||
        !t1_read_advice(t1, root))
        return false;
    json_object_update_new(native,
                           json_pack("{sO s[O]}", "tensors", t1->tensors, "launches", t1->launch));
    t1_follow_problem_size(t1, shape, native);
    add_judging(t1, native);
    json_t *source = t1_find_file(node_member(t1->kernel, "KernelFile"));
    return json_object_set_new(native, "source", source) == 0;
}

bool t1_translate(Node root, Text *text, Advice *advice) {
    Error *error = root.document->error;
    json_auto_t *native = json_object();
    json_auto_t *sizes = json_array();
    json_auto_t *tensors = json_object();
    json_auto_t *launch = json_object();
    json_auto_t *notes = json_array();
    Translation t1 = {{spec_new(root.document->name), .error = error},
                      node_member(root, "KernelSpecification"),
                      .sizes = sizes,
                      .tensors = tensors,
                      .launch = launch,
                      .advice.notes = notes};
    bool translated = translate(&t1, root, native);
    free(t1.reader.bindings);
    spec_free(t1.reader.spec);
    if (!translated)
        return false;
    text_add_json(text, native, 2);
    text_add(text, "\n");
    *advice = t1.advice;
    json_incref(notes);
    return true;
}
