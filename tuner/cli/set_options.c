#include "tuner/cli/set_options.h"

#include "tuner/hf_model/choice.h"
#include "tuner/hf_model/planner.h"
#include "tuner/hf_model/report.h"

bool check_kernel_or_model(const Arguments *arguments, const char *command, Error *error) {
    if (!arguments->operands[0] == !option_text(arguments, "--model"))
        return fail(error, ERROR_INPUT,
                    "%s; usage: tiletune %s KERNEL, or tiletune %s --model CONFIG",
                    arguments->operands[0] ? "name a kernel or a model, not both"
                                           : "an argument is missing",
                    command, command);
    return options_need(arguments, NAMES("--tokens", "--set", "--kernels"), "--model", error);
}

bool refuse_kernel_options(const Arguments *arguments, const char *const *options, Error *error) {
    for (; *options; options++)
        if (option_text(arguments, *options))
            return fail(error, ERROR_INPUT, "%s is for one kernel, not for %s", *options,
                        arguments->operands[0] ? "a folder of kernels" : "--model");
    return true;
}

bool read_model(const Arguments *arguments, bool uses_own_devices, Workload *workload,
                CampaignSet *set, Error *error) {
    WorkloadOptions options = {.config_path = option_text(arguments, "--model"),
                               .tokens = option_text(arguments, "--tokens"),
                               .settings = option_text(arguments, "--set"),
                               .kernels_folder = option_text(arguments, "--kernels"),
                               .dry_run = !uses_own_devices,
                               .arch = option_text(arguments, "--arch")};
    if (!workload_derive(workload, &options, error))
        return false;
    report_uncovered(workload);
    bool made = workload_to_set(workload, set, error);
    set->model = workload;
    set->weigh_costs = discount_unchosen;
    return made;
}
