#include "export/formats.h"
#include "export/ranking.h"
#include "export/twins.h"
#include "tuner/client/stored.h"
#include "tuner/kernel_argument.h"

typedef void Writer(const Results *results, Text *text);

static Writer *choose_writer(const Arguments *arguments, Error *error) {
    static const char *const formats[] = {"table", "json", "csv", "t4", "cache", NULL};
    static Writer *const writers[] = {write_results_table, write_results_json, write_results_csv,
                                      write_results_t4, write_results_cache};
    const char *format = option_text(arguments, "--format");
    bool json = option_text(arguments, "--json");
    int chosen = names_find(formats, format ? format : json ? "json" : "table");
    if (chosen < 0)
        error_unknown_name(error, "format", format, formats);
    else if (json && writers[chosen] != write_results_json)
        error_set(error, ERROR_INPUT, "--json contradicts --format %s", format);
    else if (writers[chosen] == write_results_table && option_text(arguments, "--frontier"))
        return write_frontier_table;
    else
        return writers[chosen];
    return NULL;
}

static bool keep_chosen_targets(const Arguments *arguments, Results *results, Error *error) {
    const char *shape_text = option_text(arguments, "--shape"),
               *device = option_text(arguments, "--device");
    AUTO_FREE bool *named = allocate(results->target_count, sizeof *named);
    for (size_t i = 0; i < results->target_count; i++) {
        AUTO_FREE char *label = device_label(results, &results->targets[i].device);
        named[i] = !device || strstr(label, device);
    }
    for (size_t i = results->target_count; i-- > 0;) {
        Target *target = &results->targets[i];
        json_auto_t *shape = shape_text ? shape_from_text(results->campaign.package->spec,
                                                          shape_text, target->shape, error)
                                        : json_incref(target->shape);
        if (!shape)
            return false;
        if (json_equal(shape, target->shape) && named[i])
            continue;
        target_free(target);
        memmove(target, target + 1, (--results->target_count - i) * sizeof *target);
    }
    return results->target_count || !(shape_text || device) ||
           fail(error, ERROR_INPUT, "campaign \"%s\" has no such %s", results->campaign.name,
                !device      ? "shape"
                : shape_text ? "shape on such a device"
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

static bool results(const Arguments *arguments, Error *error) {
    Writer *writer = choose_writer(arguments, error);
    Results loaded = {0};
    Client client = {0};
    bool found =
        writer && client_open(&client, arguments, "campaign", arguments->operands[0], error) &&
        load_results(&client, arguments->operands[0], &loaded, error) &&
        keep_chosen_targets(arguments, &loaded, error) &&
        (writer != write_results_cache || loaded.target_count == 1 ||
         fail(error, ERROR_INPUT,
              "a cache holds one shape on one device, not %zu; choose with --shape and --device",
              loaded.target_count));
    client_close(&client);
    AUTO_TEXT Text text = {0};
    if (found) {
        ranking_mark_frontiers(&loaded);
        for (size_t i = 0; option_text(arguments, "--frontier") && i < loaded.target_count; i++)
            keep_frontier(&loaded.targets[i]);
        writer(&loaded, &text);
    }
    results_free(&loaded);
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
            {"--format", "FORMAT", .help = "table (default), json, csv, t4 or cache"},
            {"--frontier", .help = "only the trials that none beats in both time and error"},
            {"--shape", "K=V,...", .help = "only the shapes with these values"},
            {"--device", "TEXT", .help = "only the devices whose name holds this"},
            CLIENT_OPTIONS,
            JSON_OPTION,
            {0}},
    .run = results,
};
