// The tables of back ends and toolchains, and the recipe as a compiler decodes it.
#include "tests/support/harness.h"
#include "workers/toolchains/toolchain.h"

TEST(each_back_end_has_the_hooks_that_its_traits_promise) {
    FOR_EACH_BACKEND (traits) {
        const Backend *backend = backend_for(traits);
        assert_ptr_equal(backend_traits_named(backend->name), traits);
        assert_true(traits->device_noun && traits->worker_label);
        assert_int_equal(backend->recall == NULL, traits->runs_kernels);
        if (!traits->runs_kernels)
            continue;
        assert_true(backend->describe_toolchain && backend->find_devices && backend->compile);
        assert_true(backend->allocate && backend->release && backend->set && backend->copy);
        assert_true(backend->fill && backend->checksum && backend->compare);
        assert_true(backend->native.bind && backend->native.enqueue && backend->native.unbind);
        assert_true(backend->run && backend->watch_begin && backend->watch_end);
        assert_true(backend->burst_seconds > 0);
        assert_true(!traits->has_graphs || backend->forget);
    }
}

TEST(each_toolchain_can_compile_and_load) {
    for (int i = 0; toolchain_names[i]; i++) {
        const ToolchainHooks *hooks = toolchain_hooks((Toolchain)i);
        const CompilerProcesses *processes = hooks->processes;
        assert_true(processes->open && processes->close && processes->start && processes->collect &&
                    processes->kill && processes->list);
        assert_non_null(hooks->loader(backend_for(backend_traits_named("c")))->bind);
    }
}

static json_t *recipe_with(const char *changes) {
    json_t *recipe = parse("{`language`: `cuda`, `arch`: `sm_80`, `source`: `a.cu`, `flags`: [], "
                           "`include_dirs`: [], `defines`: {`N`: `4`}, `names`: [`f<4>`]}");
    json_object_update(recipe, parse(changes));
    return recipe;
}

TEST(a_recipe_with_an_unknown_name_is_refused) {
    Compilation compilation;
    Error error;
    assert_true(compilation_decode(recipe_with("{}"), &compilation, &error));
    assert_true(compilation.traits->has_grid && compilation.toolchain == TOOLCHAIN_NATIVE);
    assert_string_equal(compilation.source, "a.cu");
    assert_int_equal(json_array_size(compilation.cpp_names), 1);
    static const char *const cases[][2] = {{"{`language`: `hip`}", "no back end compiles \"hip\""},
                                           {"{`language`: `replay`}", "no back end compiles"},
                                           {"{`toolchain`: `zig`}", "no toolchain \"zig\""},
                                           {"{`source`: 1}", "malformed"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_false(compilation_decode(recipe_with(cases[i][0]), &compilation, &error));
        assert_non_null(strstr(error.message, cases[i][1]));
    }
    assert_false(compilation_decode(NULL, &compilation, &error));
}

RUN_TESTS(T(each_back_end_has_the_hooks_that_its_traits_promise),
          T(each_toolchain_can_compile_and_load), T(a_recipe_with_an_unknown_name_is_refused))
