// How a T1 file asks to be searched, and for how long.
#include "core/formats/t1/parts.h"
#include "core/space/count.h"

enum { COUNTING_STEPS = 2000000 };

static void read_search(Translation *t1, Node search) {
    static const struct {
        const char *theirs, *ours;
    } strategies[] = {{"Deterministic", "exhaustive"},
                      {"brute_force", "exhaustive"},
                      {"Random", "random"},
                      {"random_sample", "random"},
                      {"genetic_algorithm", "genetic"}};
    const char *name = json_text_at(search.json, "Name");
    for (size_t i = 0; i < COUNT_OF(strategies); i++)
        if (string_equal(name, strategies[i].theirs))
            t1->advice.strategy = strategies[i].ours;
    if (*name && !t1->advice.strategy)
        json_add_note(t1->advice.notes,
                      "The search \"%.80s\" is another tuner's own; `auto` stands in for it.",
                      name);
}

static bool read_limit(Translation *t1, Node limit) {
    enum { LIMIT_DURATION, LIMIT_COUNT, LIMIT_FRACTION };
    Node node = node_member(limit, "BudgetValue");
    Advice *advice = &t1->advice;
    int type;
    double value;
    if (!node_is_object(limit, NULL) ||
        !node_choice(node_member(limit, "Type"), "budget",
                     NAMES("TuningDuration", "ConfigurationCount", "ConfigurationFraction"),
                     &type) ||
        !node_number(node, &value))
        return false;
    if (value <= 0 || (type == LIMIT_FRACTION && value > 1))
        return node_fail(node, "must be above 0%s", type == LIMIT_FRACTION ? " and at most 1" : "");
    if (type == LIMIT_DURATION) {
        advice->seconds = advice->seconds > 0 ? fmin(advice->seconds, value) : value;
        return true;
    }
    Space space = space_make(t1->reader.spec, NULL, NULL);
    SpaceSize size = {.count = 1};
    if (type == LIMIT_FRACTION && !space_count(&space, 1, COUNTING_STEPS, &size, t1->reader.error))
        return false;
    int64_t trials = (int64_t)fmax(1, fmin(round(value * (double)size.count), INT32_MAX));
    advice->trials = advice->trials && advice->trials < trials ? advice->trials : trials;
    return true;
}

bool t1_read_advice(Translation *t1, Node root) {
    enum { MOST_LIMITS = 3 };
    Node budget = node_unless_null(node_member(root, "Budget"));
    read_search(t1, node_member(root, "Search"));
    if (budget.json && !node_is_array(budget))
        return false;
    if (json_array_size(budget.json) > MOST_LIMITS)
        return node_fail(budget, "has more than one limit of a type");
    Error before = *t1->reader.error;
    for (size_t i = 0; i < json_array_size(budget.json); i++)
        if (!read_limit(t1, node_item(budget, i)))
            json_add_note(t1->advice.notes, "%s; this limit is set aside.",
                          t1->reader.error->message);
    *t1->reader.error = before;
    return true;
}
