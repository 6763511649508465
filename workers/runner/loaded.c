#include "workers/runner/loaded.h"

#include "core/base/files.h"
#include "workers/toolchains/toolchain.h"

static bool take_arithmetic(Loaded *loaded, bool outcome) {
    fegetenv(&loaded->arithmetic);
    fesetenv(FE_DFL_ENV);
    return outcome;
}

static bool bind_and_prepare(Loaded *loaded, Runner *runner, const Recipe *recipe, Phase phase,
                             void *const *tensors, Error *error) {
    const Backend *backend = runner->backend;
    const Loader *loader = toolchain_hooks(recipe->compilation.toolchain)->loader(backend);
    AUTO_FREE char *binary = path_join(runner->folder, recipe->key.hex);
    const Loaded *kept = runner->kept;
    bool shares = kept && phase == PHASE_RUN && loader->bind_beside &&
                  string_equal(kept->key.hex, recipe->key.hex);
    *loaded = (Loaded){runner, recipe->key, .work = {loader}};
    if (!views_open(&loaded->views, runner, &recipe->plan, tensors, error))
        return false;
    void *const *addresses = loaded->views.addresses;
    void *executable = loaded->work.executable =
        shares ? loader->bind_beside(kept->work.executable, &recipe->plan, addresses, error)
               : loader->bind(binary, &recipe->plan, phase, addresses, error);
    if (!executable)
        return false;
    size_t bytes = loader->workspace_bytes ? loader->workspace_bytes(executable) : 0;
    if (bytes && !(buffer_allocate(runner, &loaded->workspace, bytes, false, error) &&
                   backend->set(loaded->workspace.data, poison_byte(TYPE_F32), bytes, error)))
        return fail_within(error, "the workspace");
    return !loader->prepare || loader->prepare(executable, loaded->workspace.data,
                                               backend->stream ? backend->stream() : NULL, error);
}

bool loaded_open(Loaded *loaded, Runner *runner, const Recipe *recipe, Phase phase,
                 void *const *tensors, Error *error) {
    return take_arithmetic(loaded, bind_and_prepare(loaded, runner, recipe, phase, tensors, error));
}

void loaded_close(Loaded *loaded) {
    if (loaded->work.executable) {
        if (loaded->runner->backend->forget)
            loaded->runner->backend->forget(&loaded->work);
        loaded->work.loader->unbind(loaded->work.executable);
    }
    views_close(&loaded->views);
    buffer_release(loaded->runner, &loaded->workspace);
    *loaded = (Loaded){0};
}

void loaded_release(Loaded *loaded) {
    if (loaded->work.executable && loaded->work.loader->release)
        loaded->work.loader->release(loaded->work.executable);
}

bool loaded_refresh(Loaded *loaded, Error *error) {
    const Work *work = &loaded->work;
    const Backend *backend = loaded->runner->backend;
    if (!views_fill(&loaded->views, error))
        return false;
    if (!work->loader->refresh)
        return true;
    if (backend->forget) { // the graph may hold what a prepare step made
        backend->forget(&loaded->work);
        loaded->work.graph = NULL;
    }
    fesetenv(&loaded->arithmetic);
    return take_arithmetic(loaded, work->loader->refresh(work->executable, error));
}

bool loaded_run(Loaded *loaded, TimingMode mode, double *ms, Error *error) {
    if (!views_restore(&loaded->views, error))
        return false;
    fesetenv(&loaded->arithmetic);
    return take_arithmetic(loaded, loaded->runner->backend->run(&loaded->work, mode, ms, error));
}
