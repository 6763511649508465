// Child processes. A child is always exec'd, never run through a shell. It leads a process group
// of its own, reads /dev/null, and inherits no descriptor that its Command does not name.
#pragma once

#include <sys/types.h>

#include "core/base/error.h"

#define THIS_PROGRAM "/proc/self/exe"
enum { FIRST_PASSED_DESCRIPTOR = 3, MOST_PASSED_DESCRIPTORS = 2 };

typedef struct {
    uid_t uid;
    gid_t gid;
} Account;

// Every field but `arguments` may be left zero.
typedef struct {
    const char *const *arguments;        // ends with NULL; the first is looked up in PATH
    const char *const *environment;      // NULL: inherit
    const char *folder;                  // NULL: inherit
    int output;                          // receives stdout and stderr; 0: inherit them
    int passed[MOST_PASSED_DESCRIPTORS]; // become descriptors 3 and 4; 0: none
    const Account *account;              // NULL: the caller's
    int orphan_signal;                   // sent when the caller dies; 0: SIGKILL
    bool detached;                       // outlives the caller, and is not its child
    bool joins_group;                    // stays in the caller's process group
} Command;

// The absolute path of a program, looked up in PATH unless the name has a slash. The caller frees
// it.
char *program_find(const char *name, Error *error);

// Returns the child's id, or -1. The id of a detached process means nothing.
pid_t process_start(const Command *command, Error *error);
// Whether the child has ended, without reaping it.
bool process_has_exited(pid_t child);
// Whether the child has ended; if so it is reaped, and the rest of its group is killed.
bool process_ended(pid_t child, int *status);
// Waits that long at most, then kills. Returns whether the child ended by itself.
bool process_wait(pid_t child, double seconds, int *status);
// Kills the child and its group, and reaps it.
void process_kill(pid_t child);
// Runs to the end and appends what was printed to `output`. Fails unless the status is 0.
bool process_run(Command command, double seconds, Text *output, Error *error);
// "exited with status 3" or "was killed by SIGSEGV (Segmentation fault)". The caller frees it.
char *process_describe_end(int status);

// Resident bytes of a process and its descendants.
size_t process_memory(pid_t process);
// Freezes the process, and kills its descendants, in whatever groups they are.
void process_kill_descendants(pid_t process);
// From now on a descendant that loses its parent becomes this process's child, not init's.
void process_adopt_orphans(void);
// This child is no stray either, until another is named. 0 names none.
void process_spare(pid_t child);
// The same as process_memory, for all that process_kill_strays would kill.
size_t process_stray_memory(const pid_t *known, size_t count);
// Kills and reaps what a candidate started and left behind: every child but the known ones, and
// those from before process_adopt_orphans.
void process_kill_strays(const pid_t *known, size_t count);

// Blocks SIGINT, SIGTERM, SIGHUP and SIGCHLD and returns a descriptor that is readable when one is
// pending. Call it before any thread starts.
int signals_open(void);
// Takes all pending signals. Returns one that asks the process to stop, or else 0.
int signals_take(int descriptor);
