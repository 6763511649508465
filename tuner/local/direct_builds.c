#include "tuner/local/direct_builds.h"

#include <poll.h>

#include "core/base/files.h"
#include "core/base/home.h"
#include "core/base/process.h"
#include "workers/supervisor/supervisor.h"

static bool wait_for(Pool *pool, const Build *build, int signals, Error *error) {
    while (pool_advance(pool, true, error)) {
        if (build->finished)
            return build->outcome.status == STATUS_OK ||
                   fail(error, ERROR_FAILED, "it does not compile:\n%s", build->outcome.message);
        poll(&(struct pollfd){.fd = signals, .events = POLLIN}, 1, SUPERVISOR_TICK_MS);
        int stop = signals_take(signals);
        if (stop)
            return fail(error, (ErrorKind)(ERROR_SIGNAL + stop), "stopped");
    }
    return false;
}

bool direct_build(const Project *project, const Recipe *recipes, size_t count, double timeout,
                  Built *built, Error *error) {
    AUTO_CLOSE int signals = signals_open();
    SupervisorLimits usual = supervisor_usual_limits(1);
    Scratch scratch = {0};
    Pool *pool = scratch_open(&scratch, error)
                     ? pool_open(project, scratch.path,
                                 (PoolLimits){usual.jobs, timeout, .memory = usual.memory}, error)
                     : NULL;
    AUTO_FREE const Build **builds = allocate(count, sizeof *builds);
    for (size_t i = 0; pool && i < count; i++)
        builds[i] = pool_request(pool, &recipes[i]);
    bool done = pool;
    for (size_t i = 0; done && i < count; i++) {
        AUTO_FREE char *path = path_join(scratch.path, recipes[i].key.hex);
        done = wait_for(pool, builds[i], signals, error) &&
               file_read(path, "binary", &built[i].binary, error);
        built[i].details = trial_details_to_json(&builds[i]->outcome);
    }
    pool_close(pool);
    scratch_close(&scratch);
    return done;
}

void built_free(Built *built) {
    text_free(&built->binary);
    json_decref(built->details);
}
