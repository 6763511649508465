#include "workers/toolchains/python/template.h"

#include <poll.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "core/base/process.h"

enum { COPYING_MS = 5000, MOST_DESCRIPTORS = 3 };

int template_invite(Template *template) {
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0)
        return -1;
    if (template->state == TEMPLATE_UNASKED &&
        setsockopt(ends[0], SOL_SOCKET, SO_PASSCRED, &(int){1}, sizeof(int)) == 0)
        *template = (Template){TEMPLATE_AWAITED, .control = ends[0]};
    else
        close(ends[0]);
    return ends[1];
}

static bool has_news(const Template *template, int milliseconds) {
    return poll(&(struct pollfd){template->control, .events = POLLIN}, 1, milliseconds) > 0;
}

// The child that has announced itself, or -1. It runs submitted code, so the system names it.
static pid_t receive_child(const Template *template) {
    char byte;
    _Alignas(struct cmsghdr) char extra[CMSG_SPACE(sizeof(struct ucred))];
    struct msghdr message = {.msg_iov = &(struct iovec){&byte, 1},
                             .msg_iovlen = 1,
                             .msg_control = extra,
                             .msg_controllen = sizeof extra};
    if (recvmsg(template->control, &message, MSG_DONTWAIT | MSG_CMSG_CLOEXEC) != 1)
        return -1;
    const struct cmsghdr *header = CMSG_FIRSTHDR(&message);
    struct ucred sender = {0};
    if (header && header->cmsg_type == SCM_CREDENTIALS)
        memcpy(&sender, CMSG_DATA(header), sizeof sender);
    bool is_child =
        sender.pid > 0 &&
        (template->state == TEMPLATE_AWAITED || sender.pid != template->process) &&
        waitid(P_PID, (id_t)sender.pid, &(siginfo_t){0}, WEXITED | WNOHANG | WNOWAIT) == 0;
    return is_child ? sender.pid : -1;
}

bool template_is_awaited(Template *template) {
    if (template->state == TEMPLATE_AWAITED && has_news(template, 0)) {
        pid_t process = receive_child(template);
        if (process > 0)
            *template = (Template){TEMPLATE_READY, template->control, process};
        else
            template_close(template);
    }
    return template->state == TEMPLATE_AWAITED;
}

static bool send_request(const Template *template, const Text *request, const int *descriptors,
                         size_t count) {
    size_t bytes = count * sizeof *descriptors;
    _Alignas(struct cmsghdr) char extra[CMSG_SPACE(sizeof(int[MOST_DESCRIPTORS]))] = {0};
    struct msghdr message = {.msg_iov = &(struct iovec){request->bytes, request->length},
                             .msg_iovlen = 1,
                             .msg_control = extra,
                             .msg_controllen = CMSG_SPACE(bytes)};
    struct cmsghdr *header = CMSG_FIRSTHDR(&message);
    *header = (struct cmsghdr){
        .cmsg_len = CMSG_LEN(bytes), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
    memcpy(CMSG_DATA(header), descriptors, bytes);
    return sendmsg(template->control, &message, MSG_DONTWAIT | MSG_NOSIGNAL) > 0;
}

pid_t template_copy(Template *template, const Text *request, const int *descriptors, size_t count) {
    if (template->state != TEMPLATE_READY)
        return -1;
    bool answered =
        send_request(template, request, descriptors, count) && has_news(template, COPYING_MS);
    pid_t copy = answered ? receive_child(template) : -1;
    if (copy < 0)
        template_close(template);
    return copy;
}

// A copy that comes too late finds the socket closed, and ends before it reads its channel.
void template_close(Template *template) {
    if (template->state == TEMPLATE_AWAITED || template->state == TEMPLATE_READY)
        close(template->control);
    if (template->process > 0)
        process_kill(template->process);
    *template = (Template){.state = TEMPLATE_GONE};
}
