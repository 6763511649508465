#include "core/home.h"

#include <fcntl.h>
#include <pwd.h>
#include <stdlib.h>
#include <sys/file.h>
#include <unistd.h>

#include "core/environment.h"
#include "core/files.h"

static char *chosen_home(void) {
    if (environment_value("TILETUNE_HOME"))
        return string_copy(environment_value("TILETUNE_HOME"));
    if (geteuid() == 0)
        return string_copy("/var/lib/tiletune");
    if (environment_value("XDG_DATA_HOME"))
        return path_join(environment_value("XDG_DATA_HOME"), "tiletune");
    const struct passwd *user = getpwuid(geteuid());
    const char *fallback = user ? user->pw_dir : "/";
    return path_join(environment_value("HOME") ? environment_value("HOME") : fallback,
                     ".local/share/tiletune");
}

char *home_path(const char *relative) {
    AUTO_FREE char *chosen = chosen_home();
    AUTO_FREE char *current = getcwd(NULL, 0);
    char *home = path_join(current ? current : "/", chosen);
    if (!*relative)
        return home;
    char *path = path_join(home, relative);
    free(home);
    return path;
}

static int open_folder(const char *path) {
    return open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
}

static void remove_abandoned(const char *parent) {
    json_auto_t *names = folder_list(parent);
    for (size_t i = 0; i < json_array_size(names); i++) {
        AUTO_FREE char *path = path_join(parent, json_string_value(json_array_get(names, i)));
        AUTO_CLOSE int folder = open_folder(path);
        if (folder >= 0 && flock(folder, LOCK_EX | LOCK_NB) == 0)
            folder_remove(path);
    }
}

bool scratch_open(Scratch *scratch, Error *error) {
    AUTO_FREE char *parent = home_path("scratch");
    if (!folder_make(parent, error))
        return false;
    // Held until the new folder has its own lock, or another process would take it for abandoned.
    AUTO_CLOSE int guard = open_folder(parent);
    if (guard < 0 || flock(guard, LOCK_EX) != 0)
        return fail_errno(error, ERROR_ENVIRONMENT, "could not lock folder \"%s\"", parent);
    remove_abandoned(parent);

    AUTO_FREE char *path = path_join(parent, "XXXXXX");
    int descriptor = mkdtemp(path) ? open_folder(path) : -1;
    if (descriptor < 0)
        return fail_errno(error, ERROR_ENVIRONMENT, "could not make a folder in \"%s\"", parent);
    flock(descriptor, LOCK_EX);
    *scratch = (Scratch){.path = string_copy(path), .descriptor = descriptor};
    return true;
}

void scratch_close(Scratch *scratch) {
    if (!scratch->path)
        return;
    folder_remove(scratch->path);
    close(scratch->descriptor);
    free(scratch->path);
    *scratch = (Scratch){0};
}
