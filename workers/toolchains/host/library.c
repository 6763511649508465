#include "workers/toolchains/host/library.h"

#include <stdlib.h>

#include "workers/common/shared_library.h"
#include "workers/toolchains/host/tiletune_host.h"

enum { WORKSPACE_ALIGNMENT = 256 };
static const size_t LARGEST_WORKSPACE = (size_t)1
                                        << 46; // more than any device has; sums cannot wrap

typedef struct {
    const char *name;
    size_t (*workspace)(tiletune_call *);
    int (*prepare)(tiletune_call *), (*launch)(tiletune_call *);
    void (*release)(tiletune_call *);
    tiletune_argument arguments[MOST_ARGUMENTS];
    tiletune_call call;
    size_t workspace_offset;
} Function;

typedef struct {
    void *library;
    Function functions[MOST_LAUNCHES];
    Phase phase;
    size_t count, prepared;
    void *workspace, *stream;
} Executable;

_Static_assert(sizeof((tiletune_argument){0}.sizes) == sizeof((Extent){0}.sizes),
               "an argument holds any shape");

static tiletune_argument make_argument(const Plan *plan, const LaunchPlan *planned, size_t position,
                                       void *const *tensors) {
    const Argument *argument = &planned->launch->arguments[position];
    if (argument->kind == ARGUMENT_SCALAR) {
        Bits bits = planned->scalars[position];
        bool is_float = type_is_float(argument->type);
        return (tiletune_argument){
            type_names[argument->type], .integer = is_float ? 0 : (int64_t)bits,
            .real = is_float ? element_decode(argument->type, bits) : (double)(int64_t)bits};
    }
    const TensorPlan *tensor = &plan->tensors[planned->tensors[position]];
    tiletune_argument made = {type_names[tensor->type], tensors[planned->tensors[position]],
                              .rank = (int)tensor->shape.rank};
    memcpy(made.sizes, tensor->shape.sizes, sizeof made.sizes);
    return made;
}

static void find_optional(void *library, const char *name, const char *suffix, void *slot) {
    AUTO_FREE char *whole = string_printf("%s_%s", name, suffix);
    Error absent;
    shared_library_find(library, whole, slot, &absent);
}

static bool find_function(void *library, Function *function, Error *error) {
    find_optional(library, function->name, "workspace", &function->workspace);
    find_optional(library, function->name, "prepare", &function->prepare);
    find_optional(library, function->name, "release", &function->release);
    return shared_library_find(library, function->name, &function->launch, error) ||
           fail(error, ERROR_INPUT, "%s; declare it with TILETUNE_EXPORT", error->message);
}

static void release(void *context) {
    Executable *executable = context;
    while (executable->prepared) {
        Function *function = &executable->functions[--executable->prepared];
        if (function->release)
            function->release(&function->call);
    }
}

static void unbind(void *context) {
    Executable *executable = context;
    release(executable);
    shared_library_close(executable->library);
    free(executable);
}

void *host_library_bind(void *library, const Plan *plan, Phase phase, Error *error) {
    Executable *executable = allocate(1, sizeof *executable);
    executable->library = library;
    executable->phase = phase;
    executable->count = plan->launches[phase].count;
    for (size_t i = 0; i < executable->count; i++) {
        executable->functions[i].name = plan->launches[phase].items[i].function;
        if (!find_function(library, &executable->functions[i], error)) {
            free(executable);
            return NULL;
        }
    }
    return executable;
}

void host_library_set_arguments(void *context, const Plan *plan, void *const *tensors) {
    Executable *executable = context;
    for (size_t i = 0; i < executable->count; i++) {
        const LaunchPlan *planned = &plan->launches[executable->phase].items[i];
        Function *function = &executable->functions[i];
        function->call = (tiletune_call){.arguments = function->arguments,
                                         .argument_count = (int)planned->launch->argument_count};
        for (size_t j = 0; j < planned->launch->argument_count; j++)
            function->arguments[j] = make_argument(plan, planned, j, tensors);
    }
}

bool host_library_has_state(const void *context) {
    const Executable *executable = context;
    for (size_t i = 0; i < executable->count; i++)
        if (executable->functions[i].prepare || executable->functions[i].release)
            return true;
    return false;
}

static void *bind(const char *binary, const Plan *plan, Phase phase, void *const *tensors,
                  Error *error) {
    void *library = shared_library_open(binary, error);
    Executable *executable = library ? host_library_bind(library, plan, phase, error) : NULL;
    if (executable)
        host_library_set_arguments(executable, plan, tensors);
    else
        shared_library_close(library);
    return executable;
}

static size_t workspace_bytes(void *context) {
    Executable *executable = context;
    size_t total = 0;
    for (size_t i = 0; i < executable->count; i++) {
        Function *function = &executable->functions[i];
        size_t bytes = function->workspace ? function->workspace(&function->call) : 0;
        if (!bytes)
            continue;
        function->call.workspace_bytes = bytes < LARGEST_WORKSPACE ? bytes : LARGEST_WORKSPACE;
        function->workspace_offset =
            (total + WORKSPACE_ALIGNMENT - 1) / WORKSPACE_ALIGNMENT * WORKSPACE_ALIGNMENT;
        total = function->workspace_offset + function->call.workspace_bytes;
    }
    return total;
}

static bool check_answer(const Function *function, int answer, const char *verb, Error *error) {
    const tiletune_call *call = &function->call;
    if (answer && *call->message)
        return fail(error, ERROR_INPUT, "%s %s: %.*s", function->name, verb,
                    (int)sizeof call->message, call->message);
    return !answer || fail(error, ERROR_INPUT, "%s %s, with %d", function->name, verb, answer);
}

static bool prepare(void *context, void *workspace, void *stream, Error *error) {
    Executable *executable = context;
    executable->workspace = workspace;
    executable->stream = stream;
    while (executable->prepared < executable->count) {
        Function *function = &executable->functions[executable->prepared++];
        function->call.stream = stream;
        if (function->call.workspace_bytes)
            function->call.workspace = (char *)workspace + function->workspace_offset;
        if (function->prepare &&
            !check_answer(function, function->prepare(&function->call), "declined", error))
            return false;
    }
    return true;
}

// A prepare step may read the inputs, to pack weights for one. Without one, nothing may be kept.
static bool refresh(void *context, Error *error) {
    Executable *executable = context;
    bool prepares = false;
    for (size_t i = 0; i < executable->count; i++)
        prepares |= executable->functions[i].prepare != NULL;
    if (!prepares)
        return true;
    release(executable);
    for (size_t i = 0; i < executable->count; i++)
        executable->functions[i].call.state = NULL;
    return prepare(executable, executable->workspace, executable->stream, error);
}

static bool enqueue(void *context, Error *error) {
    Executable *executable = context;
    for (size_t i = 0; i < executable->count; i++) {
        Function *function = &executable->functions[i];
        if (!check_answer(function, function->launch(&function->call), "failed", error))
            return false;
    }
    return true;
}

const Loader host_library_loader = {.bind = bind,
                                    .workspace_bytes = workspace_bytes,
                                    .prepare = prepare,
                                    .enqueue = enqueue,
                                    .unbind = unbind,
                                    .refresh = refresh,
                                    .release = release};
