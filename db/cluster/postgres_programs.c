#include "db/cluster/postgres_programs.h"

#include <glob.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/base/files.h"
#include "core/base/process.h"

enum { OLDEST_MAJOR = 13 };

int postgres_major_version(const char *folder) {
    AUTO_FREE char *server = path_join(folder, "postgres");
    AUTO_FREE char *initdb = path_join(folder, "initdb");
    AUTO_TEXT Text version = {0};
    Error ignored;
    if (access(initdb, X_OK) != 0 ||
        !process_run((Command){.arguments = NAMES(server, "--version")}, 30, &version, &ignored))
        return 0;
    const char *number = strstr(text_string(&version), ") ");
    return number ? (int)strtol(number + 2, NULL, 10) : 0;
}

static char *best_of(char *const *folders, size_t count, int major) {
    const char *best = NULL;
    int newest = OLDEST_MAJOR - 1;
    for (size_t i = 0; i < count; i++) {
        int version = postgres_major_version(folders[i]);
        if (version > newest && (!major || version == major)) {
            best = folders[i];
            newest = version;
        }
    }
    return best ? realpath(best, NULL) : NULL;
}

static char *best_matching(const char *pattern, int major) {
    glob_t folders;
    char *found = glob(pattern, 0, NULL, &folders) == 0
                      ? best_of(folders.gl_pathv, folders.gl_pathc, major)
                      : NULL;
    globfree(&folders);
    return found;
}

// Root's database runs as another user.
static bool server_can_reach(const char *folder) {
    AUTO_FREE char *path = string_copy(folder);
    struct stat status;
    for (char *end; geteuid() == 0 && (end = strrchr(path, '/')); *end = '\0')
        if (stat(path, &status) == 0 && !(status.st_mode & S_IXOTH))
            return false;
    return true;
}

// A bundle's or a wheel's own programs come first, or last if they are out of reach.
static char *search_everywhere(int major) {
    AUTO_FREE char *bundled = path_beside_program("postgres/lib/postgresql/*/bin");
    char *found = server_can_reach(bundled) ? best_matching(bundled, major) : NULL;
    for (const char *const *pattern =
             NAMES("/usr/lib/postgresql/*/bin", "/usr/pgsql-*/bin", "/usr/local/pgsql/bin");
         *pattern && !found; pattern++)
        found = best_matching(*pattern, major);
    AUTO_FREE char *path = string_copy(getenv("PATH") ? getenv("PATH") : "");
    for (char *rest = path; rest && !found;)
        found = best_of((char *[]){strsep(&rest, ":")}, 1, major);
    return found ? found : best_matching(bundled, major);
}

static char *found_or_explained(char *found, int major, Error *error) {
    if (!found && major)
        error_set(error, ERROR_ENVIRONMENT,
                  "this home's database needs PostgreSQL %d, which was not found. Its data is "
                  "intact. Install that version anywhere, and then either set TILETUNE_POSTGRES to "
                  "the folder of its programs, or move on to a newer version with "
                  "`tiletune upgrade --old FOLDER`",
                  major);
    else if (!found)
        error_set(
            error, ERROR_ENVIRONMENT,
            "PostgreSQL's server (%d or later) was not found; install the package "
            "\"postgresql\", set TILETUNE_POSTGRES to the folder that holds initdb, or name a "
            "database with TILETUNE_DB",
            OLDEST_MAJOR);
    return found;
}

char *postgres_find_anywhere(int major, Error *error) {
    return found_or_explained(search_everywhere(major), major, error);
}

char *postgres_find(int major, Error *error) {
    char *chosen = getenv("TILETUNE_POSTGRES");
    return chosen && *chosen ? found_or_explained(best_of(&chosen, 1, major), major, error)
                             : postgres_find_anywhere(major, error);
}
