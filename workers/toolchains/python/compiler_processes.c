#include "workers/toolchains/python/compiler_processes.h"

#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "core/base/files.h"
#include "core/base/process.h"
#include "core/package/dependencies.h"
#include "workers/common/channel.h"
#include "workers/toolchains/python/interpreter.h"

typedef struct {
    pid_t process;
    Channel channel;
    int log; // in memory; it holds what was printed since the recipe was handed over
    bool is_busy;
} PythonCompiler;

struct PythonCompilers {
    const char *folder, *sources;
    PythonCompiler *items;
    size_t count;
};

PythonCompilers *python_compilers_open(const char *folder, const char *sources, Error *error) {
    if (!python_write_support(folder, error))
        return NULL;
    PythonCompilers *python_compilers = allocate(1, sizeof *python_compilers);
    *python_compilers = (PythonCompilers){folder, .sources = sources};
    return python_compilers;
}

// Its process has been reaped.
static void forget(PythonCompilers *python_compilers, PythonCompiler *python_compiler) {
    channel_close(&python_compiler->channel);
    close(python_compiler->log);
    *python_compiler = python_compilers->items[--python_compilers->count];
}

void python_compilers_close(PythonCompilers *python_compilers) {
    if (!python_compilers)
        return;
    while (python_compilers->count)
        python_compilers_kill(python_compilers, python_compilers->items[0].process);
    free(python_compilers->items);
    free(python_compilers);
}

// Where this is refused, the pool finds the answer at its next regular look.
static void announce_input(int socket) {
    if (fcntl(socket, F_SETSIG, SIGCHLD) == 0 && fcntl(socket, F_SETOWN, getpid()) == 0)
        fcntl(socket, F_SETFL, O_ASYNC);
}

static PythonCompiler *start(PythonCompilers *python_compilers, Error *error) {
    int ends[2] = {-1, -1}, log = memfd_create("log", MFD_CLOEXEC);
    pid_t process = -1;
    if (log < 0 || fcntl(log, F_SETFL, O_APPEND) != 0 ||
        socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        error_from_errno(error, ERROR_ENVIRONMENT, "could not start Python");
    else
        process = process_start(
            &(Command){NAMES(THIS_PROGRAM, "internal", "python-compiler", python_compilers->folder),
                       .folder = python_compilers->sources, .output = log, .passed = {ends[1]},
                       .orphan_signal = SIGTERM},
            error);
    close_descriptor_at(&ends[1]);
    if (process < 0) {
        close_descriptor_at(&ends[0]);
        close_descriptor_at(&log);
        return NULL;
    }
    announce_input(ends[0]);
    PythonCompiler *python_compiler = APPEND(python_compilers->items, python_compilers->count);
    *python_compiler = (PythonCompiler){process, {.socket = ends[0]}, .log = log};
    return python_compiler;
}

static PythonCompiler *find_idle(PythonCompilers *python_compilers) {
    for (size_t i = python_compilers->count; i-- > 0;) {
        PythonCompiler *python_compiler = &python_compilers->items[i];
        int status;
        if (python_compiler->is_busy)
            continue;
        if (!process_ended(python_compiler->process, &status))
            return python_compiler;
        forget(python_compilers, python_compiler);
    }
    return NULL;
}

pid_t python_compilers_submit(PythonCompilers *python_compilers, json_t *recipe, Error *error) {
    PythonCompiler *python_compiler = find_idle(python_compilers);
    if (!python_compiler && !(python_compiler = start(python_compilers, error)))
        return -1;
    python_compiler->is_busy = true;
    channel_send(&python_compiler->channel, json_incref(recipe));
    return python_compiler->process;
}

static PythonCompiler *find(const PythonCompilers *python_compilers, pid_t child) {
    PythonCompiler *python_compiler = python_compilers->items;
    while (python_compiler->process != child)
        python_compiler++;
    return python_compiler;
}

static void take_log(const PythonCompiler *python_compiler, Text *log) {
    char block[4096];
    for (ssize_t length;
         log->length < LARGEST_FILE &&
         (length = pread(python_compiler->log, block, sizeof block, (off_t)log->length)) > 0;)
        text_append(log, block, (size_t)length);
    if (ftruncate(python_compiler->log, 0) != 0)
        text_add(log, "\n(Some of this may be of earlier configurations.)");
}

bool python_compilers_collect(PythonCompilers *python_compilers, pid_t child, int *status,
                              Text *log, Text *binary, json_t **dependencies) {
    PythonCompiler *python_compiler = find(python_compilers, child);
    json_auto_t *answer = channel_receive(&python_compiler->channel, false);
    if (!answer && !process_ended(child, status))
        return false;
    take_log(python_compiler, log);
    if (!answer) {
        forget(python_compilers, python_compiler);
        return true;
    }
    python_compiler->is_busy = false;
    *status = W_EXITCODE((int)json_integer_at(answer, "status") & 0xff, 0);
    text_add(binary, json_text_at(answer, "binary"));
    *dependencies = json_object();
    dependencies_merge(*dependencies, json_object_get(answer, "dependencies"));
    python_add_variables(*dependencies);
    return true;
}

void python_compilers_kill(PythonCompilers *python_compilers, pid_t child) {
    process_kill(child);
    forget(python_compilers, find(python_compilers, child));
}

void python_compilers_list(const PythonCompilers *python_compilers, pid_t **children,
                           size_t *count) {
    for (size_t i = 0; i < python_compilers->count; i++)
        *APPEND(*children, *count) = python_compilers->items[i].process;
}
