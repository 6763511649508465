#include "workers/common/channel.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "core/protocol/wire.h"

void channel_send(Channel *channel, json_t *message) {
    AUTO_FREE char *json = json_dumps(message, JSON_COMPACT);
    AUTO_FREE char *line = string_printf("%s\n", json);
    json_decref(message);
    for (size_t done = 0, length = strlen(line); done < length;) {
        ssize_t sent = send(channel->socket, line + done, length - done, MSG_NOSIGNAL);
        if (sent < 0 && errno != EINTR)
            return;
        done += sent > 0 ? (size_t)sent : 0;
    }
}

json_t *channel_receive(Channel *channel, bool wait) {
    Text *pending = &channel->pending;
    const char *newline;
    while (!(newline = memchr(text_string(pending), '\n', pending->length))) {
        char block[65536];
        ssize_t length = recv(channel->socket, block, sizeof block, wait ? 0 : MSG_DONTWAIT);
        if (length < 0 && errno == EINTR)
            continue;
        if (length <= 0 || pending->length > LARGEST_MESSAGE) {
            channel->closed |= length >= 0 || errno != EAGAIN;
            return NULL;
        }
        text_append(pending, block, (size_t)length);
    }
    size_t length = (size_t)(newline + 1 - pending->bytes);
    json_t *message = json_loadb(pending->bytes, length, 0, NULL);
    pending->length -= length;
    memmove(pending->bytes, newline + 1, pending->length + 1);
    channel->closed |= !message;
    return message;
}

void channel_close(Channel *channel) {
    close(channel->socket);
    text_free(&channel->pending);
    *channel = (Channel){.socket = -1, .closed = true};
}
