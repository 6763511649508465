// The messages between a coordinator and its workers: one JSON object to a ZeroMQ frame.
// docs/architecture.md lists their members.
#pragma once

#include "core/json.h"

enum { WIRE_PROTOCOL = 1, LARGEST_MESSAGE = 256 << 20 };

typedef enum {
    // From a worker.
    MESSAGE_HELLO,
    MESSAGE_RESULT,
    MESSAGE_FAULT,
    MESSAGE_RETIRED,
    // From the coordinator.
    MESSAGE_CAMPAIGN,
    MESSAGE_LEASE,
    MESSAGE_RECALL,
    MESSAGE_ACKNOWLEDGE,
} MessageType;

// Takes the reference to `body`, an object. The caller frees the frame.
char *wire_encode(MessageType type, json_t *body);
json_t *wire_decode(const void *frame, size_t length, MessageType *type, Error *error);

json_t *error_to_json(const Error *error);
void error_from_json(const json_t *json, Error *error);
