#include "workers/agent/outbox.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "core/base/clock.h"

static const double DOUBT_SECONDS = 0.25;

typedef struct PendingMessage {
    MessageType type;
    LeaseResult result;
    int64_t assignment; // of a fault
    Error *fault;
    double due;
    bool is_doubtful, is_sent;
} PendingMessage;

static bool may_be_from_a_signal(const TrialList *trials) {
    for (size_t i = 0; i < trials->count; i++) {
        const Trial *trial = trials->items[i];
        if (trial && (trial->status == STATUS_CRASH || trial->status == STATUS_COMPILE_ERROR))
            return true;
    }
    return false;
}

static void give_back(PendingMessage *pending) {
    trial_list_free(&pending->result.trials);
    pending->due = 0;
}

void outbox_add_result(Outbox *outbox, int64_t lease, TrialList trials) {
    PendingMessage *pending = APPEND(outbox->pending_messages, outbox->count);
    *pending = (PendingMessage){MESSAGE_RESULT,
                                {lease, trials},
                                .is_doubtful =
                                    outbox->delays_crash_reports && may_be_from_a_signal(&trials)};
    if (outbox->pace > 0 && trials.count)
        pending->due = outbox->last_due = fmax(outbox->last_due, clock_now()) + outbox->pace;
    if (pending->is_doubtful && outbox->is_draining)
        give_back(pending);
    else if (pending->is_doubtful)
        pending->due = clock_now() + DOUBT_SECONDS;
}

void outbox_add_fault(Outbox *outbox, MessageType type, int64_t assignment, const Error *error) {
    if (outbox->is_draining)
        return;
    Error *fault = allocate(1, sizeof *fault);
    *fault = *error;
    *APPEND(outbox->pending_messages, outbox->count) = (PendingMessage){
        type, .assignment = assignment, .fault = fault,
        .due = outbox->delays_crash_reports ? clock_now() + DOUBT_SECONDS : 0, .is_doubtful = true};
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

static void discard(Outbox *outbox, size_t index) {
    PendingMessage *pending = &outbox->pending_messages[index];
    trial_list_free(&pending->result.trials);
    free(pending->fault);
    memmove(pending, pending + 1, (--outbox->count - index) * sizeof *pending);
}

void outbox_start_draining(Outbox *outbox) {
    outbox->is_draining = true;
    outbox_recall(outbox);
    for (size_t i = outbox->count; i-- > 0;) {
        PendingMessage *pending = &outbox->pending_messages[i];
        if (pending->type != MESSAGE_RESULT)
            discard(outbox, i);
        else if (pending->is_doubtful && !pending->is_sent)
            give_back(pending);
    }
}

// Those can be so large that several would not fit in a message.
static bool has_tensors(const PendingMessage *pending) {
    const Trial *first = trial_list_at(&pending->result.trials, 0);
    const json_t *details = first ? first->details : NULL;
    return json_object_get(details, "tables") || json_object_get(details, "previews");
}

static void send_results(Message *results, Connection *connection) {
    if (results->results.count)
        connection_send(connection, results);
    results->results.count = 0;
}

double outbox_flush(Outbox *outbox, Connection *connection) {
    double now = clock_now(), next = INFINITY;
    AUTO_FREE LeaseResult *due = allocate(outbox->count + 1, sizeof *due);
    Message results = {MESSAGE_RESULT, .results.items = due};
    for (size_t i = 0; i < outbox->count;) {
        PendingMessage *pending = &outbox->pending_messages[i];
        if (pending->due > now) {
            next = fmin(next, pending->due);
        } else if (pending->type != MESSAGE_RESULT) {
            send_results(&results, connection);
            connection_send(connection,
                            &(Message){pending->type, pending->assignment,
                                       .fault = {pending->fault->kind, pending->fault->message}});
            discard(outbox, i);
            continue;
        } else if (!pending->is_sent) {
            due[results.results.count++] = pending->result;
            pending->is_sent = true;
            if (has_tensors(pending))
                send_results(&results, connection);
        }
        i++;
    }
    send_results(&results, connection);
    return next - now;
}

TrialList outbox_acknowledge(Outbox *outbox, int64_t lease) {
    for (size_t i = 0; i < outbox->count; i++) {
        PendingMessage *pending = &outbox->pending_messages[i];
        if (pending->is_sent && pending->result.lease == lease) {
            TrialList trials = trial_list_take(&pending->result.trials);
            discard(outbox, i);
            return trials;
        }
    }
    return (TrialList){0};
}

void outbox_clear(Outbox *outbox) {
    while (outbox->count)
        discard(outbox, outbox->count - 1);
    free(outbox->pending_messages);
    *outbox = (Outbox){.is_draining = outbox->is_draining};
}
