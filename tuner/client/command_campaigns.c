#include "tuner/client/campaign_text.h"
#include "tuner/client/client.h"
#include "tuner/client/commands.h"

static void add_campaign(Table *table, const json_t *campaign) {
    const json_t *orders = json_object_get(campaign, "orders"),
                 *progress = json_object_get(campaign, "progress");
    bool running = string_equal(json_text_at(campaign, "state"), "running");
    json_int_t status = json_integer_at(campaign, "exit_status");
    table_cell(table, "%s", json_text_at(campaign, "name"));
    table_cell(table, "%s", json_text_at(campaign, "kernel"));
    table_cell(table, status ? "%s (exit %lld)" : "%s", campaign_state_name(campaign), status);
    table_cell(table, "%lld", json_integer_at(campaign, "trials"));
    table_cell(table, "%lld", json_integer_at(campaign, "failed"));
    table_cell(table, running ? "%lld" : "-", json_integer_at(progress, "workers"));
    table_cell(table, json_is_object(orders) ? "%lld" : "-", json_integer_at(orders, "priority"));
    table_cell(table, json_is_object(orders) ? "%lld" : "-", json_integer_at(orders, "share"));
    table_cell(table, "%.10s", json_text_at(campaign, "created_at"));
}

static bool campaigns(const Arguments *arguments, Error *error) {
    json_auto_t *list = client_list(arguments, "campaigns", error);
    return list && print_list(arguments, list,
                              NAMES("campaign", "kernel", "state", "trials", "failed", "workers",
                                    "priority", "share", "made"),
                              "lllrrrrrl", add_campaign, error);
}

const Subcommand campaigns_command = {
    .name = "campaigns",
    .operands = "",
    .summary = "List the campaigns, oldest first",
    .example = "--json",
    .options = (const Option[]){CLIENT_OPTIONS, JSON_OPTION, {0}},
    .run = campaigns,
};
