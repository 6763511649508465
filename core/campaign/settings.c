#include "core/campaign/settings.h"

#include "core/campaign/names.h"

static const char *dashes(SettingsSource source) {
    return source == SETTINGS_FROM_COMMAND_LINE ? "--" : "";
}

static bool set_name(Campaign *campaign, const CampaignSettings *settings, Error *error) {
    if (!settings->name)
        return true;
    campaign->name = string_copy(settings->name);
    return name_check(settings->source == SETTINGS_FROM_API ? "a campaign's name" : "--name",
                      settings->name, error);
}

bool refuse_shapes_of_recording(const char *setting, Error *error) {
    return fail(error, ERROR_INPUT, "%s: a recording has only the shape that it was made on",
                setting);
}

static bool set_shapes(Campaign *campaign, const CampaignSettings *settings, Error *error) {
    const Spec *spec = campaign->package->spec;
    if (!campaign->shapes)
        campaign->shapes = json_incref(settings->shapes ? settings->shapes : spec->shapes);
    return spec->traits->runs_kernels || json_equal(campaign->shapes, spec->shapes) ||
           refuse_shapes_of_recording("shapes", error);
}

static bool set_timing(Campaign *campaign, const CampaignSettings *settings, Error *error) {
    const BackendTraits *traits = campaign->package->spec->traits;
    TimingMode *timing = &campaign->timing;
    *timing = (TimingMode){.cold = traits->times_cold};
    // Host code and Python may do what a graph cannot capture, so they rotate only if asked.
    if (settings->is_for_model && traits->has_graphs && spec_is_native(campaign->package->spec))
        *timing = (TimingMode){.rotating = true};
    if (!settings->timing)
        return true;
    if (!timing_mode_parse(settings->timing, timing, error))
        return false;
    if (!traits->runs_kernels && (timing->cold || timing->graph || timing->rotating))
        return fail(error, ERROR_INPUT, "%stiming: a recording's times were taken already",
                    dashes(settings->source));
    return !timing->graph || traits->has_graphs ||
           fail(error, ERROR_INPUT, "%stiming %s: only CUDA kernels run as graphs",
                dashes(settings->source), settings->timing);
}

static bool set_objective(Campaign *campaign, const CampaignSettings *settings, Error *error) {
    const char *prefix = dashes(settings->source);
    campaign->objective = METRIC_TIME;
    campaign->max_slowdown = 0;
    if (settings->objective && !objective_parse(settings->objective, &campaign->objective, error))
        return false;
    if (campaign->objective == METRIC_TIME)
        return !settings->has_max_slowdown ||
               fail(error, ERROR_INPUT, "%s needs %sobjective energy",
                    *prefix ? "--max-slowdown" : "max_slowdown", prefix);
    campaign->max_slowdown =
        settings->has_max_slowdown ? settings->max_slowdown : USUAL_MAX_SLOWDOWN;
    const BackendTraits *traits = campaign->package->spec->traits;
    return traits->has_energy_counter ||
           fail(error, ERROR_INPUT,
                "%sobjective energy: %s; only NVIDIA GPUs have an energy counter that tiletune "
                "reads",
                prefix,
                traits->runs_kernels ? "this kernel runs on a CPU" : "a recording runs nothing");
}

static bool set_strategy(Campaign *campaign, const CampaignSettings *settings,
                         const char *const *strategies, Error *error) {
    const char *name =
        settings->strategy ? settings->strategy : campaign->package->spec->advice.strategy;
    campaign->strategy = string_copy(name ? name : strategies[0]);
    return names_find(strategies, campaign->strategy) >= 0 ||
           fail_unknown(error, "strategy", campaign->strategy, strategies);
}

bool campaign_configure(Campaign *campaign, const CampaignSettings *settings,
                        const char *const *strategies, Error *error) {
    campaign->seed = settings->has_seed ? settings->seed : 0;
    campaign->max_error =
        settings->has_max_error ? settings->max_error : campaign->package->spec->max_error;
    return set_name(campaign, settings, error) && set_shapes(campaign, settings, error) &&
           set_timing(campaign, settings, error) && set_objective(campaign, settings, error) &&
           set_strategy(campaign, settings, strategies, error);
}

Given campaign_settings_given(const CampaignSettings *settings) {
    return (Given){.shapes = settings->shapes,
                   .strategy = settings->strategy,
                   .seed = settings->has_seed,
                   .timing = settings->timing,
                   .max_error = settings->has_max_error,
                   .objective = settings->objective,
                   .max_slowdown = settings->has_max_slowdown};
}

bool submit_options_check(const SubmitOptions *options, const Spec *spec, SettingsSource source,
                          Error *error) {
    if (options->set && options->baseline)
        return fail(error, ERROR_INPUT, "%sbaseline is for one kernel, not for a set",
                    dashes(source));
    return !(options->pace > 0 && spec->traits->runs_kernels) ||
           fail(error, ERROR_INPUT,
                "%space is for a recording, and only for a recording: a kernel takes its own time",
                dashes(source));
}

bool baseline_check_kernel(const char *release, const char *released_kernel, const Spec *spec,
                           Error *error) {
    return string_equal(released_kernel, spec->name) ||
           fail(error, ERROR_INPUT, "\"%s\" is a release of %s, not of %s", release,
                released_kernel, spec->name);
}
