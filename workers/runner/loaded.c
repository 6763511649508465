#include "workers/runner/loaded.h"

#include "core/base/files.h"
#include "workers/toolchains/toolchain.h"

static bool take_arithmetic(Loaded *loaded, bool outcome) {
    fegetenv(&loaded->arithmetic);
    fesetenv(FE_DFL_ENV);
    return outcome;
}

// `kept`, if not NULL, holds the binary already.
static bool bind_and_prepare(Loaded *loaded, const Loaded *kept, const Recipe *recipe, Phase phase,
                             void *const *addresses, Error *error) {
    Runner *runner = loaded->runner;
    const Backend *backend = runner->backend;
    const Loader *loader = loaded->work.loader;
    AUTO_FREE char *binary = path_join(runner->folder, recipe->key.hex);
    void *executable = loaded->work.executable =
        kept && loader->bind_beside
            ? loader->bind_beside(kept->work.executable, &recipe->plan, addresses, error)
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
    const Loader *loader = toolchain_hooks(recipe->compilation.toolchain)->loader(runner->backend);
    const Loaded *kept = runner->kept;
    bool shares = kept && phase == PHASE_RUN && string_equal(kept->key.hex, recipe->key.hex);
    *loaded = (Loaded){runner, recipe->key, .work = {loader}};
    return take_arithmetic(loaded,
                           views_open(&loaded->views, runner, &recipe->plan, tensors, error) &&
                               bind_and_prepare(loaded, shares ? kept : NULL, recipe, phase,
                                                loaded->views.addresses, error));
}

bool loaded_open_beside(Loaded *loaded, const Loaded *original, const Recipe *recipe,
                        void *const *addresses, Error *error) {
    *loaded = (Loaded){original->runner, original->key, .work = {original->work.loader}};
    fesetenv(&original->arithmetic);
    return take_arithmetic(loaded,
                           bind_and_prepare(loaded, original, recipe, PHASE_RUN, addresses, error));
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
    return views_restore(&loaded->views, error) &&
           loaded_run_work(loaded, &loaded->work, mode, ms, error);
}

bool loaded_run_work(Loaded *loaded, Work *work, TimingMode mode, double *ms, Error *error) {
    fesetenv(&loaded->arithmetic);
    return take_arithmetic(loaded, loaded->runner->backend->run(work, mode, ms, error));
}
