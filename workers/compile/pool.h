// Compiles recipes in child processes, several at once, through the cache. Nothing here blocks:
// call pool_advance when a child may have ended, and a few times a second besides.
#pragma once

#include <sys/types.h>

#include "core/protocol/remote_build.h"
#include "workers/compile/slots.h"

typedef struct {
    int jobs;
    double timeout;
    size_t memory; // bytes that one compiler may use
    SharedSlots slots;
} PoolLimits;

typedef struct Pool Pool;

// The part of a build that its holders may read.
typedef struct {
    Digest key;
    bool finished;
    Trial outcome; // ok or the failure; its details are what the compiler reported
    Digest binary; // of the content
} Build;

// Borrows the project. Binaries appear in `folder`, named by their keys.
Pool *pool_open(const Project *project, const char *folder, PoolLimits limits, Error *error);
void pool_close(Pool *pool);

// The build and its binary stay until it is released. Builds start in the order of request.
const Build *pool_request(Pool *pool, const Recipe *recipe);
void pool_hurry(const Build *build); // it starts before the others, since they will wait for it
void pool_release(Pool *pool, const Build *build);

// Collects compilers that ended, and starts more if `may_start`. Fails if the machine cannot
// compile, or if a build read something that differs from what the campaign has pinned.
bool pool_advance(Pool *pool, bool may_start, Error *error);
// Whether no compiler or runner should start yet; see Preloading.
bool pool_awaits_preloading(const Pool *pool);
size_t pool_running(const Pool *pool); // how many compilers are at work
// Appends the id of each of its child processes.
void pool_list_children(const Pool *pool, pid_t **children, size_t *count);

// What its builds, and its runner, have newly read outside the package: a record of
// core/package/dependencies.h, or NULL for nothing. Send it on before any result that came
// meanwhile.
json_t *pool_take_dependencies(Pool *pool);

// Compiling elsewhere. The pool still makes a delegated build itself when it has nothing else to
// do, or when the answer is late, so an answer may never come.

// Gives the oldest build that would have to wait for a compiler here. The request borrows from the
// pool. False if there is none, or if `most` are away already.
bool pool_delegate(Pool *pool, size_t most, BuildRequest *request);
// A finished build, for pool_deliver in another pool. The caller frees it.
BuildResult pool_ship(const Pool *pool, const Build *build);
bool pool_deliver(Pool *pool, const BuildResult *result, Error *error);
