#include "core/campaign/change.h"

#include <stdlib.h>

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

void changes_note_campaign(Text *changes, const Campaign *stored, const Campaign *asked,
                           Given given) {
    AUTO_FREE char *edits = package_describe_change(stored->package, asked->package);
    text_add(changes, edits ? edits : "");
    json_auto_t *seeds = json_pack("[II]", (json_int_t)stored->seed, (json_int_t)asked->seed);
    if (given.shapes)
        changes_note_json(changes, "--shape", stored->shapes, asked->shapes);
    if (given.strategy)
        changes_note(changes, "--strategy", stored->strategy, asked->strategy);
    if (given.seed)
        changes_note_json(changes, "--seed", json_array_get(seeds, 0), json_array_get(seeds, 1));
    if (given.timing)
        changes_note(changes, "--timing", timing_mode_name(stored->timing),
                     timing_mode_name(asked->timing));
}

bool changes_refuse(const Text *changes, const char *name, Error *error) {
    return !changes->length ||
           fail(error, ERROR_INPUT,
                "cannot resume campaign \"%s\": %s. Only budgets may differ; undo the change, or "
                "choose another --name",
                name, changes->bytes);
}

static bool budgets_are_same(const Spec *a, const Spec *b) {
    return a->max_error == b->max_error || json_equal(json_object_get(a->document, "max_error"),
                                                      json_object_get(b->document, "max_error"));
}

void campaign_inherit(Campaign *asked, const Campaign *stored, Given given) {
    if (!given.max_error && budgets_are_same(stored->package->spec, asked->package->spec))
        asked->max_error = stored->max_error;
    package_add_dependencies(asked->package, stored->package->dependencies);
    json_decref(asked->shapes);
    free(asked->strategy);
    asked->shapes = json_incref(stored->shapes);
    asked->strategy = string_copy(stored->strategy);
    asked->seed = stored->seed;
    asked->timing = stored->timing;
}
