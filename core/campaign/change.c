#include "core/campaign/change.h"

#include <stdlib.h>

#include "core/campaign/keys.h"
#include "core/formats/shape_list.h"

static void changes_note(Text *changes, const char *what, const char *before, const char *after) {
    if (string_equal(before, after))
        return;
    text_separate(changes, "; ");
    text_printf(changes, "%s was %s and is now %s", what, before, after);
}

void changes_note_json(Text *changes, const char *what, const json_t *before, const json_t *after) {
    AUTO_FREE char *old = json_to_line(before);
    AUTO_FREE char *new = json_to_line(after);
    if (!json_equal(before, after))
        changes_note(changes, what, old, new);
}

// The stored rows with that value would lie outside the space.
static void note_lost_values(Text *changes, const Spec *before, const Spec *after) {
    json_auto_t *old_sets = spec_value_sets(before), *new_sets = spec_value_sets(after);
    const char *name, *value;
    json_t *old_set, *unused;
    json_object_foreach (old_sets, name, old_set) {
        json_object_foreach (old_set, value, unused) {
            if (json_object_get(json_object_get(new_sets, name), value))
                continue;
            text_printf(changes, "the spec's \"parameters\" has changed: %s has lost the value %s",
                        name, value);
            return;
        }
    }
}

static void note_package(Text *changes, const Package *before, const Package *after) {
    json_auto_t *old_spec = package_fixed_spec(before), *new_spec = package_fixed_spec(after);
    json_auto_t *edits = json_array();
    list_changed_members(edits, "the spec's", old_spec, new_spec);
    text_add_strings(changes, edits, "; ");
    if (!changes->length)
        note_lost_values(changes, before->spec, after->spec);
    Package same_spec = *before; // so that only its files are compared
    same_spec.spec = after->spec;
    AUTO_FREE char *files = package_describe_change(&same_spec, after);
    text_separate(changes, files ? "; " : "");
    text_add(changes, files ? files : "");
}

// Adds those of `more` that `seen` lacks, by their digests. `shapes` may be NULL.
static void add_unseen(json_t *shapes, json_t *seen, const json_t *more) {
    size_t index;
    json_t *shape;
    json_array_foreach (more, index, shape) {
        Digest digest = hash_json(shape);
        if (shapes && !json_object_get(seen, digest.hex))
            json_array_append(shapes, shape);
        json_object_set_new(seen, digest.hex, json_true());
    }
}

static json_t *grown_shapes(const Campaign *asked, const Campaign *stored, Given given) {
    json_t *shapes = json_array();
    json_auto_t *seen = json_object();
    add_unseen(shapes, seen, given.shapes ? asked->shapes : NULL);
    add_unseen(shapes, seen, stored->shapes);
    add_unseen(NULL, seen, stored->package->spec->shapes);
    add_unseen(shapes, seen, given.shapes ? NULL : asked->package->spec->shapes);
    return shapes;
}

void changes_note_campaign(Text *changes, const Campaign *stored, const Campaign *asked,
                           Given given) {
    note_package(changes, stored->package, asked->package);
    json_auto_t *shapes = grown_shapes(asked, stored, given);
    if (json_array_size(shapes) > MOST_LISTED_SHAPES &&
        json_array_size(shapes) > json_array_size(stored->shapes)) {
        text_separate(changes, "; ");
        text_printf(changes, "it would have %zu shapes, and the limit is %d",
                    json_array_size(shapes), MOST_LISTED_SHAPES);
    }
    json_auto_t *seeds = json_pack("[II]", (json_int_t)stored->seed, (json_int_t)asked->seed);
    if (given.strategy)
        changes_note(changes, "--strategy", stored->strategy, asked->strategy);
    if (given.seed)
        changes_note_json(changes, "--seed", json_array_get(seeds, 0), json_array_get(seeds, 1));
    if (given.timing)
        changes_note(changes, "--timing", timing_mode_name(stored->timing),
                     timing_mode_name(asked->timing));
    if (given.objective)
        changes_note(changes, "--objective", metric_table[stored->objective].name,
                     metric_table[asked->objective].name);
    if (given.max_slowdown && stored->objective == asked->objective) {
        AUTO_FREE char *before = string_printf("%.15g", stored->max_slowdown);
        AUTO_FREE char *after = string_printf("%.15g", asked->max_slowdown);
        changes_note(changes, "--max-slowdown", before, after);
    }
}

bool changes_refuse(const Text *changes, const char *name, Error *error) {
    return !changes->length ||
           fail(error, ERROR_INPUT,
                "cannot resume campaign \"%s\": %s. Only budgets may differ, and shapes and values "
                "be added; undo the change, or choose another --name",
                name, changes->bytes);
}

static bool budgets_are_same(const Spec *a, const Spec *b) {
    return isnan(a->max_error) && isnan(b->max_error)
               ? string_equal(a->shape_max_error.text, b->shape_max_error.text)
               : a->max_error == b->max_error;
}

void campaign_inherit(Campaign *asked, const Campaign *stored, Given given) {
    if (!given.max_error && budgets_are_same(stored->package->spec, asked->package->spec))
        asked->max_error = stored->max_error;
    package_add_dependencies(asked->package, stored->package->dependencies);
    json_t *shapes = grown_shapes(asked, stored, given);
    json_decref(asked->shapes);
    free(asked->strategy);
    asked->shapes = shapes;
    json_object_update_missing(asked->calls, stored->calls);
    asked->key_base = campaign_key_base(stored);
    asked->strategy = string_copy(stored->strategy);
    asked->seed = stored->seed;
    asked->timing = stored->timing;
    asked->objective = stored->objective;
    asked->max_slowdown = stored->max_slowdown;
}
