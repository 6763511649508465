#include "core/protocol/wire.h"

static const char *const type_names[] = {
    "hello",    "fetch",   "ready",       "dependencies", "result",    "fault",    "retired",
    "draining", "goodbye", "welcome",     "refuse",       "dismiss",   "campaign", "piece",
    "lease",    "recall",  "acknowledge", "leave",        "heartbeat", "build",    "built",
    NULL};
_Static_assert(COUNT_OF(type_names) == MESSAGE_FOREIGN + 1, "each type that is sent has a name");

const char *message_type_name(MessageType type) {
    return type == MESSAGE_FOREIGN ? "foreign" : type_names[type];
}

char *wire_encode(MessageType type, json_t *body) {
    json_auto_t *message =
        json_pack("{si ss so}", "protocol", WIRE_PROTOCOL, "type", type_names[type], "body", body);
    return json_to_dense_line(message);
}

json_t *wire_decode(const void *frame, size_t length, MessageType *type, Error *error) {
    json_auto_t *message = json_nests_within(frame, length, DEEPEST_MESSAGE)
                               ? json_loadb(frame, length, 0, NULL)
                               : NULL;
    json_t *body = json_object_get(message, "body");
    int found = names_find(type_names, json_text_at(message, "type"));
    json_int_t protocol = json_integer_at(message, "protocol");
    if (protocol && protocol != WIRE_PROTOCOL) {
        *type = MESSAGE_FOREIGN;
        return json_pack("{sI}", "protocol", protocol);
    }
    if (!protocol || found < 0 || !json_is_object(body)) {
        error_set(error, ERROR_ENVIRONMENT, "the peer sent a malformed message");
        return NULL;
    }
    *type = (MessageType)found;
    return json_incref(body);
}

json_t *error_to_json(const Error *error) {
    return json_pack("{si so}", "kind", (int)error->kind, "message",
                     json_printable(error->message));
}

void error_from_json(const json_t *json, Error *error) {
    ErrorKind kind = json_integer_at(json, "kind") == ERROR_INPUT ? ERROR_INPUT : ERROR_ENVIRONMENT;
    error_set(error, kind, "%s", json_text_at(json, "message"));
}
