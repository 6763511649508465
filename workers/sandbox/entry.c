// The child's side: entering the confinement, and proving that it holds.
#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <linux/capability.h>
#include <pwd.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "core/base/files.h"
#include "core/base/home.h"
#include "workers/sandbox/confinement.h"
#include "workers/sandbox/landlock.h"
#include "workers/sandbox/policy.h"
#include "workers/sandbox/seccomp.h"

bool confinement_is_named(void) {
    return getenv(CONFINEMENT_VARIABLE) != NULL;
}

static bool open_to_group(const char *folder, gid_t gid) {
    return chown(folder, (uid_t)-1, gid) == 0 && chmod(folder, 0750) == 0;
}

// `files` is one more folder for the user to read, or NULL.
static bool become(const char *name, ConfinedFolders folders, const char *files, Error *error) {
    const struct passwd *user = getpwnam(name);
    if (!user)
        return fail(error, ERROR_ENVIRONMENT, "there is no user \"%s\"", name);
    uid_t uid = user->pw_uid;
    gid_t gid = user->pw_gid;
    pid_t parent = getppid();
    int orphan_signal = 0;
    prctl(PR_GET_PDEATHSIG, &orphan_signal);
    if (chown(folders.own, uid, gid) != 0 || !open_to_group(folders.scratch, gid) ||
        (files && !open_to_group(files, gid)) || initgroups(name, gid) != 0 || setgid(gid) != 0 ||
        setuid(uid) != 0)
        return fail_errno(error, ERROR_ENVIRONMENT, "could not become the user \"%s\"", name);
    // The change of user cleared the signal, and took away the process's own folder in /proc.
    prctl(PR_SET_PDEATHSIG, orphan_signal);
    prctl(PR_SET_DUMPABLE, 1);
    if (getppid() != parent)
        return fail(error, ERROR_ENVIRONMENT, "the worker has ended");
    return access(folders.own, W_OK) == 0 ||
           fail_errno(error, ERROR_ENVIRONMENT,
                      "set TILETUNE_HOME to a folder that the user \"%s\" can pass through; it "
                      "could not reach \"%s\"",
                      name, folders.scratch);
}

static bool drop_privileges(Error *error) {
    struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3, 0};
    struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = {0};
    return (syscall(SYS_capset, &header, none) == 0 &&
            prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0) ||
           fail_errno(error, ERROR_ENVIRONMENT, "could not drop privileges");
}

static bool enter(const ConfinementPolicy *policy, ConfinedFolders folders, bool reads_files,
                  Error *error) {
    // Landlock can only grant a folder that exists.
    AUTO_FREE char *files = folders.runs_kernels ? home_make_files_folder(error) : NULL;
    if ((folders.runs_kernels && !files) || !folder_make(folders.own, error))
        return false;
    setenv("HOME", folders.own, 1);
    setenv("TMPDIR", folders.own, 1);
    setenv("CCACHE_DISABLE", "1", 1); // caches would be thrown away with the folder
    setenv("CUDA_CACHE_DISABLE", "1", 1);
    return (!policy->user || become(policy->user, folders, reads_files ? files : NULL, error)) &&
           drop_privileges(error) &&
           (!policy->uses_landlock || landlock_enter(policy, folders, error)) &&
           (!policy->uses_seccomp || syscall_filter_enter(error));
}

bool confinement_enter(ConfinedFolders folders, Error *error) {
    AUTO_CONFINEMENT_POLICY ConfinementPolicy policy = {0};
    return confinement_policy_from_environment(&policy, error) &&
           enter(&policy, folders, folders.runs_kernels, error);
}

static bool is_out_of_reach(const char *path, const char *advice, Error *error) {
    AUTO_CLOSE int file = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    char byte;
    bool refused = file < 0 || (read(file, &byte, 1) < 0 && (errno == EACCES || errno == EPERM));
    return refused ||
           fail(error, ERROR_ENVIRONMENT, "submitted code could read \"%s\"; %s", path, advice);
}

bool confinement_prove(Error *error) {
    AUTO_CONFINEMENT_POLICY ConfinementPolicy policy = {0};
    if (!confinement_policy_from_environment(&policy, error))
        return false;
    AUTO_FREE char *scratch = getcwd(NULL, 0);
    if (!scratch)
        return fail_errno(error, ERROR_ENVIRONMENT, "could not find the scratch folder");
    AUTO_FREE char *own = path_join(scratch, "own");
    AUTO_FREE char *written = path_join(own, "written");
    AUTO_FREE char *database = home_path("cluster");
    AUTO_FREE char *environment = string_printf("/proc/%d/environ", getppid());
    AUTO_FREE char *memory = string_printf("/proc/%d/mem", getppid());
    if (!enter(&policy, (ConfinedFolders){scratch, own, .runs_kernels = true}, false, error) ||
        !file_write(written, "", 0, error))
        return false;
    AUTO_FREE const char **secrets = json_names(policy.secrets);
    for (const char **secret = secrets; *secret; secret++)
        if (!is_out_of_reach(*secret, "give it mode 0600, the worker's user, and no other name",
                             error))
            return false;
    static const char leak[] = "this system does not keep processes apart";
    return is_out_of_reach(database, "name a user other than the database's", error) &&
           is_out_of_reach(environment, leak, error) && is_out_of_reach(memory, leak, error);
}
