// The messages between a coordinator and its workers: one JSON object to a ZeroMQ frame.
// This is their envelope; message.h has their bodies.
#pragma once

#include "core/base/json.h"

enum {
    WIRE_PROTOCOL = 1,
    LARGEST_MESSAGE = 256 << 20,       // to a worker or a runner, which may get a whole package
    LARGEST_WORKER_MESSAGE = 32 << 20, // from a worker
    DEEPEST_MESSAGE = 32,
};

typedef enum {
    // From a worker.
    MESSAGE_HELLO,
    MESSAGE_FETCH,
    MESSAGE_READY,
    MESSAGE_DEPENDENCIES,
    MESSAGE_RESULT,
    MESSAGE_FAULT,
    MESSAGE_RETIRED,
    MESSAGE_DRAINING,
    MESSAGE_GOODBYE,
    // From the coordinator.
    MESSAGE_WELCOME,
    MESSAGE_REFUSE,
    MESSAGE_DISMISS,
    MESSAGE_CAMPAIGN,
    MESSAGE_PIECE,
    MESSAGE_LEASE,
    MESSAGE_RECALL,
    MESSAGE_ACKNOWLEDGE,
    MESSAGE_LEAVE,
    // From either.
    MESSAGE_HEARTBEAT,
    MESSAGE_BUILD,
    MESSAGE_BUILT,
    // Never sent: it stands for any message of another protocol, and its body is {"protocol"}. The
    // envelope is the same in every protocol, so each side can tell the other why they must part.
    MESSAGE_FOREIGN,
} MessageType;

const char *message_type_name(MessageType type);

// Takes the reference to `body`, an object. The caller frees the frame.
char *wire_encode(MessageType type, json_t *body);
json_t *wire_decode(const void *frame, size_t length, MessageType *type, Error *error);

json_t *error_to_json(const Error *error);
void error_from_json(const json_t *json, Error *error);
