#include "core/protocol/remote_build.h"

#include "core/base/base64.h"
#include "core/package/file_store.h"

// Empty unless it is a digest, so that it names no build.
static Digest key_of(const json_t *json) {
    const char *given = json_text_at(json, "key");
    Digest key = {""};
    if (is_digest(given))
        string_copy_into(key.hex, sizeof key.hex, given);
    return key;
}

json_t *build_request_to_json(const BuildRequest *request) {
    const RecipeOrigin *origin = &request->origin;
    json_t *json =
        json_pack("{ss si sO? sO?}", "key", request->key.hex, "program", (int)origin->program,
                  "config", origin->config, "shape", origin->shape);
    if (request->requester)
        json_object_update_new(json, json_pack("{sI so}", "for", (json_int_t)request->requester,
                                               "device", device_model_to_json(&request->device)));
    return json;
}

BuildRequest build_request_from_json(const json_t *json) {
    json_int_t program = json_integer_at(json, "program");
    return (BuildRequest){
        key_of(json),
        {program >= 0 && program < PROGRAM_COUNT ? (ProgramKind)program : PROGRAM_COUNT,
         json_object_get(json, "config"), json_object_get(json, "shape")},
        json_integer_at(json, "for"),
        device_from_json(json_object_get(json, "device"))};
}

json_t *build_result_to_json(const BuildResult *result) {
    json_t *json =
        json_pack("{ss so* ss*}", "key", result->key.hex, "for",
                  result->requester ? json_integer(result->requester) : NULL, "by", result->helper);
    if (result->is_filled)
        json_object_update_new(
            json, json_pack("{so so sO*}", "outcome", trial_to_json(&result->outcome), "binary",
                            base64_encode(&result->binary), "dependencies", result->dependencies));
    return json;
}

// trial_from_json would fail an outcome for having no error.
static Trial outcome_from_json(const json_t *json) {
    Trial outcome = trial_make();
    trial_note_all(&outcome, json_object_get(json, "details"));
    int status = names_find(status_names, json_text_at(json, "status"));
    if (status != STATUS_OK)
        trial_fail(&outcome, status < 0 ? STATUS_CRASH : (Status)status, "%s",
                   json_text_at(json, "message"));
    return outcome;
}

BuildResult build_result_from_json(const json_t *json) {
    const json_t *outcome = json_object_get(json, "outcome");
    BuildResult result = {key_of(json), json_integer_at(json, "for"),
                          json_string_value(json_object_get(json, "by")), .is_filled = outcome};
    if (outcome) {
        result.outcome = outcome_from_json(outcome);
        result.binary = base64_decode(json_object_get(json, "binary"));
        result.dependencies = json_incref(json_object_get(json, "dependencies"));
    }
    return result;
}

void build_result_free(BuildResult *result) {
    trial_free(&result->outcome);
    text_free(&result->binary);
    json_decref(result->dependencies);
    *result = (BuildResult){0};
}
