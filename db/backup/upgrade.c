#include "db/backup/upgrade.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "core/base/files.h"
#include "core/base/home.h"
#include "db/backup/backup.h"
#include "db/cluster/cluster.h"
#include "db/cluster/postgres_programs.h"

static bool save(const Cluster *cluster, const char *path, Error *error) {
    Database *database = database_open(cluster_connection_string(cluster), error);
    json_auto_t *counts = database ? backup_save(database, path, error) : NULL;
    database_close(database);
    return counts;
}

static bool load(const char *home, const char *programs, const char *path, Error *error) {
    AUTO_CLOSE int file = open(path, O_RDONLY | O_CLOEXEC);
    Cluster *cluster = cluster_join_in(home, programs, error);
    Database *database =
        cluster ? database_open_unmigrated(cluster_connection_string(cluster), error) : NULL;
    json_auto_t *counts = database ? backup_restore(database, file, true, error) : NULL;
    database_close(database);
    cluster_leave(cluster);
    return counts;
}

// The new cluster is made in a home of its own. That is not scratch, which others would remove: an
// upgrade that is killed may leave a server running there, or after the exchange the old cluster.
static bool move(Cluster *old, const char *programs, const char *kept, Error *error) {
    AUTO_FREE char *home = home_path("upgrade-XXXXXX");
    if (!mkdtemp(home))
        return fail_errno(error, ERROR_ENVIRONMENT, "could not make folder \"%s\"", home);
    AUTO_FREE char *backup = path_join(home, "backup.gz");
    AUTO_FREE char *other = path_join(home, "cluster");
    if (!save(old, backup, error) || !load(home, programs, backup, error)) {
        folder_remove(home);
        return fail_within(error, "nothing was changed");
    }
    if (!cluster_exchange(old, other, error))
        return false;
    if (rename(other, kept) != 0)
        return fail_errno(error, ERROR_ENVIRONMENT,
                          "the upgrade is done, but the old cluster stays in \"%s\"", other);
    folder_remove(home);
    return true;
}

static char *find_old(const char *given, int major, Error *error) {
    if (!given)
        return postgres_find_anywhere(major, error);
    if (postgres_major_version(given) == major)
        return realpath(given, NULL);
    error_set(error, ERROR_INPUT, "\"%s\" does not hold postgres and initdb of PostgreSQL %d",
              given, major);
    return NULL;
}

bool cluster_upgrade(const char *old_programs, Upgrade *upgrade, Error *error) {
    AUTO_FREE char *home = home_path("");
    *upgrade = (Upgrade){.from = cluster_major_version()};
    if (!upgrade->from)
        return fail(error, ERROR_INPUT, "\"%s\" holds no private database that you can read", home);
    AUTO_FREE char *programs = postgres_find(0, error);
    upgrade->to = programs ? postgres_major_version(programs) : 0;
    if (upgrade->to <= upgrade->from)
        return programs;
    AUTO_FREE char *found = find_old(old_programs, upgrade->from, error);
    AUTO_FREE char *kept = string_printf("%s/cluster-%d", home, upgrade->from);
    if (found && access(kept, F_OK) == 0)
        return fail(error, ERROR_INPUT, "\"%s\" is in the way; move it or remove it", kept);
    Cluster *old = found ? cluster_join_in(home, found, error) : NULL;
    bool moved = old && cluster_take_alone(old, error) && move(old, programs, kept, error);
    cluster_leave(old);
    upgrade->kept = moved ? string_copy(kept) : NULL;
    return moved;
}
