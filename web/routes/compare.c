// Two campaigns, releases or devices, row by row. Each row says what differs between its two keys.
#include <string.h>

#include "core/campaign/names.h"
#include "core/campaign/ranking.h"
#include "core/package/fingerprint.h"
#include "web/analysis/comparison_input.h"
#include "web/analysis/conditions.h"
#include "web/routes/call_campaign.h"
#include "web/routes/routes.h"

typedef struct {
    ComparisonInput inputs[2];
    const char *devices[2]; // the labels to keep, or both NULL
    bool crosses_devices;
    json_t *code_changes;
    GeometricMean speedup;
} Comparison;

static const char *const device_options[] = {"a_device", "b_device"};

static bool open_input(Call *call, const char *option, ComparisonInput *input,
                       const ComparisonInput *other, Error *error) {
    const char *kernel = other->package ? other->package->spec->name : NULL;
    const char *text = call_option(call, option);
    bool is_campaign = text && string_starts_with(text, "campaign:");
    if (!is_campaign && !(text && string_starts_with(text, "release:")))
        return fail(error, ERROR_INPUT, "%s must be campaign:NAME or release:NAME", option);
    const char *name = strchr(text, ':') + 1;
    if (is_campaign
            ? comparison_input_of_campaign(input, call->campaign_cache, call->database, name, error)
            : comparison_input_of_release(input, call->database, name, kernel, error))
        return true;
    call->refusal = 404;
    return fail_within(error, "%s", option);
}

// "latest" comes second, so that it is the newest release of the other's kernel.
static bool open_inputs(Call *call, ComparisonInput *a, ComparisonInput *b, Error *error) {
    const char *first = call_option(call, "a");
    return first && string_equal(first, "release:" LATEST_RELEASE)
               ? open_input(call, "b", b, a, error) && open_input(call, "a", a, b, error)
               : open_input(call, "a", a, b, error) && open_input(call, "b", b, a, error);
}

static bool choose_devices(const Call *call, Comparison *comparison, Error *error) {
    const json_t *known[2];
    for (int i = 0; i < 2; i++) {
        const char *label = comparison->devices[i] = call_option(call, device_options[i]);
        known[i] = json_object_get(comparison->inputs[i].about, "devices");
        AUTO_FREE const char **labels = json_names(known[i]);
        if (label && names_find(labels, label) < 0) {
            error_unknown_name(error, "device", label, labels);
            return fail_within(error, "%s", device_options[i]);
        }
    }
    comparison->crosses_devices = comparison->devices[0] || (json_array_size(known[0]) == 1 &&
                                                             json_array_size(known[1]) == 1);
    return !comparison->devices[0] == !comparison->devices[1] ||
           fail(error, ERROR_INPUT, "a_device and b_device go together");
}

static bool open_comparison(Call *call, Comparison *comparison, Error *error) {
    ComparisonInput *a = &comparison->inputs[0], *b = &comparison->inputs[1];
    double budget;
    if (!call_budget(call, &budget, error) || !open_inputs(call, a, b, error))
        return false;
    if (!string_equal(json_text_at(a->about, "kernel"), json_text_at(b->about, "kernel")))
        return fail(error, ERROR_INPUT, "\"%s\" tunes %s, and \"%s\" another kernel, %s",
                    json_text_at(a->about, "name"), json_text_at(a->about, "kernel"),
                    json_text_at(b->about, "name"), json_text_at(b->about, "kernel"));
    comparison->code_changes = fingerprint_changes(a->fingerprint, b->fingerprint);
    return comparison_inputs_judge(comparison->inputs, call->database, budget, error) &&
           choose_devices(call, comparison, error);
}

static json_t *contender_to_json(const Contender *contender) {
    if (!contender)
        return json_null();
    const Row *row = contender->winner;
    json_int_t target = contender->target->id; // a release has none
    json_t *json = json_pack(
        "{so so? so? sO sf sb}", "device", json_printable(contender->device), "target",
        target ? json_integer(target) : NULL, "id", target ? json_integer(row->id) : NULL, "config",
        row->config, "max_error", contender->max_error, "provisional", contender->is_provisional);
    json_object_update(json, contender->facts);
    json_object_update_new(json, trial_summary_to_json(&row->trial));
    return json;
}

static json_t *list_differences(const Comparison *comparison, const Contender *a,
                                const Contender *b) {
    json_t *differences = conditions_compare(a->conditions, b->conditions);
    json_array_extend(differences, comparison->code_changes);
    if (!json_equal(a->inputs, b->inputs))
        json_array_append_new(differences, json_string("the inputs differ"));
    return differences;
}

// One of them may be NULL.
static json_t *make_row(Comparison *comparison, const Contender *a, const Contender *b) {
    bool both = a && b;
    const Trial *first = both ? &a->winner->trial : NULL, *second = both ? &b->winner->trial : NULL;
    double speedup = both ? first->ms / second->ms : NAN;
    mean_add(&comparison->speedup, speedup);
    return json_pack("{sO so so so sb sb so}", "shape", (a ? a : b)->target->shape, "a",
                     contender_to_json(a), "b", contender_to_json(b), "speedup",
                     json_number_or_null(speedup), "within_noise",
                     both && trials_tie(first, second) && trials_tie(second, first), "same_config",
                     both && json_equal(a->winner->config, b->winner->config), "differences",
                     both ? list_differences(comparison, a, b) : json_array());
}

static bool is_shown(const Comparison *comparison, int input, const Contender *contender) {
    return !comparison->devices[input] ||
           string_equal(comparison->devices[input], contender->device);
}

// Among device variants, the partner is the one with the same compiler and driver.
static const Contender *find_partner(const Comparison *comparison, const json_t *by_shape,
                                     const Contender *own) {
    const ComparisonInput *input = &comparison->inputs[1];
    const Device *device = &own->target->device;
    const Contender *found = NULL;
    AUTO_FREE char *shape = json_to_canonical_line(own->target->shape);
    const json_t *places = json_object_get(by_shape, shape);
    for (size_t i = 0; i < json_array_size(places); i++) {
        const Contender *other = &input->contenders[json_integer_value(json_array_get(places, i))];
        if (is_shown(comparison, 1, other) &&
            (comparison->crosses_devices ||
             string_equal(other->target->device.name, device->name)) &&
            (!found || device_same_model(&other->target->device, device)))
            found = other;
    }
    return found;
}

static json_t *compare(Comparison *comparison) {
    const ComparisonInput *a = &comparison->inputs[0], *b = &comparison->inputs[1];
    AUTO_FREE bool *is_paired = allocate(b->count, sizeof *is_paired);
    json_auto_t *by_shape = json_object(); // the positions of b's contenders
    for (size_t i = 0; i < b->count; i++) {
        AUTO_FREE char *shape = json_to_canonical_line(b->contenders[i].target->shape);
        json_array_append_new(json_member_made(by_shape, shape, json_array),
                              json_integer((json_int_t)i));
    }
    json_t *rows = json_array();
    for (size_t i = 0; i < a->count; i++) {
        if (!is_shown(comparison, 0, &a->contenders[i]))
            continue;
        const Contender *partner = find_partner(comparison, by_shape, &a->contenders[i]);
        if (partner)
            is_paired[partner - b->contenders] = true;
        json_array_append_new(rows, make_row(comparison, &a->contenders[i], partner));
    }
    for (size_t i = 0; i < b->count; i++)
        if (!is_paired[i] && is_shown(comparison, 1, &b->contenders[i]))
            json_array_append_new(rows, make_row(comparison, NULL, &b->contenders[i]));
    return json_pack("{sO sO so so}", "a", a->about, "b", b->about, "speedup",
                     mean_to_json(comparison->speedup), "rows", rows);
}

bool show_comparison(Call *call, Error *error) {
    Comparison comparison = {0};
    bool good =
        open_comparison(call, &comparison, error) && call_reply(call, 200, compare(&comparison));
    comparison_input_free(&comparison.inputs[0]);
    comparison_input_free(&comparison.inputs[1]);
    json_decref(comparison.code_changes);
    return good;
}
