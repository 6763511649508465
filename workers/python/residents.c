#include "workers/python/residents.h"

#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "core/dependencies.h"
#include "core/files.h"
#include "core/process.h"
#include "workers/channel.h"
#include "workers/python/interpreter.h"

typedef struct {
    pid_t process;
    Channel channel;
    int log; // in memory; it holds what was printed since the recipe was handed over
    bool is_busy;
} Resident;

struct Residents {
    const char *folder, *sources;
    Resident *items;
    size_t count;
};

Residents *residents_open(const char *folder, const char *sources, Error *error) {
    if (!python_write_support(folder, error))
        return NULL;
    Residents *residents = allocate(1, sizeof *residents);
    *residents = (Residents){folder, .sources = sources};
    return residents;
}

// Its process has been reaped.
static void forget(Residents *residents, Resident *resident) {
    channel_close(&resident->channel);
    close(resident->log);
    *resident = residents->items[--residents->count];
}

void residents_close(Residents *residents) {
    if (!residents)
        return;
    while (residents->count)
        residents_kill(residents, residents->items[0].process);
    free(residents->items);
    free(residents);
}

// Where this is refused, the pool finds the answer at its next regular look.
static void announce_input(int socket) {
    if (fcntl(socket, F_SETSIG, SIGCHLD) == 0 && fcntl(socket, F_SETOWN, getpid()) == 0)
        fcntl(socket, F_SETFL, O_ASYNC);
}

static Resident *start(Residents *residents, Error *error) {
    int ends[2] = {-1, -1}, log = memfd_create("log", MFD_CLOEXEC);
    pid_t process = -1;
    if (log < 0 || fcntl(log, F_SETFL, O_APPEND) != 0 ||
        socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        error_from_errno(error, ERROR_ENVIRONMENT, "could not start Python");
    else
        process = process_start(
            &(Command){NAMES(THIS_PROGRAM, "internal", "python-compiler", residents->folder),
                       .folder = residents->sources, .output = log, .passed = {ends[1]},
                       .orphan_signal = SIGTERM},
            error);
    close_descriptor_at(&ends[1]);
    if (process < 0) {
        close_descriptor_at(&ends[0]);
        close_descriptor_at(&log);
        return NULL;
    }
    announce_input(ends[0]);
    Resident *resident = APPEND(residents->items, residents->count);
    *resident = (Resident){process, {.socket = ends[0]}, .log = log};
    return resident;
}

static Resident *find_idle(Residents *residents) {
    for (size_t i = residents->count; i-- > 0;) {
        Resident *resident = &residents->items[i];
        int status;
        if (resident->is_busy)
            continue;
        if (!process_ended(resident->process, &status))
            return resident;
        forget(residents, resident);
    }
    return NULL;
}

pid_t residents_submit(Residents *residents, json_t *recipe, Error *error) {
    Resident *resident = find_idle(residents);
    if (!resident && !(resident = start(residents, error)))
        return -1;
    resident->is_busy = true;
    channel_send(&resident->channel, json_incref(recipe));
    return resident->process;
}

static Resident *find(const Residents *residents, pid_t child) {
    Resident *resident = residents->items;
    while (resident->process != child)
        resident++;
    return resident;
}

static void take_log(const Resident *resident, Text *log) {
    char block[4096];
    for (ssize_t length;
         log->length < LARGEST_FILE &&
         (length = pread(resident->log, block, sizeof block, (off_t)log->length)) > 0;)
        text_append(log, block, (size_t)length);
    if (ftruncate(resident->log, 0) != 0)
        text_add(log, "\n(Some of this may be of earlier configurations.)");
}

bool residents_collect(Residents *residents, pid_t child, int *status, Text *log, Text *binary,
                       json_t **dependencies) {
    Resident *resident = find(residents, child);
    json_auto_t *answer = channel_receive(&resident->channel, false);
    if (!answer && !process_ended(child, status))
        return false;
    take_log(resident, log);
    if (!answer) {
        forget(residents, resident);
        return true;
    }
    resident->is_busy = false;
    *status = W_EXITCODE((int)json_integer_at(answer, "status") & 0xff, 0);
    text_add(binary, json_text_at(answer, "binary"));
    *dependencies = json_object();
    dependencies_merge(*dependencies, json_object_get(answer, "dependencies"));
    python_add_variables(*dependencies);
    return true;
}

void residents_kill(Residents *residents, pid_t child) {
    process_kill(child);
    forget(residents, find(residents, child));
}

void residents_list(const Residents *residents, pid_t **children, size_t *count) {
    for (size_t i = 0; i < residents->count; i++)
        *APPEND(*children, *count) = residents->items[i].process;
}
