#include "core/protocol/message.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "core/package/file_store.h"

// In one message. Each takes far more memory than the shortest JSON for it.
enum { MOST_TRIALS = 1 << 16 };

// jansson's json_unpack, in which "?" marks a member that may be absent.
static bool unpack(json_t *json, Error *error, const char *format, ...) {
    json_error_t fault;
    va_list arguments;
    va_start(arguments, format);
    int outcome = json_vunpack_ex(json, &fault, 0, format, arguments);
    va_end(arguments);
    return outcome == 0 || fail(error, ERROR_ENVIRONMENT, "%s", fault.text);
}

static bool require(bool holds, const char *key, Error *error) {
    return holds || fail(error, ERROR_ENVIRONMENT, "\"%s\" has a wrong value", key);
}

static bool is_printable(const char *text) {
    AUTO_FREE char *clean = string_printable(text, SIZE_MAX);
    return string_equal(text, clean);
}

static bool decode_device(json_t *json, Device *device, Error *error) {
    const char *text;
    json_int_t number;
    *device = device_from_json(json);
    return unpack(json, error, "{ss ss ss ss s?s s?I s?I s?I s?I s?I s?I s?{}}", "name", &text,
                  "arch", &text, "compiler", &text, "driver", &text, "uuid", &text, "capability",
                  &number, "sm_count", &number, "max_shared", &number, "ordinal", &number,
                  "memory_gb_per_s", &number, "max_sm_mhz", &number, "tools") &&
           require(is_printable(device->arch) && is_printable(device->uuid), "device", error);
}

static json_t *encode_hello(const Message *message) {
    const Hello *hello = &message->hello;
    json_t *toolchains = hello->toolchains ? json_object() : NULL;
    for (size_t i = 0; toolchains && i < hello->toolchain_count; i++)
        json_object_set_new(toolchains, hello->toolchains[i].traits->name,
                            device_to_json(&hello->toolchains[i].device));
    return json_pack("{ss* so si ss so si si so*}", "name", hello->name, "host",
                     json_printable(hello->host), "process", hello->process, "language",
                     hello->traits->name, "device", device_to_json(&hello->device), "jobs",
                     hello->jobs, "slots", hello->slots, "toolchains", toolchains);
}

static bool decode_toolchains(json_t *toolchains, Hello *hello, Error *error) {
    if (!require(json_is_object(toolchains) && json_object_size(toolchains) <= MOST_BACKENDS,
                 "toolchains", error))
        return false;
    hello->toolchains = allocate(json_object_size(toolchains) + 1, sizeof *hello->toolchains);
    const char *name;
    json_t *device;
    json_object_foreach (toolchains, name, device) {
        WorkerToolchain *toolchain = &hello->toolchains[hello->toolchain_count++];
        toolchain->traits = backend_traits_find(name, error);
        if (!require(toolchain->traits, "toolchains", error) ||
            !decode_device(device, &toolchain->device, error))
            return false;
    }
    return true;
}

static bool decode_hello(Message *message, Error *error) {
    Hello *hello = &message->hello;
    const char *language;
    json_t *device, *toolchains = NULL;
    json_int_t jobs = 0, slots;
    hello->host = "";
    if (!unpack(message->body, error, "{s?s s?s s?i ss so s?I sI s?o}", "name", &hello->name,
                "host", &hello->host, "process", &hello->process, "language", &language, "device",
                &device, "jobs", &jobs, "slots", &slots, "toolchains", &toolchains))
        return false;
    hello->traits = backend_traits_find(language, error);
    hello->jobs = (int)jobs;
    hello->slots = (int)slots;
    return require(hello->traits, "language", error) &&
           require(jobs >= 0 && jobs <= MOST_SLOTS, "jobs", error) &&
           require(slots >= 1 && slots <= MOST_SLOTS, "slots", error) &&
           decode_device(device, &hello->device, error) &&
           (!toolchains || decode_toolchains(toolchains, hello, error));
}

static json_t *encode_welcome(const Message *message) {
    return json_pack("{sf sf}", "beat", message->welcome.beat, "patience",
                     message->welcome.patience);
}

static bool decode_welcome(Message *message, Error *error) {
    return unpack(message->body, error, "{sF sF}", "beat", &message->welcome.beat, "patience",
                  &message->welcome.patience) &&
           require(message->welcome.beat >= 0, "beat", error) &&
           require(message->welcome.patience >= 0, "patience", error);
}

static json_t *encode_refusal(const Message *message) {
    return json_pack("{so sb}", "message", json_printable(message->refusal.reason), "for_now",
                     message->refusal.for_now);
}

static bool decode_refusal(Message *message, Error *error) {
    int for_now = false;
    bool decoded = unpack(message->body, error, "{ss s?b}", "message", &message->refusal.reason,
                          "for_now", &for_now);
    message->refusal.for_now = for_now;
    return decoded;
}

static json_t *encode_campaign(const Message *message) {
    const CampaignMessage *campaign = &message->campaign;
    return json_pack("{ss so sO* sO* sf sO*}", "name", campaign->name, "settings",
                     job_settings_to_json(&campaign->settings), "package", campaign->package,
                     "parcel", campaign->descriptor, "pace", campaign->pace, "offers",
                     campaign->offers);
}

static bool decode_settings(json_t *json, JobSettings *settings, Error *error) {
    json_int_t seed;
    json_t *max_error;
    const char *timing;
    if (!unpack(json, error, "{sI so ss sF sF sF}", "seed", &seed, "max_error", &max_error,
                "timing", &timing, "timeout", &settings->timeout, "compile_timeout",
                &settings->compile_timeout, "reference_timeout", &settings->reference_timeout))
        return false;
    settings->seed = seed;
    settings->max_error = json_is_null(max_error) ? NAN : json_number_value(max_error);
    return require(json_is_null(max_error) || json_is_number(max_error), "max_error", error) &&
           timing_mode_parse(timing, &settings->timing, error) &&
           objective_from_json(json, &settings->objective, &settings->max_slowdown, error);
}

static bool decode_campaign(Message *message, Error *error) {
    CampaignMessage *campaign = &message->campaign;
    json_t *settings;
    return unpack(message->body, error, "{ss so s?o s?o s?F s?o}", "name", &campaign->name,
                  "settings", &settings, "package", &campaign->package, "parcel",
                  &campaign->descriptor, "pace", &campaign->pace, "offers", &campaign->offers) &&
           require(!campaign->offers || json_is_array(campaign->offers), "offers", error) &&
           require(json_is_object(campaign->descriptor ? campaign->descriptor : campaign->package),
                   "package", error) &&
           require(campaign->pace >= 0, "pace", error) &&
           decode_settings(settings, &campaign->settings, error);
}

static json_t *encode_ready(const Message *message) {
    return json_pack("{sO* so*}", "unchanged", message->unchanged, "measures_energy",
                     message->measures_energy ? json_true() : NULL);
}

static bool decode_ready(Message *message, Error *error) {
    message->unchanged = json_object_get(message->body, "unchanged");
    message->measures_energy = json_is_true(json_object_get(message->body, "measures_energy"));
    return require(!message->unchanged || json_is_array(message->unchanged), "unchanged", error);
}

static json_t *encode_piece(const Message *message) {
    return json_pack("{ss sI sO*}", "digest", message->piece.digest, "piece",
                     (json_int_t)message->piece.index, "content", message->piece.content);
}

static bool decode_piece(Message *message, Error *error) {
    FilePiece *piece = &message->piece;
    json_int_t index;
    if (!unpack(message->body, error, "{ss sI s?o}", "digest", &piece->digest, "piece", &index,
                "content", &piece->content))
        return false;
    piece->index = index;
    return require(is_digest(piece->digest), "digest", error) &&
           require(index >= 0, "piece", error) &&
           require(message->type == MESSAGE_FETCH || json_is_string(piece->content), "content",
                   error);
}

static json_t *encode_lease(const Message *message) {
    json_t *jobs = json_array();
    for (size_t i = 0; i < message->lease.count; i++) {
        json_t *job = job_to_json(&message->lease.jobs[i].job);
        if (message->lease.jobs[i].calibrates)
            json_object_set_new(job, "calibrates", json_true());
        json_array_append_new(jobs, job);
    }
    return json_pack("{so sI}", "jobs", jobs, "help", (json_int_t)message->lease.help);
}

static bool decode_lease(Message *message, Error *error) {
    json_t *jobs;
    json_int_t help;
    if (!unpack(message->body, error, "{so sI}", "jobs", &jobs, "help", &help) ||
        !require(json_is_array(jobs), "jobs", error) || !require(help >= 0, "help", error))
        return false;
    message->lease.help = (size_t)help;
    for (size_t i = 0; i < json_array_size(jobs); i++) {
        LeasedJob *leased = APPEND(message->lease.jobs, message->lease.count);
        json_t *job = json_array_get(jobs, i), *calibrates = json_object_get(job, "calibrates");
        leased->calibrates = json_is_true(calibrates);
        if (!job_from_json(job, &leased->job, error) ||
            !require(!calibrates || json_is_boolean(calibrates), "calibrates", error))
            return false;
    }
    return true;
}

static json_t *encode_dependencies(const Message *message) {
    return json_pack("{sO}", "record", message->dependencies);
}

static bool decode_dependencies(Message *message, Error *error) {
    message->dependencies = json_object_get(message->body, "record");
    return require(json_is_object(message->dependencies), "record", error);
}

static json_t *encode_results(const Message *message) {
    json_t *results = json_array();
    for (size_t i = 0; i < message->results.count; i++) {
        const LeaseResult *result = &message->results.items[i];
        json_array_append_new(results, json_pack("{sI so}", "id", (json_int_t)result->lease,
                                                 "trials", trial_list_to_json(&result->trials)));
    }
    return json_pack("{so}", "results", results);
}

static bool is_trial_list(const json_t *trials) {
    for (size_t i = 0; i < json_array_size(trials); i++)
        if (!json_is_object(json_array_get(trials, i)) && !json_is_null(json_array_get(trials, i)))
            return false;
    return json_is_array(trials);
}

// A trial that lacks a number is no malformed message, but a failed trial.
static bool decode_results(Message *message, Error *error) {
    const json_t *results = json_object_get(message->body, "results");
    size_t total = 0;
    for (size_t i = 0; i < json_array_size(results); i++) {
        const json_t *id = json_object_get(json_array_get(results, i), "id"),
                     *trials = json_object_get(json_array_get(results, i), "trials");
        total += json_array_size(trials);
        if (!require(json_is_integer(id), "id", error) ||
            !require(total <= MOST_TRIALS, "results", error) ||
            !require(is_trial_list(trials), "trials", error))
            return false;
        *APPEND(message->results.items, message->results.count) =
            (LeaseResult){json_integer_value(id), trial_list_from_json(trials, false)};
    }
    return require(json_is_array(results), "results", error);
}

static json_t *encode_acknowledgement(const Message *message) {
    json_t *ids = json_array();
    for (size_t i = 0; i < message->acknowledgement.count; i++)
        json_array_append_new(ids, json_integer(message->acknowledgement.leases[i]));
    return json_pack("{so sb}", "ids", ids, "stored", message->acknowledgement.stored);
}

static bool decode_acknowledgement(Message *message, Error *error) {
    json_t *ids;
    int stored;
    if (!unpack(message->body, error, "{so sb}", "ids", &ids, "stored", &stored))
        return false;
    message->acknowledgement.stored = stored;
    for (size_t i = 0; i < json_array_size(ids); i++) {
        if (!require(json_is_integer(json_array_get(ids, i)), "ids", error))
            return false;
        *APPEND(message->acknowledgement.leases, message->acknowledgement.count) =
            json_integer_value(json_array_get(ids, i));
    }
    return require(json_is_array(ids), "ids", error);
}

static json_t *encode_recall(const Message *message) {
    return json_pack("{sb sb}", "finalists_too", message->recall == RECALL_ALL, "defaults_too",
                     message->recall == RECALL_DEFAULTS);
}

static bool decode_recall(Message *message, Error *error) {
    int finalists_too = false, defaults_too = false;
    bool decoded = unpack(message->body, error, "{s?b s?b}", "finalists_too", &finalists_too,
                          "defaults_too", &defaults_too);
    message->recall = finalists_too ? RECALL_ALL : defaults_too ? RECALL_DEFAULTS : RECALL_TRIALS;
    return decoded;
}

static json_t *encode_fault(const Message *message) {
    return json_pack("{si so}", "kind", (int)message->fault.kind, "message",
                     json_printable(message->fault.message));
}

static bool decode_fault(Message *message, Error *error) {
    int kind = ERROR_ENVIRONMENT;
    bool decoded =
        unpack(message->body, error, "{s?i ss}", "kind", &kind, "message", &message->fault.message);
    message->fault.kind = kind == ERROR_INPUT ? ERROR_INPUT : ERROR_ENVIRONMENT;
    return decoded;
}

static bool check_build_address(json_t *body, Error *error) {
    const char *key;
    json_int_t requester;
    return unpack(body, error, "{ss s?I}", "key", &key, "for", &requester);
}

static json_t *encode_build(const Message *message) {
    return build_request_to_json(&message->build);
}

static bool decode_build(Message *message, Error *error) {
    message->build = build_request_from_json(message->body);
    return check_build_address(message->body, error);
}

static json_t *encode_built(const Message *message) {
    return build_result_to_json(&message->built);
}

static bool decode_built(Message *message, Error *error) {
    message->built = build_result_from_json(message->body);
    return check_build_address(message->body, error);
}

static bool decode_foreign(Message *message, Error *error) {
    message->foreign_protocol = json_integer_at(message->body, "protocol");
    return require(message->foreign_protocol, "protocol", error);
}

// A type that has no row has an empty body.
static const struct {
    json_t *(*encode)(const Message *message);
    bool (*decode)(Message *message, Error *error);
    bool has_assignment;
} codecs[MESSAGE_FOREIGN + 1] = {
    [MESSAGE_HELLO] = {encode_hello, decode_hello, false},
    [MESSAGE_FETCH] = {encode_piece, decode_piece, false},
    [MESSAGE_READY] = {encode_ready, decode_ready, true},
    [MESSAGE_DEPENDENCIES] = {encode_dependencies, decode_dependencies, true},
    [MESSAGE_RESULT] = {encode_results, decode_results, false},
    [MESSAGE_FAULT] = {encode_fault, decode_fault, true},
    [MESSAGE_RETIRED] = {encode_fault, decode_fault, true},
    [MESSAGE_WELCOME] = {encode_welcome, decode_welcome, false},
    [MESSAGE_REFUSE] = {encode_refusal, decode_refusal, false},
    [MESSAGE_CAMPAIGN] = {encode_campaign, decode_campaign, true},
    [MESSAGE_PIECE] = {encode_piece, decode_piece, false},
    [MESSAGE_LEASE] = {encode_lease, decode_lease, false},
    [MESSAGE_RECALL] = {encode_recall, decode_recall, false},
    [MESSAGE_ACKNOWLEDGE] = {encode_acknowledgement, decode_acknowledgement, false},
    [MESSAGE_BUILD] = {encode_build, decode_build, false},
    [MESSAGE_BUILT] = {encode_built, decode_built, false},
    [MESSAGE_FOREIGN] = {NULL, decode_foreign, false},
};

json_t *message_encode(const Message *message) {
    MessageType type = message->type;
    json_t *body = codecs[type].encode ? codecs[type].encode(message) : json_object();
    if (codecs[type].has_assignment)
        json_object_set_new(body, "assignment", json_integer(message->assignment));
    return body;
}

bool message_decode(Message *message, MessageType type, json_t *body, Error *error) {
    memset(message, 0, sizeof *message); // the whole union
    message->type = type;
    message->body = json_incref(body);
    json_int_t assignment = 0;
    bool decoded =
        (!codecs[type].has_assignment || unpack(body, error, "{sI}", "assignment", &assignment)) &&
        (!codecs[type].decode || codecs[type].decode(message, error));
    message->assignment = assignment;
    return decoded || fail(error, ERROR_ENVIRONMENT, "its %s message is malformed: %s",
                           message_type_name(type), error->message);
}

void message_free(Message *message) {
    if (!message->body)
        return;
    if (message->type == MESSAGE_HELLO) {
        free(message->hello.toolchains);
    } else if (message->type == MESSAGE_LEASE) {
        for (size_t i = 0; i < message->lease.count; i++)
            job_free(&message->lease.jobs[i].job);
        free(message->lease.jobs);
    } else if (message->type == MESSAGE_RESULT) {
        for (size_t i = 0; i < message->results.count; i++)
            trial_list_free(&message->results.items[i].trials);
        free(message->results.items);
    } else if (message->type == MESSAGE_ACKNOWLEDGE) {
        free(message->acknowledgement.leases);
    } else if (message->type == MESSAGE_BUILT) {
        build_result_free(&message->built);
    }
    json_decref(message->body);
    message->body = NULL;
}

bool message_send(Link *link, const Peer *peer, const Message *message) {
    return link_send(link, peer, message->type, message_encode(message));
}

const Device *toolchain_for(const WorkerToolchain *toolchains, size_t count,
                            const BackendTraits *traits) {
    for (size_t i = 0; i < count; i++)
        if (toolchains[i].traits == traits)
            return &toolchains[i].device;
    return NULL;
}
