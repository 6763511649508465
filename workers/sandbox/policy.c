#include "workers/sandbox/policy.h"

#include <stdlib.h>

char *confinement_policy_encode(const ConfinementPolicy *policy) {
    json_auto_t *json = json_pack("{ss* sb sb sO sO}", "user", policy->user, "landlock",
                                  policy->uses_landlock, "seccomp", policy->uses_seccomp,
                                  "readable", policy->readable, "secrets", policy->secrets);
    return json_to_line(json);
}

bool confinement_policy_from_environment(ConfinementPolicy *policy, Error *error) {
    json_auto_t *json = json_loads(getenv(CONFINEMENT_VARIABLE), 0, NULL);
    const char *user = NULL;
    int landlock = true, seccomp = true;
    json_t *readable, *secrets;
    if (json_unpack(json, "{s?s s?b s?b so so !}", "user", &user, "landlock", &landlock, "seccomp",
                    &seccomp, "readable", &readable, "secrets", &secrets) != 0)
        return fail(error, ERROR_ENVIRONMENT, CONFINEMENT_VARIABLE " is for tiletune's own use");
    *policy = (ConfinementPolicy){user ? string_copy(user) : NULL, landlock, seccomp,
                                  json_incref(readable), json_incref(secrets)};
    return true;
}

void confinement_policy_free(ConfinementPolicy *policy) {
    free(policy->user);
    json_decref(policy->readable);
    json_decref(policy->secrets);
}
