#include "workers/common/runner_messages.h"

#include <stdlib.h>

#include "core/protocol/wire.h"

json_t *runner_setup_encode(const RunnerSetup *setup) {
    return json_pack("{so so so sI sb}", "package", package_to_json(setup->package), "device",
                     device_to_json(&setup->device), "settings",
                     job_settings_to_json(&setup->settings), "memory", (json_int_t)setup->memory,
                     "sanitizing", setup->sanitizing);
}

Package *runner_setup_decode(const json_t *json, RunnerSetup *setup, Error *error) {
    json_t *packed, *device, *settings;
    json_int_t memory;
    int sanitizing;
    if (json_unpack((json_t *)json, "{so so so sI sb}", "package", &packed, "device", &device,
                    "settings", &settings, "memory", &memory, "sanitizing", &sanitizing) != 0) {
        error_set(error, ERROR_ENVIRONMENT, "the runner's set-up is malformed");
        return NULL;
    }
    Package *package = package_from_json(packed, error);
    *setup = (RunnerSetup){package, device_from_json(device), job_settings_from_json(settings),
                           (size_t)memory, sanitizing};
    return package;
}

json_t *runner_request_encode(const Job *job, Rivals rivals, json_t *references) {
    json_t *pairs = json_array();
    for (size_t i = 0; i < rivals.count; i++)
        json_array_append_new(pairs, json_pack("[ff]", rivals.items[i].ms, rivals.items[i].error));
    return json_pack("{so so sO*}", "job", job_to_json(job), "rivals", pairs, "references",
                     references);
}

bool runner_request_decode(const json_t *json, RunnerRequest *request, Error *error) {
    *request = (RunnerRequest){.references = json_object_get(json, "references")};
    if (!job_from_json(json_object_get(json, "job"), &request->job, error))
        return false;
    size_t index;
    json_t *pair;
    json_array_foreach (json_object_get(json, "rivals"), index, pair) {
        Rival *rival = APPEND(request->rivals.items, request->rivals.count);
        if (json_unpack(pair, "[FF]", &rival->ms, &rival->error) != 0) {
            runner_request_free(request);
            return fail(error, ERROR_ENVIRONMENT, "the runner's job is malformed");
        }
    }
    return true;
}

void runner_request_free(RunnerRequest *request) {
    job_free(&request->job);
    free(request->rivals.items);
    *request = (RunnerRequest){0};
}

static const char *const kind_names[] = {[RUNNER_SAYS_OPENING] = "opening",
                                         [RUNNER_SAYS_READY] = "ready",
                                         [RUNNER_SAYS_CANDIDATE] = "candidate",
                                         [RUNNER_SAYS_PROGRAM] = "program",
                                         [RUNNER_SAYS_PASSED] = "passed",
                                         [RUNNER_SAYS_TRIALS] = "trials",
                                         [RUNNER_SAYS_WAITING] = "waiting",
                                         [RUNNER_SAYS_FAULT] = "fault",
                                         NULL};

static json_t *encode_body(const RunnerMessage *message) {
    switch (message->kind) {
    case RUNNER_SAYS_CANDIDATE: return json_integer((json_int_t)message->candidate);
    case RUNNER_SAYS_PROGRAM: return json_string(program_names[message->program]);
    case RUNNER_SAYS_PASSED:
        return json_pack("{so sO}", "trials", trial_list_to_json(&message->trials), "shape",
                         message->ragged_shape);
    case RUNNER_SAYS_TRIALS:
        return json_pack("{so sb}", "trials", trial_list_to_json(&message->trials), "tainted",
                         message->tainted);
    case RUNNER_SAYS_FAULT: return error_to_json(message->fault);
    case RUNNER_SAYS_OPENING:
    case RUNNER_SAYS_WAITING:
    case RUNNER_SAYS_READY: break;
    }
    return json_null();
}

json_t *runner_message_encode(const RunnerMessage *message) {
    return json_pack("[so]", kind_names[message->kind], encode_body(message));
}

static bool decode_body(json_t *body, bool timed, RunnerMessage *message) {
    json_t *trials, *shape;
    int tainted, program;
    switch (message->kind) {
    case RUNNER_SAYS_CANDIDATE:
        message->candidate = (size_t)json_integer_value(body);
        return json_is_integer(body);
    case RUNNER_SAYS_PROGRAM:
        program = json_is_string(body) ? names_find(program_names, json_string_value(body)) : -1;
        if (program < 0)
            return false;
        message->program = (ProgramKind)program;
        return true;
    case RUNNER_SAYS_PASSED:
        if (json_unpack(body, "{so so}", "trials", &trials, "shape", &shape) != 0 ||
            json_array_size(trials) != 1 || !json_is_object(json_array_get(trials, 0)))
            return false;
        message->trials = trial_list_from_json(trials, timed);
        message->ragged_shape = json_incref(shape);
        return true;
    case RUNNER_SAYS_TRIALS:
        if (json_unpack(body, "{so sb}", "trials", &trials, "tainted", &tainted) != 0)
            return false;
        message->trials = trial_list_from_json(trials, timed);
        message->tainted = tainted;
        return true;
    case RUNNER_SAYS_FAULT:
        message->fault = allocate(1, sizeof *message->fault);
        error_from_json(body, message->fault);
        return true;
    case RUNNER_SAYS_OPENING:
    case RUNNER_SAYS_WAITING:
    case RUNNER_SAYS_READY: break;
    }
    return true;
}

bool runner_message_decode(const json_t *json, bool timed, RunnerMessage *message) {
    const char *name;
    json_t *body;
    *message = (RunnerMessage){0};
    int kind =
        json_unpack((json_t *)json, "[so!]", &name, &body) == 0 ? names_find(kind_names, name) : -1;
    if (kind < 0)
        return false;
    message->kind = (RunnerMessageKind)kind;
    return decode_body(body, timed, message);
}

void runner_message_free(RunnerMessage *message) {
    trial_list_free(&message->trials);
    json_decref(message->ragged_shape);
    free(message->fault);
    *message = (RunnerMessage){0};
}
