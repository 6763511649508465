// The worker's side: choosing a policy, and having a child prove it.
#include "workers/sandbox/confinement.h"

#include <pwd.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/base/files.h"
#include "core/base/home.h"
#include "core/base/process.h"
#include "core/formats/text_file.h"
#include "workers/sandbox/environment.h"
#include "workers/sandbox/landlock.h"
#include "workers/sandbox/policy.h"
#include "workers/sandbox/seccomp.h"
#include "workers/toolchains/python/interpreter.h"

static const double PROOF_SECONDS = 60;

static bool check_user(const char *name, Error *error) {
    const struct passwd *user = getpwnam(name);
    if (!user)
        return fail(error, ERROR_INPUT, "--run-as: there is no user \"%s\"", name);
    if (user->pw_uid == 0)
        return fail(error, ERROR_INPUT, "--run-as: \"%s\" is root; name an unprivileged user",
                    name);
    return geteuid() == 0 || fail(error, ERROR_INPUT, "--run-as needs a worker that runs as root");
}

static bool add_real_path(json_t *paths, const char *path, const char *what, Error *error) {
    AUTO_FREE char *real = realpath(path, NULL);
    if (!real)
        return fail_errno(error, ERROR_INPUT, "could not find %s \"%s\"", what, path);
    return path_check_utf8(what, real, error) &&
           json_array_append_new(paths, json_string(real)) == 0;
}

static bool choose_policy(const ConfinementRequest *request, const json_t *python,
                          ConfinementPolicy *policy, Error *error) {
    if (request->user && !check_user(request->user, error))
        return false;
    if (!request->user && !landlock_is_available())
        return fail(error, ERROR_ENVIRONMENT,
                    "this kernel has no Landlock to keep submitted code from a worker's secrets; "
                    "start the worker as root with --run-as USER, or else with --unconfined");
    *policy = (ConfinementPolicy){request->user ? string_copy(request->user) : NULL,
                                  landlock_is_available(), syscall_filter_is_available(),
                                  confinement_toolchain_paths(python), json_array()};
    for (size_t i = 0; i < json_array_size(request->readable); i++)
        if (!add_real_path(policy->readable,
                           json_string_value(json_array_get(request->readable, i)),
                           "the --allow-read path", error))
            return false;
    return !request->secret ||
           add_real_path(policy->secrets, request->secret, "the key file", error);
}

static bool run_proof(const json_t *environment, Error *error) {
    Scratch scratch = {0};
    if (!scratch_open(&scratch, error))
        return false;
    AUTO_FREE const char **variables = json_names(environment);
    AUTO_TEXT Text output = {0};
    Command command = {NAMES(THIS_PROGRAM, "internal", "compile", CONFINEMENT_PROOF), variables,
                       .folder = scratch.path};
    bool proved = process_run(command, PROOF_SECONDS, &output, error);
    scratch_close(&scratch);
    if (!proved && output.length) { // the child's own message says the most
        static const char name[] = "tiletune: ";
        size_t skipped = string_starts_with(output.bytes, name) ? strlen(name) : 0;
        AUTO_FREE char *cause = string_printable(output.bytes + skipped, output.length);
        error_set(error, ERROR_ENVIRONMENT, "%s", cause);
    }
    return proved || fail_within(error, "the confinement does not hold");
}

static char *describe(const ConfinementPolicy *policy) {
    Text text = {0};
    if (policy->user)
        text_printf(&text, "the separate user %s", policy->user);
    if (policy->uses_landlock) {
        text_separate(&text, " and ");
        text_add(&text, "Landlock");
    }
    text_add(&text, policy->uses_seccomp ? ", with a seccomp filter"
                                         : ", but no seccomp filter, so sockets are within reach");
    return text_take(&text);
}

json_t *confinement_prepare(const ConfinementRequest *request, char **description, Error *error) {
    Error absent;
    json_auto_t *python = python_inspect(&absent);
    if (python) // its children have another HOME, or none
        setenv("PYTHONUSERBASE", json_text_at(python, "user_base"), 0);
    json_auto_t *environment = confinement_environment(request->variables, error);
    if (!environment)
        return NULL;
    if (request->waived && request->user) {
        error_set(error, ERROR_INPUT, "--unconfined and --run-as exclude each other");
        return NULL;
    }
    if (request->waived) {
        *description = string_copy("none: submitted code can read all that the worker can");
        return json_incref(environment);
    }
    AUTO_CONFINEMENT_POLICY ConfinementPolicy policy = {0};
    if (!choose_policy(request, python, &policy, error))
        return NULL;
    if (request->user)
        umask(022);
    AUTO_FREE char *line = confinement_policy_encode(&policy);
    json_array_append_new(environment, json_sprintf(CONFINEMENT_VARIABLE "=%s", line));
    if (!run_proof(environment, error))
        return NULL;
    *description = describe(&policy);
    return json_incref(environment);
}
