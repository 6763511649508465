#include "workers/agent/connection.h"

#include <math.h>

#include "core/base/clock.h"
#include "core/base/log.h"

enum { GOODBYE_MS = 500 };
// How long a hello may go unanswered, with and without another coordinator to try.
static const double BRIEF_WAIT_SECONDS = 3, LONG_WAIT_SECONDS = 30;
static const double LEAST_RETRY_SECONDS = 0.25, LONGEST_REST_SECONDS = 1;

static const char *connection_endpoint(const Connection *connection) {
    size_t index = connection->endpoint % json_array_size(connection->endpoints);
    return json_string_value(json_array_get(connection->endpoints, index));
}

// A worker of `tune` has no name, and no log.
static void note(const Connection *connection, LogLevel level, const char *event, const char *why) {
    if (connection->hello->name)
        log_event(level, event,
                  json_pack("{ss ss ss*}", "worker", connection->hello->name, "endpoint",
                            connection_endpoint(connection), "message", why));
}

bool connection_open(Connection *connection, Error *error) {
    connection->welcomed = connection->dismissed = false;
    connection->opened = connection->heard = clock_now();
    if (!link_connect(&connection->link, connection_endpoint(connection), connection->keys, error))
        return false;
    connection_send(connection, &(Message){MESSAGE_HELLO, .hello = *connection->hello});
    return true;
}

void connection_close(Connection *connection) {
    bool is_expected = connection->welcomed && !connection->dismissed && connection->beat > 0;
    if (is_expected)
        connection_send(connection, &(Message){.type = MESSAGE_GOODBYE});
    link_close(&connection->link, is_expected ? GOODBYE_MS : 0);
    connection->welcomed = false;
}

void connection_send(Connection *connection, const Message *message) {
    message_send(&connection->link, NULL, message);
    connection->sent = clock_now();
}

static void take_welcome(Connection *connection, const Message *message) {
    connection->welcomed = true;
    connection->has_complained = false;
    connection->beat = message->welcome.beat;
    connection->patience = message->welcome.patience;
    note(connection, LOG_INFO, "joined", NULL);
}

// Returns whether the message is for the caller.
static bool take_message(Connection *connection, const Message *message, Error *error) {
    if (message->type == MESSAGE_FOREIGN)
        error_set(error, ERROR_INPUT,
                  "the coordinator at %s speaks protocol %lld and this worker %d; both must "
                  "run versions of tiletune that agree",
                  connection_endpoint(connection), (long long)message->foreign_protocol,
                  WIRE_PROTOCOL);
    else if (message->type == MESSAGE_REFUSE && !message->refusal.for_now)
        error_set(error, ERROR_INPUT, "the coordinator at %s refused this worker: %s",
                  connection_endpoint(connection), message->refusal.reason);
    else if (message->type == MESSAGE_REFUSE)
        note(connection, LOG_WARNING, "turned_away", message->refusal.reason);
    else if (message->type == MESSAGE_WELCOME)
        take_welcome(connection, message);
    else if (message->type == MESSAGE_DISMISS)
        connection->dismissed = true;
    else
        return message->type != MESSAGE_HEARTBEAT && connection->welcomed;
    return false;
}

bool connection_receive(Connection *connection, Message *message, Error *error) {
    for (error->kind = ERROR_NONE; !error->kind; message_free(message)) {
        MessageType type;
        json_auto_t *body = link_receive(&connection->link, NULL, &type);
        if (!body)
            return false;
        connection->heard = clock_now();
        if (!message_decode(message, type, body, error))
            error_prefix(error, "the coordinator at %s", connection_endpoint(connection));
        else if (take_message(connection, message, error))
            return true;
    }
    return false;
}

// NULL if there is no reason.
static const char *reason_to_renew(const Connection *connection, double idle_seconds) {
    double now = clock_now();
    bool has_others = json_array_size(connection->endpoints) > 1;
    if (connection->dismissed)
        return now - connection->opened > LEAST_RETRY_SECONDS ? "the connection ended" : NULL;
    if (!connection->welcomed)
        return now - connection->opened > (has_others ? BRIEF_WAIT_SECONDS : LONG_WAIT_SECONDS)
                   ? "no coordinator answers"
                   : NULL;
    if (connection->patience > 0 && now - connection->heard > connection->patience)
        return "the coordinator fell silent";
    return has_others && fmin(idle_seconds, now - connection->opened) > connection->patience
               ? "it has no work"
               : NULL;
}

ConnectionState connection_tend(Connection *connection, double idle_seconds, Error *error) {
    LinkNews news = link_take_news(&connection->link);
    if (news == LINK_KEY_REFUSED) {
        error_set(error, ERROR_INPUT,
                  "the coordinator at %s refused the key: it is unknown, revoked or expired",
                  connection_endpoint(connection));
        return CONNECTION_FAILED;
    }
    if (news == LINK_HANDSHAKE_FAILED && !connection->has_complained)
        note(connection, LOG_WARNING, "handshake_failed",
             "is the key file from this coordinator's database? Trying again");
    connection->has_complained |= news == LINK_HANDSHAKE_FAILED;
    connection->dismissed |= news != LINK_QUIET;
    const char *reason = reason_to_renew(connection, idle_seconds);
    if (reason) {
        if (!connection->has_complained)
            note(connection, LOG_WARNING, "reconnecting", reason);
        connection->has_complained = true;
        connection_close(connection);
        connection->endpoint++;
        return connection_open(connection, error) ? CONNECTION_RENEWED : CONNECTION_FAILED;
    }
    if (connection->welcomed && connection->beat > 0 &&
        clock_now() - connection->sent >= connection->beat)
        connection_send(connection, &(Message){.type = MESSAGE_HEARTBEAT});
    return CONNECTION_STEADY;
}

double connection_rest(const Connection *connection) {
    if (connection->dismissed)
        return LEAST_RETRY_SECONDS;
    return connection->welcomed && connection->beat > 0
               ? fmin(connection->sent + connection->beat - clock_now(), LONGEST_REST_SECONDS)
               : LONGEST_REST_SECONDS;
}
