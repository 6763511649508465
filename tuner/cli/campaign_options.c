#include "tuner/cli/campaign_options.h"

#include "tuner/cli/shape_options.h"
#include "tuner/common/console.h"
#include "tuner/common/kernel_lookup.h"

static bool read_inputs(const Arguments *arguments, Package *package, Error *error) {
    const char *path = option_text(arguments, "--inputs");
    if (!path)
        return true;
    if (!package_take_inputs(package, path, error))
        return fail_within(error, "--inputs");
    AUTO_TEXT Text names = {0};
    text_add_strings(&names, package->input_names, ", ");
    say("Inputs from %s: %s", path, text_string(&names));
    return true;
}

bool read_campaign_settings(const Arguments *arguments, CampaignSettings *settings, Error *error) {
    *settings = (CampaignSettings){.source = SETTINGS_FROM_COMMAND_LINE,
                                   .name = option_text(arguments, "--name"),
                                   .strategy = option_text(arguments, "--strategy"),
                                   .timing = option_text(arguments, "--timing"),
                                   .objective = option_text(arguments, "--objective"),
                                   .has_max_slowdown = option_text(arguments, "--max-slowdown"),
                                   .has_seed = option_text(arguments, "--seed"),
                                   .has_max_error = option_text(arguments, "--max-error")};
    return option_integer(arguments, "--seed", 0, INT64_MAX, &settings->seed, error) &&
           option_percentage(arguments, "--max-slowdown", &settings->max_slowdown, error) &&
           option_error_budget(arguments, "--max-error", &settings->max_error, error);
}

static bool read_shapes(const Arguments *arguments, Campaign *campaign, CampaignSettings *settings,
                        Error *error) {
    const Spec *spec = campaign->package->spec;
    if (!shapes_are_given(arguments))
        return true;
    if (!spec->traits->runs_kernels)
        return refuse_shapes_of_recording(
            option_text(arguments, "--shape") ? "--shape" : "--shapes", error);
    AUTO_SHAPE_LIST ShapeList list = {0};
    if (!read_shape_options(arguments, spec, &list, error))
        return false;
    settings->shapes = campaign->shapes = json_incref(list.shapes);
    for (size_t i = 0; list.has_calls && i < json_array_size(list.shapes); i++)
        campaign_set_calls(campaign, json_array_get(list.shapes, i),
                           json_real_value(json_array_get(list.calls, i)));
    return true;
}

bool read_campaign(const Arguments *arguments, Campaign *campaign, Given *given, Error *error) {
    CampaignSettings settings;
    campaign->package = kernel_load(arguments->operands[0], error);
    if (!campaign->package || !read_campaign_settings(arguments, &settings, error) ||
        !read_shapes(arguments, campaign, &settings, error))
        return false;
    *given = campaign_settings_given(&settings);
    return campaign_configure(campaign, &settings, strategy_names, error) &&
           read_inputs(arguments, campaign->package, error);
}

static void follow_advice(const Advice *advice, SubmitOptions *submit_options) {
    submit_options->trials = advice->trials;
    if (advice->trials)
        say("The file's Budget allows %lld trials; --trials or --time replaces it.",
            (long long)advice->trials);
    if (advice->seconds > 0) {
        submit_options->seconds = advice->seconds;
        say("The file's Budget allows %g s; --trials or --time replaces it.", advice->seconds);
    }
}

bool read_budget(const Arguments *arguments, const Spec *spec, SubmitOptions *submit_options,
                 Error *error) {
    *submit_options = submit_options_default();
    if (spec && !option_text(arguments, "--trials") && !option_text(arguments, "--time"))
        follow_advice(&spec->advice, submit_options);
    submit_options->frontier = option_text(arguments, "--frontier");
    submit_options->alone = option_text(arguments, "--no-transfer");
    return option_integer(arguments, "--trials", 1, INT64_MAX, &submit_options->trials, error) &&
           option_duration(arguments, "--time", &submit_options->seconds, error) &&
           option_integer(arguments, "--patience", 1, INT64_MAX, &submit_options->patience,
                          error) &&
           option_integer(arguments, "--give-up-after", 0, INT64_MAX,
                          &submit_options->give_up_after, error) &&
           read_timeouts(arguments, &submit_options->settings, error);
}
