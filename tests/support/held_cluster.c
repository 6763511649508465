#include "tests/support/held_cluster.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include "db/cluster/cluster.h"
#include "tests/support/harness.h"

typedef struct {
    const char *home;
    int users_lock;
} Hold;

static Hold *holds;
static size_t hold_count;
static bool is_suspended;
static const char *own_programs; // $TILETUNE_POSTGRES as the program found it

static void stop_if_unused(const char *home) {
    Error ignored;
    if (is_file(format("%s/cluster/data/postmaster.pid", home)))
        cluster_leave(cluster_join_in(home, NULL, &ignored));
}

static void release_all_but(const char *home) {
    size_t kept = 0;
    for (size_t i = 0; i < hold_count; i++) {
        if (string_equal(holds[i].home, home)) {
            holds[kept++] = holds[i];
        } else {
            close(holds[i].users_lock);
            stop_if_unused(holds[i].home);
        }
    }
    hold_count = kept;
}

void need_untouched_clusters(void) {
    release_all_but("");
    is_suspended = true;
    set_variable("TILETUNE_POSTGRES", own_programs);
}

void held_cluster_open(void) {
    const char *own = getenv("TILETUNE_POSTGRES"), *copying = getenv("TILETUNE_TEST_POSTGRES");
    own_programs = own ? format("%s", own) : NULL;
    if (copying)
        setenv("TILETUNE_POSTGRES", copying, 1);
}

// It only takes the lock that db/cluster/cluster.c has users share, and so makes and starts
// nothing.
void hold_cluster(void) {
    const char *home = getenv("TILETUNE_HOME");
    if (is_suspended || !home)
        return;
    for (size_t i = 0; i < hold_count; i++)
        if (string_equal(holds[i].home, home))
            return;
    AUTO_FREE char *path = path_join(home, "users.lock");
    int users_lock = open(path, O_RDONLY | O_CLOEXEC);
    if (users_lock >= 0 && flock(users_lock, LOCK_SH | LOCK_NB) == 0)
        *APPEND(holds, hold_count) = (Hold){format("%s", home), users_lock};
    else
        close_descriptor_at(&users_lock);
}

void held_cluster_after_test(void) {
    release_all_but(sandbox("home"));
    is_suspended = false;
}

void held_cluster_close(void) {
    release_all_but("");
    stop_if_unused(sandbox("home")); // a run that was killed may have left it up
    free(holds);
}
