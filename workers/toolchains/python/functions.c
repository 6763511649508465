#include "workers/toolchains/python/functions.h"

#include <stdlib.h>

#include "core/base/files.h"
#include "workers/common/pool_folder.h"
#include "workers/toolchains/python/interpreter.h"

// What tiletune_runner.py offers, as ctypes wraps it. A handle is never 0, which means a failure.
typedef struct {
    intptr_t (*bind)(const char *request, char *message, size_t room);
    bool (*prepare)(intptr_t handle, void *stream, char *message, size_t room);
    bool (*call)(intptr_t handle, char *message, size_t room);
    void (*unbind)(intptr_t handle);
    bool (*preload)(const char *recipe, char *message, size_t room);
} Hooks;

static struct {
    const Hooks *hooks;
    RunnerBody *body;
    void *context;
    Error *error;
    bool called, succeeded;
} serving;

// Python calls this once. Without hooks, it says why it could not start.
static void serve_within_python(const Hooks *hooks, const char *trouble) {
    serving.hooks = hooks;
    serving.called = true;
    serving.succeeded = hooks ? serving.body(serving.context, serving.error)
                              : fail(serving.error, ERROR_ENVIRONMENT, "%s", trouble);
}

bool python_serve(const Project *project, const char *pool_folder, RunnerBody *body, void *context,
                  Error *error) {
    serving.body = body;
    serving.context = context;
    serving.error = error;
    // Paths go by the environment, since they need not be UTF-8.
    AUTO_FREE char *sources = pool_sources_folder(project->package, pool_folder);
    setenv("TILETUNE_SOURCES", sources, 1);
    json_auto_t *settings = json_pack(
        "{sI ss sb si sb}", "serve", (json_int_t)(intptr_t)serve_within_python, "arrays",
        project->spec->arrays, "on_gpu", !project->spec->traits->on_host, "ordinal",
        project->device.ordinal, "triton", json_object_get(project->identifiers, "triton") != NULL);
    AUTO_FREE char *argument = json_to_line(settings);
    Error ending; // of no interest once the body has run
    if (!python_run_within(pool_folder, "tiletune_runner.py", argument, &ending) && !serving.called)
        return fail(error, ERROR_ENVIRONMENT, "%s", ending.message);
    return serving.succeeded;
}

static bool refused(Error *error) {
    error->kind = ERROR_INPUT;
    return false;
}

static bool is_fill(const Plan *plan) {
    const Launches *fills = &plan->spec->programs[PROGRAM_FILL].launches[PHASE_RUN];
    const LaunchPlans *planned = &plan->launches[PHASE_RUN];
    for (size_t i = 0; planned->count && i < fills->count; i++)
        if (planned->items[0].launch == &fills->items[i])
            return true;
    return false;
}

static bool may_be_returned(const Plan *plan, Phase phase, size_t index) {
    const Tensor *tensor = &plan->spec->tensors[index];
    if (phase == PHASE_RUN)
        return !is_fill(plan) && tensor_is_result(tensor);
    return tensor_is_from_setup(tensor) && plan->tensors[index].taken_by_setup;
}

static void *bind(const char *binary, const Plan *plan, Phase phase, void *const *tensors,
                  Error *error) {
    AUTO_TEXT Text built = {0};
    if (!file_read(binary, "binary", &built, error))
        return NULL;
    json_t *addresses = json_object(), *results = json_array();
    for (size_t i = 0; i < plan->spec->tensor_count; i++)
        if (may_be_returned(plan, phase, i) && tensors[i])
            json_array_append_new(results, json_string(plan->spec->tensor_names[i]));
    for (size_t i = 0; i < plan->spec->tensor_count; i++)
        json_object_set_new(addresses, plan->spec->tensor_names[i],
                            json_integer((json_int_t)(intptr_t)tensors[i]));
    json_auto_t *request = json_pack(
        "{so so ss so so}", "built", json_string_nocheck(text_string(&built)), "plan",
        plan_to_json(plan), "phase", phase_keys[phase], "addresses", addresses, "results", results);
    AUTO_FREE char *line = json_to_line(request);
    intptr_t handle = serving.hooks->bind(line, error->message, sizeof error->message);
    if (!handle) {
        refused(error);
        return NULL;
    }
    intptr_t *executable = allocate(1, sizeof *executable);
    *executable = handle;
    return executable;
}

static bool prepare(void *executable, void *workspace, void *stream, Error *error) {
    (void)workspace;
    return serving.hooks->prepare(*(intptr_t *)executable, stream, error->message,
                                  sizeof error->message) ||
           refused(error);
}

static bool enqueue(void *executable, Error *error) {
    return serving.hooks->call(*(intptr_t *)executable, error->message, sizeof error->message) ||
           refused(error);
}

static void unbind(void *executable) {
    serving.hooks->unbind(*(intptr_t *)executable);
    free(executable);
}

static void preload(const json_t *recipe) {
    AUTO_FREE char *line = json_to_line(recipe);
    Error ignored;
    serving.hooks->preload(line, ignored.message, sizeof ignored.message);
}

const Loader python_loader = {
    .preload = preload, .bind = bind, .prepare = prepare, .enqueue = enqueue, .unbind = unbind};
