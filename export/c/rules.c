#include "export/c/rules.h"

#include <limits.h>
#include <stdlib.h>

#include "export/c/same_program.h"
#include "export/c/setup_outputs.h"

typedef struct {
    Translator translator;
    json_t *conditions;
    bool hopeless;
    Error ignored;
} Rule;

static void require(Rule *rule, const char *condition) {
    if (!condition || string_equal(condition, "0"))
        rule->hopeless = true;
    else if (!string_equal(condition, "1"))
        json_array_intern(rule->conditions, json_string(condition));
}

static void require_unchanged(void *context, const Formula *formula, bool only_truth) {
    Rule *rule = context;
    if (formula->tree)
        require(rule, translate_unchanged(&rule->translator, formula, only_truth, &rule->ignored));
}

// An absent formula counts as true.
static void require_false(Rule *rule, const Formula *formula) {
    const char *truth =
        formula->tree ? translate_truth(&rule->translator, formula, &rule->ignored) : NULL;
    AUTO_FREE char *opposite =
        truth && !string_equal(truth, "1") ? string_printf("!%s", truth) : NULL;
    if (!truth || !string_equal(truth, "0"))
        require(rule, opposite);
}

static void require_same_launches(Rule *rule, const Launches *launches) {
    for (size_t i = 0; i < launches->count; i++)
        require_unchanged(rule, &launches->items[i].when, true);
}

// A kernel would read past the end of a set-up output that was made for another size, and set-up
// would have written other values if it had been told other sizes.
static void require_same_setup_outputs(Rule *rule, const Plan *plan) {
    const Spec *spec = plan->spec;
    if (spec_has_setup_outputs(spec))
        require_same_launches(rule, &spec->programs[PROGRAM_KERNEL].launches[PHASE_SETUP]);
    for (size_t i = 0; spec_has_setup_outputs(spec) && i < plan->launches[PHASE_SETUP].count; i++) {
        AUTO_FREE const Formula **inputs =
            setup_inputs(spec, plan->launches[PHASE_SETUP].items[i].launch);
        for (size_t j = 0; inputs[j]; j++)
            require_unchanged(rule, inputs[j], false);
    }
    for (size_t i = 0; i < spec->tensor_count; i++)
        if (spec->tensors[i].role == ROLE_SETUP_OUTPUT && plan->tensors[i].bytes)
            for (size_t j = 0; j < spec->tensors[i].shape.count; j++)
                require_unchanged(rule, &spec->tensors[i].shape.items[j], false);
}

// The lookup itself sees to this for a row.
static void require_same_group(Rule *rule, const Target *target) {
    const CFields *keys = rule->translator.shape;
    AUTO_FREE char *arch = string_printf("limits->arch == %d", target->device.capability);
    require(rule, arch);
    for (size_t i = 0; i < keys->count; i++) {
        const CField *field = &keys->items[i];
        if (!spec_key_is_exact(rule->translator.spec, i))
            continue;
        AUTO_FREE char *asked = string_printf("shape->%s", field->spelling);
        AUTO_TEXT Text tuned = {0};
        AUTO_TEXT Text condition = {0};
        c_add_value(&tuned, c_field_value(field, target->shape));
        c_add_equality(&condition, field, asked, tuned.bytes);
        require(rule, condition.bytes);
    }
}

static char *covers(const Variant *variant) {
    if (variant->highest == INT_MAX)
        return variant->lowest ? string_printf("limits->arch >= %d", variant->lowest)
                               : string_copy("1");
    return string_printf("(limits->arch >= %d && limits->arch <= %d)", variant->lowest,
                         variant->highest);
}

// A default carries no set-up outputs, so it serves only where no set-up would write any.
static void require_default_applies(Rule *rule, const Spec *spec, const Variant *variant) {
    for (const Variant *other = spec->variants; other <= variant; other++) {
        AUTO_FREE char *range = covers(other);
        AUTO_FREE char *outside = string_printf("!(%s)", range);
        require(rule, other == variant ? range : outside);
    }
    const Launches *setup = &spec->programs[PROGRAM_KERNEL].launches[PHASE_SETUP];
    for (size_t i = 0; spec_has_setup_outputs(spec) && i < setup->count; i++)
        require_false(rule, &setup->items[i].when);
}

char *rule_for(Translator translator, const Line *line, const Variant *variant, bool for_library) {
    const Spec *spec = translator.spec;
    json_auto_t *conditions = json_array();
    Rule rule = {translator, conditions, .hopeless = !spec->traits->runs_kernels};
    if (line->row && json_is_true(json_object_get(line->row->trial.details, "own_device_only")))
        rule.hopeless = true;
    // A configuration may be approximate only on some shapes.
    if (spec->approximate.tree && !(line->row && row_own_shape_only(line->row)))
        require_false(&rule, &spec->approximate);
    if (!line->entry)
        require_default_applies(&rule, spec, variant);
    else if (!line->row)
        require_same_group(&rule, &line->entry->target);
    for (size_t i = 0; i < spec->constraint_count; i++)
        require(&rule, translate_truth(&rule.translator, &spec->constraints[i], &rule.ignored));
    if (line->entry && !rule.hopeless) {
        Plan plan;
        rule.hopeless =
            !plan_make(spec, PROGRAM_KERNEL, &rule.translator.variables, &plan, &rule.ignored) ||
            (!line->row && spec_has_setup_outputs(spec) && plan.launches[PHASE_SETUP].count);
        if (!rule.hopeless)
            require_same_setup_outputs(&rule, &plan);
        if (!rule.hopeless && for_library)
            same_program_visit(&plan, require_unchanged, &rule);
    }
    if (rule.hopeless)
        return string_copy("0");
    Text text = {0};
    json_array_append_new(conditions, json_string("*ok"));
    text_add_strings(&text, conditions, " &&\n               ");
    return text_take(&text);
}
