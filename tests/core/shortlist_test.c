// What the built-ins list for a decoding step. An entry that breaks a constraint is silently
// dropped.
#include "core/space/shortlist.h"

#include "core/package/package.h"
#include "tests/support/harness.h"

// The parameter's values in the entries that a Hopper GPU gets, if they have all of `settings`.
static void expect_listed(const char *kernel, const char *sizes, const char *settings,
                          const char *parameter, const char *values) {
    Error error;
    Device device;
    Package *package = package_load(format("kernels/%s/kernel.json", kernel), &error);
    expect(package && device_for_arch("sm_90a", &device, &error), "%s", error.message);
    json_auto_t *shape = json_copy(json_array_get(package->spec->shapes, 0));
    json_object_update(shape, parse(sizes));
    json_auto_t *listed = shortlist_for(package->spec, shape, &device), *found = json_array();
    for (size_t i = 0; i < json_array_size(listed); i++) {
        json_auto_t *config = json_copy(json_array_get(listed, i));
        json_object_update(config, parse(settings));
        if (json_equal(config, json_array_get(listed, i)))
            json_array_append(found, json_object_get(config, parameter));
    }
    expect(json_equal(found, parse(values)), "%s %s: %s", kernel, sizes, keep(json_to_line(found)));
    package_free(package);
}

TEST(gemm_lists_the_narrowest_tile_that_covers_b_in_one_wave) {
    static const char *const cases[][2] = {
        {"{`m`: 1, `n`: 4100}", "[32]"},
        {"{`m`: 2, `n`: 6151}", "[48, 64]"},
        {"{`m`: 16, `n`: 12001}", "[64, 96]"},
        {"{`m`: 5, `n`: 8001, `activation`: `swiglu`}", "[64, 128]"},
        {"{`m`: 16, `n`: 20001}", "[64, 160]"},
        {"{`m`: 9, `n`: 24001}", "[64, 192]"},
        {"{`m`: 16, `n`: 14328, `activation`: `swiglu`}", "[64, 224]"},
        {"{`m`: 13, `n`: 33001}", "[64, 256]"},
        {"{`m`: 1, `n`: 128256}", "[64]"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        expect_listed("gemm", cases[i][0], "{`PATH`: `hopper`, `PREFETCH`: 1}", "TILE_N",
                      cases[i][1]);
}

TEST(the_other_kernels_list_a_schedule_for_few_tokens_only) {
    static const char *const cases[][4] = {
        {"rope", "{`tokens`: 16}", "DEPENDENT", "[1]"},
        {"swiglu", "{`rows`: 16}", "DEPENDENT", "[1]"},
        {"geglu", "{`rows`: 16}", "DEPENDENT", "[1]"},
        {"cross_entropy", "{`rows`: 16}", "CLUSTER", "[8]"},
        {"cross_entropy", "{`rows`: 16, `gradient`: 1}", "CLUSTER", "[8]"},
        {"cross_entropy", "{`rows`: 512}", "CLUSTER", "[]"},
        {"attention", "{`length`: 16}", "PATH", "[`portable`]"},
        {"attention", "{`length`: 16, `kv_length`: 512}", "PATH", "[]"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        expect_listed(cases[i][0], cases[i][1], "{}", cases[i][2], cases[i][3]);
}

RUN_TESTS(T(gemm_lists_the_narrowest_tile_that_covers_b_in_one_wave),
          T(the_other_kernels_list_a_schedule_for_few_tokens_only))
