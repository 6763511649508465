#include "workers/agent/outbox.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "core/base/clock.h"
#include "core/trial/trial.h"

static const double DOUBT_SECONDS = 0.25;

typedef struct PendingMessage {
    MessageType type;
    json_t *body;
    double due;
    bool is_doubtful, is_sent;
} PendingMessage;

static bool may_be_from_a_signal(const json_t *trials) {
    for (size_t i = 0; i < json_array_size(trials); i++) {
        int status = names_find(status_names, json_text_at(json_array_get(trials, i), "status"));
        if (status == STATUS_CRASH || status == STATUS_COMPILE_ERROR)
            return true;
    }
    return false;
}

static void give_back(PendingMessage *pending) {
    json_object_set_new(pending->body, "trials", json_array());
    pending->due = 0;
}

void outbox_add_result(Outbox *outbox, int64_t lease, json_t *trials) {
    PendingMessage *pending = APPEND(outbox->pending_messages, outbox->count);
    *pending = (PendingMessage){
        MESSAGE_RESULT, json_pack("{sI sO}", "id", (json_int_t)lease, "trials", trials),
        .is_doubtful = outbox->delays_crash_reports && may_be_from_a_signal(trials)};
    if (outbox->pace > 0 && json_array_size(trials))
        pending->due = outbox->last_due = fmax(outbox->last_due, clock_now()) + outbox->pace;
    if (pending->is_doubtful && outbox->is_draining)
        give_back(pending);
    else if (pending->is_doubtful)
        pending->due = clock_now() + DOUBT_SECONDS;
}

void outbox_add_fault(Outbox *outbox, MessageType type, int64_t assignment, const Error *error) {
    if (outbox->is_draining)
        return;
    json_t *body = error_to_json(error);
    json_object_set_new(body, "assignment", json_integer(assignment));
    *APPEND(outbox->pending_messages, outbox->count) =
        (PendingMessage){type, body, outbox->delays_crash_reports ? clock_now() + DOUBT_SECONDS : 0,
                         .is_doubtful = true};
}

void outbox_recall(Outbox *outbox) {
    for (size_t i = outbox->count; outbox->pace > 0 && i-- > 0;) {
        double begins = outbox->pending_messages[i].due - outbox->pace;
        if (begins > clock_now()) {
            outbox->last_due = begins;
            give_back(&outbox->pending_messages[i]);
        }
    }
}

static json_t *take(Outbox *outbox, size_t index) {
    PendingMessage *pending = &outbox->pending_messages[index];
    json_t *body = pending->body;
    memmove(pending, pending + 1, (--outbox->count - index) * sizeof *pending);
    return body;
}

void outbox_start_draining(Outbox *outbox) {
    outbox->is_draining = true;
    outbox_recall(outbox);
    for (size_t i = outbox->count; i-- > 0;) {
        PendingMessage *pending = &outbox->pending_messages[i];
        if (pending->type != MESSAGE_RESULT)
            json_decref(take(outbox, i));
        else if (pending->is_doubtful && !pending->is_sent)
            give_back(pending);
    }
}

// Those can be so large that several would not fit in a message.
static bool has_tensors(const PendingMessage *pending) {
    const json_t *first = json_array_get(json_object_get(pending->body, "trials"), 0);
    const json_t *details = json_object_get(first, "details");
    return json_object_get(details, "tables") || json_object_get(details, "previews");
}

static void send_results(json_t *results, Connection *connection) {
    if (json_array_size(results))
        connection_send(connection, MESSAGE_RESULT, json_pack("{sO}", "results", results));
    json_array_clear(results);
}

double outbox_flush(Outbox *outbox, Connection *connection) {
    double now = clock_now(), next = INFINITY;
    json_auto_t *results = json_array();
    for (size_t i = 0; i < outbox->count;) {
        PendingMessage *pending = &outbox->pending_messages[i];
        if (pending->due > now) {
            next = fmin(next, pending->due);
        } else if (pending->type != MESSAGE_RESULT) {
            MessageType type = pending->type;
            send_results(results, connection);
            connection_send(connection, type, take(outbox, i));
            continue;
        } else if (!pending->is_sent) {
            json_array_append(results, pending->body);
            pending->is_sent = true;
            if (has_tensors(pending))
                send_results(results, connection);
        }
        i++;
    }
    send_results(results, connection);
    return next - now;
}

json_t *outbox_acknowledge(Outbox *outbox, int64_t lease) {
    for (size_t i = 0; i < outbox->count; i++)
        if (outbox->pending_messages[i].is_sent &&
            json_integer_at(outbox->pending_messages[i].body, "id") == lease)
            return take(outbox, i);
    return NULL;
}

void outbox_clear(Outbox *outbox) {
    while (outbox->count)
        json_decref(take(outbox, outbox->count - 1));
    free(outbox->pending_messages);
    *outbox = (Outbox){.is_draining = outbox->is_draining};
}
