// A sorted page of one target's trials, and one trial in full.
#include <stdlib.h>
#include <string.h>

#include "core/campaign/ranking.h"
#include "core/formats/recording/recording.h"
#include "db/trials.h"
#include "web/analysis/row_summary.h"
#include "web/routes/call_campaign.h"
#include "web/routes/routes.h"

#define CONFIG_PREFIX "config."

typedef enum { BY_RANK, BY_ID, BY_MS, BY_JOULES, BY_ERROR, BY_STATUS, BY_PARAMETER } SortKey;
static const char *const sort_names[] = {"rank",  "id",     "ms",          "joules",
                                         "error", "status", "config.NAME", NULL};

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
static void sort_row_matches(const TargetRequest *request, Order order, RowMatches row_matches) {
    const TargetCache *target_cache = request->target_cache;
    const Target *target = &target_cache->target;
    bool by_energy = target->objective == METRIC_ENERGY;
    const Row *fastest = by_energy ? ranking_fastest(target, request->max_error, true) : NULL;
    AUTO_FREE int *ranks =
        order.key == BY_PARAMETER ? rank_values(&request->spec->parameters[order.parameter]) : NULL;
    for (RowMatch *row_match = row_matches.items; row_match < row_matches.items + row_matches.count;
         row_match++) {
        const Row *row = &target->rows[row_match->row];
        int status = (int)row->trial.status;
        double joules = target_cache_joules(target_cache, row_match->row);
        row_match->key = target_cache_ms(target_cache, row_match->row);
        switch (order.key) {
        case BY_RANK:
            row_match->group = order.sign * (4 * status + 2 * !row->finalist +
                                             !ranking_allows(target, fastest, &row->trial));
            row_match->second_key = order.sign * (by_energy ? row_match->key : row->trial.error);
            row_match->key = order.sign * (by_energy ? joules : row_match->key);
            break;
        case BY_JOULES:
            row_match->second_key = row_match->key;
            row_match->key = order.sign * joules;
            break;
        case BY_ID: row_match->key = order.sign * (double)row_match->row; break;
        case BY_MS: row_match->key *= order.sign; break;
        case BY_ERROR:
            row_match->second_key = row_match->key;
            row_match->key = order.sign * row->trial.error;
            break;
        case BY_STATUS: row_match->group = order.sign * status; break;
        case BY_PARAMETER:
            row_match->group =
                order.sign *
                ranks[target_cache_positions(target_cache, row_match->row)[order.parameter]];
        }
    }
    row_matches_sort(row_matches);
}

bool list_trials(Call *call, Error *error) {
    TargetRequest request;
    Order order;
    RowMatches row_matches;
    int64_t offset = 0, limit;
    if (!call_limit(call, &limit, error) ||
        !read_count("offset", call_option(call, "offset"), 0, INT32_MAX, &offset, error) ||
        !call_target_request(call, &request, error) ||
        !read_order(call, request.spec, &order, error) ||
        !call_row_matches(call, &request, ANY_STATUS, &row_matches, error))
        return false;
    sort_row_matches(&request, order, row_matches);
    json_t *ids = json_array();
    for (size_t i = (size_t)offset; i < row_matches.count && i < (size_t)(offset + limit); i++)
        json_array_append_new(
            ids, json_integer(request.target_cache->target.rows[row_matches.items[i].row].id));
    free(row_matches.items);
    Target page = {0};
    if (!row_summaries_load(call->database, ids, request.max_error, &page, error))
        return false;
    json_t *items = json_array();
    for (size_t i = 0; i < page.row_count; i++)
        json_array_append_new(items,
                              row_summary_to_json(&page.rows[i], &request.target_cache->target,
                                                  request.campaign->package));
    target_free(&page);
    return call_reply(call, 200,
                      json_pack("{sI sI so}", "total", (json_int_t)row_matches.count, "offset",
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
    if (!campaign->package->spec->traits->runs_kernels)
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
