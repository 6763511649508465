// Landlock: files, TCP, signals, and looking into other processes.
#include "workers/sandbox/landlock.h"

#include <dirent.h>
#include <fcntl.h>
#include <glob.h>
#include <linux/landlock.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "core/base/files.h"
#include "core/base/home.h"
#include "workers/sandbox/policy.h"

// The running kernel may be newer than the headers, so what came after version 1 is spelled out.
enum { REFER_VERSION = 2, TRUNCATE_VERSION = 3, TCP_VERSION = 4, SCOPE_VERSION = 6 };
enum {
    FIRST_RIGHTS = (LANDLOCK_ACCESS_FS_MAKE_SYM << 1) - 1,
    REFER = 1 << 13,
    TRUNCATE = 1 << 14,
    TCP_BIND_AND_CONNECT = 3,
    ABSTRACT_SOCKETS_AND_SIGNALS = 3,

    READ = LANDLOCK_ACCESS_FS_EXECUTE | LANDLOCK_ACCESS_FS_READ_FILE | LANDLOCK_ACCESS_FS_READ_DIR,
    WRITE = READ | LANDLOCK_ACCESS_FS_WRITE_FILE | TRUNCATE,
    OWN = WRITE | REFER | LANDLOCK_ACCESS_FS_MAKE_REG | LANDLOCK_ACCESS_FS_MAKE_DIR |
          LANDLOCK_ACCESS_FS_REMOVE_FILE | LANDLOCK_ACCESS_FS_REMOVE_DIR,
};

typedef struct {
    uint64_t files, network, scopes;
} Handled;

typedef struct {
    int descriptor;
    Handled handled;
    const json_t *hidden; // real paths
} Ruleset;

static long version(void) {
    return syscall(SYS_landlock_create_ruleset, NULL, 0, LANDLOCK_CREATE_RULESET_VERSION);
}

bool landlock_is_available(void) {
    return version() > 0;
}

bool landlock_confines_signals(void) {
    return version() >= SCOPE_VERSION;
}

// A rule that cannot be added only takes a right away, so that is no failure.
static void grant(const Ruleset *rules, const char *path, uint64_t rights) {
    AUTO_CLOSE int file = open(path, O_PATH | O_CLOEXEC);
    if (!is_folder(path))
        rights &= ~LANDLOCK_ACCESS_FS_READ_DIR;
    struct landlock_path_beneath_attr rule = {rights & rules->handled.files, file};
    if (file >= 0)
        syscall(SYS_landlock_add_rule, rules->descriptor, LANDLOCK_RULE_PATH_BENEATH, &rule, 0);
}

// Rules can only allow, so a folder that holds something hidden is granted entry by entry.
static void grant_around_hidden(const Ruleset *rules, const char *path) {
    AUTO_FREE char *inside = path_join(path, "");
    bool holds_hidden = false;
    for (size_t i = 0; i < json_array_size(rules->hidden); i++) {
        const char *hidden = json_string_value(json_array_get(rules->hidden, i));
        if (string_equal(hidden, path))
            return;
        holds_hidden |= string_starts_with(hidden, inside);
    }
    if (!holds_hidden) {
        grant(rules, path, READ);
        return;
    }
    DIR *folder = opendir(path);
    for (const struct dirent *entry; folder && (entry = readdir(folder));) {
        AUTO_FREE char *child = path_join(path, entry->d_name);
        struct stat status;
        if (names_find(NAMES(".", ".."), entry->d_name) < 0 && lstat(child, &status) == 0 &&
            !S_ISLNK(status.st_mode))
            grant_around_hidden(rules, child);
    }
    if (folder)
        closedir(folder);
}

static void grant_what_kernels_need(const Ruleset *rules) {
    AUTO_FREE char *files = home_path("files");
    grant(rules, files, READ);
    glob_t devices;
    if (glob("/dev/{nvidia*,dxg}", GLOB_BRACE, NULL, &devices) == 0)
        for (size_t i = 0; i < devices.gl_pathc; i++)
            grant(rules, devices.gl_pathv[i], WRITE);
    globfree(&devices);
    // The CUDA driver names its threads there. The folder stays open, or the kernel could drop it
    // from its cache and make it anew without the rule.
    if (open("/proc/self", O_PATH | O_CLOEXEC) >= 0)
        grant(rules, "/proc/self", WRITE);
}

bool landlock_enter(const ConfinementPolicy *policy, ConfinedFolders folders, Error *error) {
    long have = version();
    json_auto_t *hidden = json_copy(policy->secrets);
    AUTO_FREE char *home = home_path("");
    AUTO_FREE char *real_home = realpath(home, NULL);
    json_array_append_new(hidden, json_string_nocheck(real_home ? real_home : home));
    Handled handled = {FIRST_RIGHTS | (have >= REFER_VERSION ? REFER : 0) |
                           (have >= TRUNCATE_VERSION ? TRUNCATE : 0),
                       have >= TCP_VERSION ? TCP_BIND_AND_CONNECT : 0,
                       landlock_confines_signals() ? ABSTRACT_SOCKETS_AND_SIGNALS : 0};
    AUTO_CLOSE int descriptor =
        (int)syscall(SYS_landlock_create_ruleset, &handled, sizeof handled, 0);
    if (descriptor < 0)
        return fail_errno(error, ERROR_ENVIRONMENT, "could not make Landlock's rules");

    Ruleset rules = {descriptor, handled, hidden};
    for (size_t i = 0; i < json_array_size(policy->readable); i++)
        grant_around_hidden(&rules, json_string_value(json_array_get(policy->readable, i)));
    grant(&rules, folders.scratch, READ);
    grant(&rules, folders.own, OWN);
    grant(&rules, "/dev/null", WRITE);
    grant(&rules, "/dev/zero", WRITE);
    if (folders.runs_kernels)
        grant_what_kernels_need(&rules);
    return syscall(SYS_landlock_restrict_self, descriptor, 0) == 0 ||
           fail_errno(error, ERROR_ENVIRONMENT, "could not enter Landlock");
}
