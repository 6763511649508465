#include "export/results.h"
#include "core/base/files.h"
#include "core/campaign/ranking.h"
#include "export/table/device_variants.h"
#include "tuner/cli/client_options.h"
#include "tuner/cli/print.h"
#include "tuner/cli/shape_options.h"
#include "tuner/client/kernel_campaigns.h"
#include "tuner/client/stored.h"
#include "tuner/commands/commands.h"

static const ResultsFormat *choose_format(const Arguments *arguments, Error *error) {
    const char *name = option_text(arguments, "--format");
    bool json = option_text(arguments, "--json");
    const ResultsFormat *format =
        json && !name ? &json_results_format : results_format_find(name, error);
    if (!format || !json || format == &json_results_format)
        return format;
    error_set(error, ERROR_INPUT, "--json contradicts --format %s", name);
    return NULL;
}

static bool keep_chosen_targets(const Arguments *arguments, Results *results, Error *error) {
    const char *device = option_text(arguments, "--device");
    bool by_shape = shapes_are_given(arguments);
    AUTO_SHAPE_LIST ShapeList shapes = {0};
    if (!read_shape_options(arguments, results->campaign.package->spec, &shapes, error))
        return false;
    json_auto_t *labels = device_labels(results);
    size_t kept = 0;
    for (size_t i = 0; i < results->target_count; i++) {
        Target *target = &results->targets[i];
        if (shape_list_admits(&shapes, target->shape) &&
            (!device || strstr(json_string_value(json_array_get(labels, i)), device)))
            results->targets[kept++] = *target;
        else
            target_free(target);
    }
    results->target_count = kept;
    return results->target_count || !(by_shape || device) ||
           fail(error, ERROR_INPUT, "campaign \"%s\" has no such %s", results->campaign.name,
                !device    ? "shape"
                : by_shape ? "shape on such a device"
                           : "device");
}

static void keep_frontier(Target *target) {
    size_t kept = 0;
    for (size_t i = 0; i < target->row_count; i++) {
        if (target->rows[i].frontier)
            target->rows[kept++] = target->rows[i];
        else
            row_free(&target->rows[i]);
    }
    target->row_count = kept;
}

static bool load_chosen(const Arguments *arguments, Client *client, const char *name,
                        Results *results, Error *error) {
    if (!load_results(client, name, results, error) ||
        !keep_chosen_targets(arguments, results, error))
        return false;
    ranking_mark_frontiers(results);
    for (size_t i = 0; option_text(arguments, "--frontier") && i < results->target_count; i++)
        keep_frontier(&results->targets[i]);
    return true;
}

static bool write_campaign(const Arguments *arguments, Client *client, const ResultsFormat *format,
                           Text *text, Error *error) {
    Results loaded;
    bool found = load_chosen(arguments, client, arguments->operands[0], &loaded, error) &&
                 results_write(format, &loaded, option_text(arguments, "--frontier"), text, error);
    results_free(&loaded);
    return found;
}

// The rows of JSON make one list. In other formats the campaigns follow one another.
static bool write_kernel_campaigns(const Arguments *arguments, Client *client,
                                   const json_t *kernel_campaigns, const ResultsFormat *format,
                                   Text *text, Error *error) {
    json_auto_t *all = json_array();
    bool found = true;
    for (size_t i = 0; found && i < json_array_size(kernel_campaigns); i++) {
        Results loaded;
        found = load_chosen(arguments, client,
                            json_string_value(json_array_get(kernel_campaigns, i)), &loaded, error);
        json_auto_t *rows =
            found && format == &json_results_format ? results_to_json(&loaded) : NULL;
        for (size_t j = 0; j < json_array_size(rows); j++)
            json_object_update_new(json_array_get(rows, j),
                                   json_pack("{ss ss}", "kernel",
                                             loaded.campaign.package->spec->name, "campaign",
                                             loaded.campaign.name));
        json_array_extend(all, rows);
        if (found && !rows) {
            text_printf(text, "%sCampaign \"%s\":\n", i ? "\n" : "", loaded.campaign.name);
            found =
                results_write(format, &loaded, option_text(arguments, "--frontier"), text, error);
        }
        results_free(&loaded);
    }
    if (format == &json_results_format) {
        text_add_json(text, all, 1);
        text_add(text, "\n");
    }
    return found;
}

static bool results(const Arguments *arguments, Error *error) {
    const char *name = arguments->operands[0];
    const ResultsFormat *format = choose_format(arguments, error);
    Client client = {0};
    if (!format || !client_open(&client, client_options(arguments), "campaign", name, error))
        return false;
    // A shape's keys belong to one kernel.
    bool joins = format->joins_kernels && !shapes_are_given(arguments);
    json_auto_t *kernel_campaigns =
        joins ? kernel_campaigns_of(&client, name, error) : json_array();
    AUTO_TEXT Text text = {0};
    bool found =
        kernel_campaigns &&
        (json_array_size(kernel_campaigns)
             ? write_kernel_campaigns(arguments, &client, kernel_campaigns, format, &text, error)
             : write_campaign(arguments, &client, format, &text, error));
    client_close(&client);
    return found && print_text(&text, error);
}

const Subcommand results_command = {
    .name = "results",
    .operands = "NAME",
    .summary = "List a campaign's trials",
    .example = "first --format csv",
    .fewest_operands = 1,
    .most_operands = 1,
    .options =
        (const Option[]){
            {"--format", "FORMAT", .help = FORMATS_HELP(RESULTS_FORMATS),
             .choices = results_format_names},
            {"--frontier", .help = "only the trials that none beats in both time and error"},
            {"--shape", "K=V,...", .help = "only the shapes with these values"},
            {"--shapes", "FILE", .help = "only the shapes in this CSV or JSON file"},
            {"--device", "TEXT", .help = "only the devices whose name holds this"},
            CLIENT_OPTIONS,
            JSON_OPTION,
            {0}},
    .run = results,
};
