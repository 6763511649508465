// A sorted page of one target's trials, and one trial in full.
#include <stdlib.h>
#include <string.h>

#include "core/recording/recording.h"
#include "db/trials.h"
#include "web/analysis/briefs.h"
#include "web/call_study.h"
#include "web/routes.h"

#define CONFIG_PREFIX "config."

typedef enum { BY_RANK, BY_ID, BY_MS, BY_ERROR, BY_STATUS, BY_PARAMETER } SortKey;
static const char *const sort_names[] = {"rank",   "id",          "ms", "error",
                                         "status", "config.NAME", NULL};

typedef struct {
    SortKey key;
    size_t parameter;
    int sign;
} Order;

static bool read_order(const Call *call, const Spec *spec, Order *order, Error *error) {
    const char *sort = call_option(call, "sort"), *way = call_option(call, "order");
    if (way && names_find(NAMES("asc", "desc"), way) < 0)
        return fail_unknown(error, "order", way, NAMES("asc", "desc"));
    *order = (Order){BY_PARAMETER, .sign = way && string_equal(way, "desc") ? -1 : 1};
    if (sort && string_starts_with(sort, CONFIG_PREFIX))
        return find_parameter(spec, "sort", sort + strlen(CONFIG_PREFIX), &order->parameter, error);
    int key = sort ? names_find(sort_names, sort) : BY_RANK;
    order->key = (SortKey)key;
    return key >= 0 || fail_unknown(error, "sort", sort, sort_names);
}

static int by_value(const void *a, const void *b, void *values) {
    return value_compare(((Value *)values)[*(const size_t *)a],
                         ((Value *)values)[*(const size_t *)b]);
}

// A spec may list a parameter's values in any order. The caller frees the ranks.
static int *rank_values(const Parameter *parameter) {
    AUTO_FREE size_t *sorted = allocate(parameter->count, sizeof *sorted);
    for (size_t i = 0; i < parameter->count; i++)
        sorted[i] = i;
    qsort_r(sorted, parameter->count, sizeof *sorted, by_value, (void *)parameter->values);
    int *ranks = allocate(parameter->count, sizeof *ranks);
    for (size_t i = 0; i < parameter->count; i++)
        ranks[sorted[i]] = (int)i;
    return ranks;
}

// Within a status or a parameter's value the fastest come first, whichever the order.
static void sort_picks(const Subject *subject, Order order, Picks picks) {
    const Survey *survey = subject->survey;
    AUTO_FREE int *ranks =
        order.key == BY_PARAMETER ? rank_values(&subject->spec->parameters[order.parameter]) : NULL;
    for (Pick *pick = picks.items; pick < picks.items + picks.count; pick++) {
        const Row *row = &survey->target.rows[pick->row];
        int status = (int)row->trial.status;
        pick->key = survey_ms(survey, pick->row);
        switch (order.key) {
        case BY_RANK:
            pick->group = order.sign * (2 * status + !row->finalist);
            pick->key *= order.sign;
            pick->second_key = order.sign * row->trial.error;
            break;
        case BY_ID: pick->key = order.sign * (double)pick->row; break;
        case BY_MS: pick->key *= order.sign; break;
        case BY_ERROR:
            pick->second_key = pick->key;
            pick->key = order.sign * row->trial.error;
            break;
        case BY_STATUS: pick->group = order.sign * status; break;
        case BY_PARAMETER:
            pick->group = order.sign * ranks[survey_positions(survey, pick->row)[order.parameter]];
        }
    }
    picks_sort(picks);
}

bool list_trials(Call *call, Error *error) {
    Subject subject;
    Order order;
    Picks picks;
    int64_t offset = 0, limit;
    if (!call_limit(call, &limit, error) ||
        !read_count("offset", call_option(call, "offset"), 0, INT32_MAX, &offset, error) ||
        !call_subject(call, &subject, error) || !read_order(call, subject.spec, &order, error) ||
        !call_picks(call, &subject, ANY_STATUS, &picks, error))
        return false;
    sort_picks(&subject, order, picks);
    json_t *ids = json_array();
    for (size_t i = (size_t)offset; i < picks.count && i < (size_t)(offset + limit); i++)
        json_array_append_new(ids,
                              json_integer(subject.survey->target.rows[picks.items[i].row].id));
    free(picks.items);
    Target page = {0};
    if (!briefs_load(call->database, ids, subject.max_error, &page, error))
        return false;
    json_t *items = json_array();
    for (size_t i = 0; i < page.row_count; i++)
        json_array_append_new(items, brief_to_json(&page.rows[i], &subject.survey->target,
                                                   subject.campaign->package));
    target_free(&page);
    return call_reply(call, 200,
                      json_pack("{sI sI so}", "total", (json_int_t)picks.count, "offset",
                                (json_int_t)offset, "items", items));
}

// In single quotes, since at a prompt even double ones leave "!" its meaning.
static void add_shell_word(Text *command, const char *word) {
    bool is_plain = true;
    for (const char *next = word; *next; next++)
        is_plain &= is_identifier_character(*next) || strchr("-./", *next);
    text_add(command, is_plain ? "" : "'");
    for (; *word; word++)
        text_printf(command, *word == '\'' ? "'\\%c'" : "%c", *word);
    text_add(command, is_plain ? "" : "'");
}

static json_t *command_to_repeat(const Campaign *campaign, int64_t id) {
    if (campaign->package->spec->recording)
        return json_null();
    AUTO_TEXT Text command = {0};
    text_add(&command, *campaign->name == '-' ? "tiletune rerun -- " : "tiletune rerun ");
    add_shell_word(&command, campaign->name);
    text_printf(&command, " %lld", (long long)id);
    return json_string(command.bytes);
}

bool show_trial(Call *call, Error *error) {
    int64_t id = 0;
    if (!read_count("the trial", json_text_at(call->path, "trial"), 1, INT64_MAX, &id, error))
        return false;
    const Campaign *campaign = call_campaign(call, error);
    json_t *trial = campaign ? trials_describe(call->database, campaign->name, id, error) : NULL;
    if (!trial)
        return false;
    Target target = target_from_json(json_object_get(trial, "target"));
    json_object_update_new(
        trial, rates_to_json(&target, campaign->package->spec, json_number_at(trial, "ms")));
    json_object_update_new(trial, json_pack("{ss ss so}", "campaign", campaign->name, "origin",
                                            origin_names[spec_origin(campaign->package->spec)],
                                            "command", command_to_repeat(campaign, id)));
    json_object_update_new(
        trial, config_facts(json_object_get(trial, "config"), &target, campaign->package));
    target_free(&target);
    return call_reply(call, 200, trial);
}
