#include "tuner/cli/campaign_options.h"

#include "tuner/cli/kernel_argument.h"
#include "tuner/cli/shape_options.h"

static bool read_name(const Arguments *arguments, Campaign *campaign, Error *error) {
    const char *name = option_text(arguments, "--name");
    campaign->name = name ? string_copy(name) : NULL;
    return !name || name_check("--name", name, error);
}

static bool read_shapes(const Arguments *arguments, Campaign *campaign, Error *error) {
    const Spec *spec = campaign->package->spec;
    if (shapes_are_given(arguments) && !spec->traits->runs_kernels)
        return fail(error, ERROR_INPUT, "%s: a recording has only the shape that it was made on",
                    option_text(arguments, "--shape") ? "--shape" : "--shapes");
    AUTO_SHAPE_LIST ShapeList list = {0};
    if (!read_shape_options(arguments, spec, &list, error))
        return false;
    campaign->shapes = json_incref(shapes_are_given(arguments) ? list.shapes : spec->shapes);
    return true;
}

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

bool read_campaign_settings(const Arguments *arguments, Campaign *campaign, Error *error) {
    const BackendTraits *traits = campaign->package->spec->traits;
    const char *strategy = option_text(arguments, "--strategy"),
               *timing = option_text(arguments, "--timing");
    strategy = strategy ? strategy : campaign->package->spec->advice.strategy;
    campaign->strategy = string_copy(strategy ? strategy : "auto");
    campaign->timing = (TimingMode){.cold = traits->times_cold};
    campaign->max_error = campaign->package->spec->max_error;
    if (timing && !traits->runs_kernels)
        return fail(error, ERROR_INPUT, "--timing: a recording's times were taken already");
    if (timing && !timing_mode_parse(timing, &campaign->timing, error))
        return false;
    if (campaign->timing.graph && !traits->has_graphs)
        return fail(error, ERROR_INPUT, "--timing %s: only CUDA kernels run as graphs", timing);
    return strategy_check(campaign->strategy, error) &&
           option_integer(arguments, "--seed", 0, INT64_MAX, &campaign->seed, error) &&
           option_error_budget(arguments, "--max-error", &campaign->max_error, error);
}

bool read_campaign(const Arguments *arguments, Campaign *campaign, Error *error) {
    campaign->package = kernel_load(arguments->operands[0], error);
    return campaign->package && read_name(arguments, campaign, error) &&
           read_shapes(arguments, campaign, error) &&
           read_campaign_settings(arguments, campaign, error) &&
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

Given campaign_options_given(const Arguments *arguments) {
    return (Given){shapes_are_given(arguments), option_text(arguments, "--strategy"),
                   option_text(arguments, "--seed"), option_text(arguments, "--timing"),
                   option_text(arguments, "--max-error")};
}
