#include "workers/toolchains/python/compiler_processes.h"

#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "core/base/clock.h"
#include "core/base/files.h"
#include "core/base/process.h"
#include "core/package/dependencies.h"
#include "workers/common/channel.h"
#include "workers/toolchains/python/interpreter.h"
#include "workers/toolchains/python/preloaded.h"
#include "workers/toolchains/python/template.h"

static const double LONGEST_IDLE_SECONDS = 10;

typedef struct {
    pid_t process;
    Channel channel;
    int log; // in memory; it holds what was printed since the recipe was handed over
    bool is_busy;
    double last_answer_at;
} PythonCompiler;

typedef struct {
    const char *folder, *sources;
    PythonCompiler *items;
    size_t count;
    Template template;
} PythonCompilers;

static void *open_children(const char *folder, const char *sources, Error *error) {
    if (!python_write_support(folder, error))
        return NULL;
    PythonCompilers *children = allocate(1, sizeof *children);
    *children = (PythonCompilers){folder, .sources = sources};
    process_adopt_orphans(); // the template and its copies
    return children;
}

// Its process has been reaped.
static void forget(PythonCompilers *children, PythonCompiler *compiler) {
    channel_close(&compiler->channel);
    close(compiler->log);
    *compiler = children->items[--children->count];
}

// Where this is refused, the pool finds the answer at its next regular look.
static void announce_input(int socket) {
    if (fcntl(socket, F_SETSIG, SIGCHLD) == 0 && fcntl(socket, F_SETOWN, getpid()) == 0)
        fcntl(socket, F_SETFL, O_ASYNC);
}

static pid_t start_anew(PythonCompilers *children, int channel, int log, Error *error) {
    AUTO_CLOSE int control = template_invite(&children->template);
    if (control < 0) {
        error_from_errno(error, ERROR_ENVIRONMENT, "could not start Python");
        return -1;
    }
    if (children->template.state == TEMPLATE_AWAITED)
        announce_input(children->template.control);
    return preloaded_start(
        &(Command){NAMES(THIS_PROGRAM, "internal", "python-compiler", children->folder),
                   .folder = children->sources, .output = log, .passed = {channel, control},
                   .orphan_signal = SIGTERM},
        error);
}

static bool is_compiler(const PythonCompilers *children, pid_t process) {
    for (size_t i = 0; i < children->count; i++)
        if (children->items[i].process == process)
            return true;
    return false;
}

static pid_t start_copy(PythonCompilers *children, int channel, int log) {
    AUTO_TEXT Text request = {0};
    text_add(&request, ".");
    return template_copy(&children->template, &request, (int[]){channel, log}, 2);
}

static PythonCompiler *start_python(PythonCompilers *children, Error *error) {
    int ends[2] = {-1, -1}, log = memfd_create("log", MFD_CLOEXEC);
    pid_t process = -1;
    if (log < 0 || fcntl(log, F_SETFL, O_APPEND) != 0 ||
        socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        error_from_errno(error, ERROR_ENVIRONMENT, "could not start Python");
    else if ((process = start_copy(children, ends[1], log)) < 0 || is_compiler(children, process))
        process = start_anew(children, ends[1], log, error);
    close_descriptor_at(&ends[1]);
    if (process < 0) {
        close_descriptor_at(&ends[0]);
        close_descriptor_at(&log);
        return NULL;
    }
    announce_input(ends[0]);
    PythonCompiler *compiler = APPEND(children->items, children->count);
    *compiler = (PythonCompiler){process, {.socket = ends[0]}, .log = log};
    return compiler;
}

static PythonCompiler *find_idle(PythonCompilers *children) {
    for (size_t i = children->count; i-- > 0;) {
        PythonCompiler *compiler = &children->items[i];
        int status;
        if (compiler->is_busy)
            continue;
        if (!process_ended(compiler->process, &status))
            return compiler;
        forget(children, compiler);
    }
    return NULL;
}

// While the first compiler imports, others would only do the same beside it.
static bool has_room(void *context) {
    return !template_is_awaited(&((PythonCompilers *)context)->template);
}

static pid_t start(void *context, Digest key, json_t *compilation, Error *error) {
    (void)key;
    PythonCompilers *children = context;
    PythonCompiler *compiler = find_idle(children);
    if (!compiler && !(compiler = start_python(children, error)))
        return -1;
    compiler->is_busy = true;
    channel_send(&compiler->channel, json_incref(compilation));
    return compiler->process;
}

static PythonCompiler *find(const PythonCompilers *children, pid_t child) {
    PythonCompiler *compiler = children->items;
    while (compiler->process != child)
        compiler++;
    return compiler;
}

static void take_log(const PythonCompiler *compiler, Text *log) {
    char block[4096];
    for (ssize_t length;
         log->length < LARGEST_FILE &&
         (length = pread(compiler->log, block, sizeof block, (off_t)log->length)) > 0;)
        text_append(log, block, (size_t)length);
    if (ftruncate(compiler->log, 0) != 0)
        text_add(log, "\n(Some of this may be of earlier configurations.)");
}

static bool collect(void *context, pid_t child, CompilerOutput *output) {
    PythonCompilers *children = context;
    PythonCompiler *compiler = find(children, child);
    json_auto_t *answer = channel_receive(&compiler->channel, false);
    if (!answer && !process_ended(child, &output->status))
        return false;
    take_log(compiler, &output->log);
    if (!answer) {
        forget(children, compiler);
        return true;
    }
    compiler->is_busy = false;
    compiler->last_answer_at = clock_now();
    output->status = W_EXITCODE((int)json_integer_at(answer, "status") & 0xff, 0);
    text_add(&output->binary, json_text_at(answer, "binary"));
    if (*json_text_at(answer, "not_compiled_ahead"))
        output->not_compiled_ahead =
            string_printable(json_text_at(answer, "not_compiled_ahead"), LONGEST_MESSAGE);
    output->dependencies = json_object();
    dependencies_merge(output->dependencies, json_object_get(answer, "dependencies"));
    python_add_variables(output->dependencies);
    if (json_object_get(answer, "refusal_record")) {
        output->refusal_record = json_object();
        dependencies_merge(output->refusal_record, json_object_get(answer, "refusal_record"));
        python_add_variables(output->refusal_record);
    }
    return true;
}

static void kill_child(void *context, pid_t child) {
    process_kill(child);
    forget(context, find(context, child));
}

// A pool that once had all the cores would keep that many compilers in memory. New ones are cheap.
static void end_idle_children(void *context, pid_t collected) {
    (void)collected;
    PythonCompilers *children = context;
    for (size_t i = children->count; children->template.state == TEMPLATE_READY && i-- > 0;) {
        const PythonCompiler *compiler = &children->items[i];
        if (!compiler->is_busy && clock_now() - compiler->last_answer_at > LONGEST_IDLE_SECONDS)
            kill_child(children, compiler->process);
    }
}

static void close_children(void *context) {
    PythonCompilers *children = context;
    while (children->count)
        kill_child(children, children->items[0].process);
    template_close(&children->template);
    free(children->items);
    free(children);
}

static void list(const void *context, pid_t **ids, size_t *count) {
    const PythonCompilers *children = context;
    for (size_t i = 0; i < children->count; i++)
        *APPEND(*ids, *count) = children->items[i].process;
    if (children->template.state == TEMPLATE_READY)
        *APPEND(*ids, *count) = children->template.process;
}

const CompilerProcesses python_compiler_processes = {.open = open_children,
                                                     .close = close_children,
                                                     .has_room = has_room,
                                                     .start = start,
                                                     .collect = collect,
                                                     .clean_up = end_idle_children,
                                                     .kill = kill_child,
                                                     .list = list};
