#include "tests/support/made_results.h"

#include "core/space/space.h"
#include "db/campaigns.h"
#include "db/measurements.h"
#include "tuner/common/kernel_lookup.h"
#include "tuner/common/settings_text.h"
#include "workers/backends/backend.h"

Results made;
static Error error;

void made_start(const char *kernel, const char *name) {
    results_free(&made);
    made.campaign = (Campaign){.name = string_copy(name),
                               .package = kernel_load(kernel, &error),
                               .shapes = json_array(),
                               .strategy = string_copy("auto"),
                               .max_error = 0.1};
    expect_done(made.campaign.package);
}

Target *made_target(const char *device, int arch, int sm_count, const char *shape) {
    const Spec *spec = made.campaign.package->spec;
    Target *target = APPEND(made.targets, made.target_count);
    target->shape = *shape ? shape_from_text(spec, shape, NULL, &error)
                           : json_incref(json_array_get(spec->shapes, 0));
    expect_done(target->shape);
    json_array_intern(made.campaign.shapes, json_incref(target->shape));
    if (arch)
        expect_done(device_for_arch(format("sm_%d%s", arch, arch >= 90 ? "a" : ""), &target->device,
                                    &error));
    if (made.target_count > 1)
        memcpy(target->device.compiler, made.targets->device.compiler,
               sizeof target->device.compiler);
    else
        backend_for(spec->traits)->describe_toolchain(&target->device, &error);
    string_copy_into(target->device.name, sizeof target->device.name, device);
    target->device.sm_count = sm_count;
    return target;
}

Row *made_row(Target *target, const char *config, double ms, double trial_error) {
    const Spec *spec = made.campaign.package->spec;
    json_t *standard = spec_variant(spec, &target->device, &error)->default_config;
    Row *row = APPEND(target->rows, target->row_count);
    *row = (Row){(int64_t)target->row_count,
                 *config ? config_from_text(spec, config, standard, &error) : json_incref(standard),
                 STAGE_FINAL, true, .trial = trial_make()};
    expect_done(row->config);
    row->trial.ms = ms;
    row->trial.ms_low = 0.99 * ms;
    row->trial.ms_high = 1.01 * ms;
    row->trial.error = trial_error;
    return row;
}

void made_store(void) {
    Database *database = database_open(database_address(NULL), &error);
    int64_t epoch = 0;
    AUTO_BATCH MeasurementBatch batch = {0};
    expect_done(database && campaigns_claim(database, &made.campaign, &epoch, &error));
    for (size_t i = 0; i < made.target_count; i++) {
        Target *target = &made.targets[i];
        expect_done(campaigns_add_target(database, &made.campaign, target, &error));
        for (const Row *row = target->rows; row && row < target->rows + target->row_count; row++)
            measurements_add(&batch, target->id, row->config, row->stage, row->stage == STAGE_FINAL,
                             &row->trial);
    }
    expect_done(measurements_commit(database, made.campaign.id, epoch, &batch, &error));
    database_close(database);
    results_free(&made);
}
