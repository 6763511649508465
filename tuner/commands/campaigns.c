#include "tuner/cli/client_options.h"
#include "tuner/cli/print.h"
#include "tuner/client/campaign_text.h"
#include "tuner/client/client.h"
#include "tuner/commands/commands.h"

static void add_campaign(Columns *columns, const json_t *campaign) {
    const json_t *submit_options = json_object_get(campaign, "orders"),
                 *progress = json_object_get(campaign, "progress");
    bool running = string_equal(json_text_at(campaign, "state"), "running");
    json_int_t status = json_integer_at(campaign, "exit_status");
    columns_cell(columns, "%s", json_text_at(campaign, "name"));
    columns_cell(columns, "%s", json_text_at(campaign, "kernel"));
    columns_cell(columns, status ? "%s (exit %lld)" : "%s", campaign_state_name(campaign), status);
    columns_cell(columns, "%lld", json_integer_at(campaign, "trials"));
    columns_cell(columns, "%lld", json_integer_at(campaign, "failed"));
    columns_cell(columns, running ? "%lld" : "-", json_integer_at(progress, "workers"));
    columns_cell(columns, json_is_object(submit_options) ? "%lld" : "-",
                 json_integer_at(submit_options, "priority"));
    columns_cell(columns, json_is_object(submit_options) ? "%lld" : "-",
                 json_integer_at(submit_options, "share"));
    columns_cell(columns, "%.10s", json_text_at(campaign, "created_at"));
    columns_cell(columns, "%s", *campaign_wait(campaign) ? campaign_wait(campaign) : "-");
}

static bool campaigns(const Arguments *arguments, Error *error) {
    json_auto_t *list = client_list(client_options(arguments), "campaigns", error);
    return list && print_list(arguments, list,
                              NAMES("campaign", "kernel", "state", "trials", "failed", "workers",
                                    "priority", "share", "made", "waiting for"),
                              "lllrrrrrll", add_campaign, error);
}

const Subcommand campaigns_command = {
    .name = "campaigns",
    .operands = "",
    .summary = "List the campaigns, oldest first",
    .example = "--json",
    .options = (const Option[]){CLIENT_OPTIONS, JSON_OPTION, {0}},
    .run = campaigns,
};
