// pause, resume, cancel and delete, which differ only in the request.
#include "tuner/cli/client_options.h"
#include "tuner/cli/print.h"
#include "tuner/client/client.h"
#include "tuner/client/kernel_campaigns.h"
#include "tuner/commands/commands.h"
#include "tuner/common/console.h"

static bool control(const Arguments *arguments, const char *method, const char *suffix,
                    const char *done, Error *error) {
    const char *name = arguments->operands[0];
    AUTO_CLIENT Client client;
    json_auto_t *names = client_open(&client, client_options(arguments), "campaign", name, error)
                             ? campaigns_named(&client, name, error)
                             : NULL;
    json_auto_t *answers = json_array();
    bool as_json = option_text(arguments, "--json");
    for (size_t i = 0; i < json_array_size(names); i++) {
        const char *one = json_string_value(json_array_get(names, i));
        if (json_array_append_new(
                answers, client_call_on(&client, method, "campaigns", one, suffix, error)) != 0)
            return false;
        if (!as_json)
            say("%s campaign \"%s\".", done, one);
    }
    return names && (!as_json || print_json(names_are_kernel_campaigns(names, name)
                                                ? answers
                                                : json_array_get(answers, 0),
                                            2, error));
}

static bool pause_campaign(const Arguments *arguments, Error *error) {
    return control(arguments, "POST", "/pause", "Paused", error);
}

static bool resume_campaign(const Arguments *arguments, Error *error) {
    return control(arguments, "POST", "/resume", "Resumed", error);
}

static bool cancel_campaign(const Arguments *arguments, Error *error) {
    return control(arguments, "POST", "/cancel", "Cancelled", error);
}

static bool delete_campaign(const Arguments *arguments, Error *error) {
    return control(arguments, "DELETE", "", "Deleted", error);
}

static const Option options[] = {CLIENT_OPTIONS, JSON_OPTION, {0}};

#define CONTROL_COMMAND(word, what, function)                                                      \
    {                                                                                              \
        .name = (word), .operands = "NAME", .summary = (what), .example = "nightly",               \
        .fewest_operands = 1, .most_operands = 1, .options = options, .run = (function)            \
    }

const Subcommand pause_command =
    CONTROL_COMMAND("pause", "Give a campaign's workers to others for now", pause_campaign);
const Subcommand resume_command =
    CONTROL_COMMAND("resume", "Let a paused campaign go on", resume_campaign);
const Subcommand cancel_command =
    CONTROL_COMMAND("cancel", "End a campaign, and keep its results", cancel_campaign);
const Subcommand delete_command =
    CONTROL_COMMAND("delete", "Remove a campaign and its results; releases stay", delete_campaign);
