#include "core/base/home.h"

#include <errno.h>
#include <fcntl.h>
#include <pwd.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/base/environment.h"
#include "core/base/files.h"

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

static bool make_with_mode(const char *path, mode_t mode, Error *error) {
    return is_folder(path) || mkdir(path, mode) == 0 || (errno == EEXIST && is_folder(path)) ||
           fail_errno(error, ERROR_ENVIRONMENT, "could not make folder \"%s\"", path);
}

// In a folder such as /tmp anyone can take the name first, and could then replace what is put
// there.
static bool is_planted(const char *home, const char *parent) {
    struct stat own, above;
    return geteuid() != 0 && lstat(home, &own) == 0 && own.st_uid != geteuid() && own.st_uid != 0 &&
           stat(parent, &above) == 0 && (above.st_mode & S_IWOTH);
}

// It holds submitted sources and tensors. Root opens it to the group of `--run-as`, and no further.
static bool close_files_folder(Error *error) {
    AUTO_FREE char *path = home_path("files");
    struct stat status;
    if (stat(path, &status) != 0 || status.st_uid != geteuid())
        return true;
    bool is_lent = geteuid() == 0 && status.st_gid != getegid();
    return !(status.st_mode & (is_lent ? S_IRWXO : S_IRWXG | S_IRWXO)) || chmod(path, 0700) == 0 ||
           fail_errno(error, ERROR_ENVIRONMENT, "could not close \"%s\" to other users", path);
}

bool home_make(Error *error) {
    AUTO_FREE char *home = home_path("");
    for (size_t length = strlen(home); length > 1 && home[length - 1] == '/';)
        home[--length] = '\0';
    AUTO_FREE char *parent = path_folder(home);
    // The user of `--run-as` must pass through root's home.
    if (!folder_make(parent, error) || !make_with_mode(home, geteuid() == 0 ? 0711 : 0700, error))
        return false;
    if (is_planted(home, parent))
        return fail(error, ERROR_ENVIRONMENT,
                    "the home \"%s\" belongs to another user; set TILETUNE_HOME to a folder of "
                    "your own",
                    home);
    return close_files_folder(error);
}

char *home_make_files_folder(Error *error) {
    AUTO_FREE char *path = home_path("files");
    return home_make(error) && make_with_mode(path, 0700, error) ? string_copy(path) : NULL;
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
    if (!home_make(error) || !folder_make(parent, error))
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
