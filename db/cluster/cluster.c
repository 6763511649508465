// Three locks, all flocks, so that a process that is killed gives them up:
//   setup.lock   exclusive, while making, starting or stopping the cluster;
//   users.lock   shared, by everyone who is using it;
//   server.lock  exclusive, inherited by every process of the server: it is free exactly when none
//                is left, which a process id in a file cannot tell.
//
// Everyone reaches the cluster's folder through /proc/self/fd. So the server can run as an
// unprivileged user below a folder that only root may enter, and the socket's path stays short
// however deep the home lies.
#include "db/cluster/cluster.h"

#include <errno.h>
#include <fcntl.h>
#include <libpq-fe.h>
#include <pwd.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/base/clock.h"
#include "core/base/files.h"
#include "core/base/home.h"
#include "core/base/process.h"
#include "db/cluster/postgres_programs.h"

#define SERVER_VIEW "/proc/self/fd/3"
_Static_assert(FIRST_PASSED_DESCRIPTOR == 3, "SERVER_VIEW names the first passed descriptor");
static const double PATIENCE_SECONDS = 120, POLL_SECONDS = 0.005;
enum { LOG_TAIL = 1500 };

struct Cluster {
    char *home, *path;
    const char *programs; // NULL: those that are found
    char *connection;
    int folder, setup_lock, users_lock;
    Account owner;
};

static char *inside(const Cluster *cluster, const char *name) {
    return path_join(cluster->path, name);
}

static int open_lock(const Cluster *cluster, const char *name, Error *error) {
    AUTO_FREE char *path = path_join(cluster->home, name);
    return lock_file_open(path, error);
}

static long read_number(const Cluster *cluster, const char *name) {
    AUTO_FREE char *path = inside(cluster, name);
    AUTO_TEXT Text text = {0};
    Error ignored;
    return file_read(path, "", &text, &ignored) ? strtol(text_string(&text), NULL, 10) : 0;
}

int cluster_major_version(void) {
    AUTO_FREE char *path = home_path("cluster");
    return (int)read_number(&(Cluster){.path = path}, "data/PG_VERSION");
}

static char *find_programs(const Cluster *cluster, Error *error) {
    return cluster->programs ? string_copy(cluster->programs)
                             : postgres_find((int)read_number(cluster, "data/PG_VERSION"), error);
}

static bool may_exist(const char *path) {
    return access(path, F_OK) == 0 || errno != ENOENT;
}

bool cluster_exists(void) {
    AUTO_FREE char *data = home_path("cluster/data");
    return may_exist(data);
}

// PostgreSQL refuses to run as root, so root gives the folder to an unprivileged user.
static bool open_folder(Cluster *cluster, Error *error) {
    if (mkdir(cluster->path, 0700) != 0 && errno != EEXIST)
        return fail_errno(error, ERROR_ENVIRONMENT, "could not make folder \"%s\"", cluster->path);
    struct stat status;
    cluster->folder = open(cluster->path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (cluster->folder < 0 || fstat(cluster->folder, &status) != 0)
        return fail_errno(error, ERROR_ENVIRONMENT, "could not open folder \"%s\"", cluster->path);
    cluster->connection = string_printf(
        "host=/proc/self/fd/%d hostaddr='' port=5432 user=tiletune dbname=postgres options=''",
        cluster->folder);
    cluster->owner = (Account){status.st_uid, status.st_gid};
    if (status.st_uid != 0)
        return true;
    const struct passwd *user = getpwnam("tiletune");
    user = user ? user : getpwnam("nobody");
    if (!user)
        return fail(error, ERROR_ENVIRONMENT,
                    "as root, the database needs a user \"tiletune\" or \"nobody\"");
    cluster->owner = (Account){user->pw_uid, user->pw_gid};
    return fchown(cluster->folder, user->pw_uid, user->pw_gid) == 0 ||
           fail_errno(error, ERROR_ENVIRONMENT, "could not give \"%s\" to %s", cluster->path,
                      user->pw_name);
}

static Command server_command(const Cluster *cluster, const char *const *arguments) {
    static const char *const environment[] = {"PATH=/usr/bin:/bin", "LC_ALL=C", "TZ=UTC0", NULL};
    return (Command){arguments, environment, "/", .passed = {cluster->folder},
                     .account = geteuid() == 0 ? &cluster->owner : NULL};
}

static bool fail_to_run(const char *doing, const char *programs, Error *error) {
    if (geteuid() == 0 && strstr(error->message, "Permission denied"))
        error_set(error, ERROR_ENVIRONMENT,
                  "%s\nAs root the database runs as an unprivileged user, who must be able to "
                  "reach \"%s\".",
                  error->message, programs);
    return fail_within(error, "could not %s the database", doing);
}

static bool create(const Cluster *cluster, Error *error) {
    AUTO_FREE char *programs = find_programs(cluster, error);
    if (!programs)
        return false;
    AUTO_FREE char *initdb = path_join(programs, "initdb");
    AUTO_FREE char *draft = inside(cluster, "draft");
    AUTO_FREE char *data = inside(cluster, "data");
    // A creation that was killed leaves its draft, and perhaps a server that still writes to it.
    AUTO_CLOSE int server_lock = open_lock(cluster, "server.lock", error);
    if (server_lock < 0)
        return false;
    for (double until = clock_now() + PATIENCE_SECONDS;
         flock(server_lock, LOCK_EX | LOCK_NB) != 0 && clock_now() < until;)
        clock_sleep(POLL_SECONDS);
    folder_remove(draft);
    AUTO_TEXT Text output = {0};
    const char *where = "--pgdata=" SERVER_VIEW "/draft";
    const char *const *arguments = NAMES(initdb, where, "--username=tiletune", "--auth=trust",
                                         "--encoding=UTF8", "--no-locale");
    Command command = server_command(cluster, arguments);
    command.passed[1] = server_lock;
    if (!process_run(command, PATIENCE_SECONDS, &output, error)) {
        folder_remove(draft);
        return fail_to_run("create", programs, error);
    }
    return (rename(draft, data) == 0 && fsync(cluster->folder) == 0) ||
           fail_errno(error, ERROR_ENVIRONMENT, "could not make \"%s\"", data);
}

// The caller holds `server_lock`, so the server's own lock files can only be stale.
static bool launch(const Cluster *cluster, int server_lock, Error *error) {
    AUTO_FREE char *programs = find_programs(cluster, error);
    if (!programs)
        return false;
    unlinkat(cluster->folder, "data/postmaster.pid", 0);
    unlinkat(cluster->folder, ".s.PGSQL.5432.lock", 0);
    unlinkat(cluster->folder, "log", 0);
    AUTO_CLOSE int log =
        openat(cluster->folder, "log", O_WRONLY | O_CREAT | O_EXCL | O_APPEND | O_CLOEXEC, 0644);
    if (log < 0)
        return fail_errno(error, ERROR_ENVIRONMENT, "could not write a log in \"%s\"",
                          cluster->path);
    AUTO_FREE char *server = path_join(programs, "postgres");
    const char *data = SERVER_VIEW "/data";
    Command command = server_command(cluster, NAMES(server, "-D", data, "-k", SERVER_VIEW, "-p",
                                                    "5432", "--listen_addresses=", "--jit=off",
                                                    "--dynamic_shared_memory_type=mmap",
                                                    "--max_parallel_workers_per_gather=0"));
    command.output = log;
    command.passed[1] = server_lock;
    command.detached = true;
    return process_start(&command, error) > 0 || fail_to_run("start", programs, error);
}

static bool start(const Cluster *cluster, Error *error) {
    bool launched = false;
    for (double until = clock_now() + PATIENCE_SECONDS; clock_now() < until;
         clock_sleep(POLL_SECONDS)) {
        if (PQping(cluster->connection) == PQPING_OK)
            return true;
        AUTO_CLOSE int server_lock = open_lock(cluster, "server.lock", error);
        if (server_lock < 0)
            return false;
        if (flock(server_lock, LOCK_EX | LOCK_NB) != 0)
            continue; // it is starting, recovering, or on its way out
        if (launched)
            break;
        if (!launch(cluster, server_lock, error))
            return false;
        launched = true;
    }
    AUTO_FREE char *log_path = inside(cluster, "log");
    AUTO_FREE char *log = file_tail(log_path, LOG_TAIL);
    return fail(error, ERROR_ENVIRONMENT, "the database did not start; \"%s\" ends with:\n%s",
                log_path, log);
}

static void stop(const Cluster *cluster) {
    Error ignored;
    AUTO_CLOSE int server_lock = open_lock(cluster, "server.lock", &ignored);
    pid_t server = (pid_t)read_number(cluster, "data/postmaster.pid");
    if (server_lock < 0 || flock(server_lock, LOCK_EX | LOCK_NB) == 0 || server <= 1)
        return;
    // The file is its owner's to write, so root must not take its word for whom to signal.
    AUTO_FREE char *process = string_printf("/proc/%d", server);
    struct stat status;
    if (stat(process, &status) != 0 || status.st_uid != cluster->owner.uid)
        return;
    kill(server, SIGINT); // a fast shutdown, which is clean
    double until = clock_now() + PATIENCE_SECONDS;
    while (flock(server_lock, LOCK_EX | LOCK_NB) != 0 && clock_now() < until)
        clock_sleep(POLL_SECONDS);
}

static bool join(Cluster *cluster, Error *error) {
    const char *home = cluster->home;
    if (!folder_make(home, error))
        return false;
    cluster->setup_lock = open_lock(cluster, "setup.lock", error);
    cluster->users_lock = cluster->setup_lock < 0 ? -1 : open_lock(cluster, "users.lock", error);
    if (cluster->users_lock < 0)
        return false;
    if (flock(cluster->setup_lock, LOCK_EX) != 0 || flock(cluster->users_lock, LOCK_SH) != 0)
        return fail_errno(error, ERROR_ENVIRONMENT, "could not lock a file in \"%s\"", home);
    AUTO_FREE char *data = inside(cluster, "data");
    bool running = open_folder(cluster, error) && (may_exist(data) || create(cluster, error)) &&
                   start(cluster, error);
    flock(cluster->setup_lock, LOCK_UN);
    return running;
}

Cluster *cluster_join_in(const char *home, const char *programs, Error *error) {
    Cluster *cluster = allocate(1, sizeof *cluster);
    *cluster = (Cluster){string_copy(home), path_join(home, "cluster"), programs,
                         .folder = -1,      .setup_lock = -1,           .users_lock = -1};
    if (join(cluster, error))
        return cluster;
    cluster_leave(cluster);
    return NULL;
}

Cluster *cluster_join(Error *error) {
    AUTO_FREE char *home = home_path("");
    return home_make(error) ? cluster_join_in(home, NULL, error) : NULL;
}

bool cluster_take_alone(Cluster *cluster, Error *error) {
    return (flock(cluster->setup_lock, LOCK_EX) == 0 &&
            flock(cluster->users_lock, LOCK_EX | LOCK_NB) == 0) ||
           fail(error, ERROR_ENVIRONMENT, "another tiletune is using \"%s\"; stop it first",
                cluster->home);
}

bool cluster_exchange(Cluster *cluster, const char *other, Error *error) {
    stop(cluster);
    close_descriptor_at(&cluster->folder);
    cluster->folder = -1;
    if (renameat2(AT_FDCWD, cluster->path, AT_FDCWD, other, RENAME_EXCHANGE) == 0)
        return true;
    // Some file systems cannot do that in one step.
    AUTO_FREE char *aside = string_printf("%s.old", cluster->path);
    return (errno == EINVAL && rename(cluster->path, aside) == 0 &&
            rename(other, cluster->path) == 0 && rename(aside, other) == 0) ||
           fail_errno(error, ERROR_ENVIRONMENT, "could not exchange \"%s\" and \"%s\"",
                      cluster->path, other);
}

bool cluster_revive(Cluster *cluster, Error *error) {
    flock(cluster->setup_lock, LOCK_EX);
    bool running = start(cluster, error);
    flock(cluster->setup_lock, LOCK_UN);
    return running;
}

const char *cluster_connection_string(const Cluster *cluster) {
    return cluster->connection;
}

void cluster_leave(Cluster *cluster) {
    if (!cluster)
        return;
    if (cluster->folder >= 0 && flock(cluster->setup_lock, LOCK_EX) == 0 &&
        flock(cluster->users_lock, LOCK_EX | LOCK_NB) == 0)
        stop(cluster);
    close_descriptor_at(&cluster->users_lock); // before the next to leave gets its turn
    close_descriptor_at(&cluster->setup_lock);
    close_descriptor_at(&cluster->folder);
    free(cluster->connection);
    free(cluster->path);
    free(cluster->home);
    free(cluster);
}
