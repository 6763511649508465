// Compiles recipes in child processes, several at once, through the cache. Nothing here blocks:
// call pool_advance when a child may have ended, and a few times a second besides.
#pragma once

#include <sys/types.h>

#include "core/recipe.h"
#include "core/trial.h"

typedef struct {
    int jobs;
    double timeout;
    size_t memory; // bytes that one compiler may use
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
void pool_release(Pool *pool, const Build *build);

// Collects compilers that ended, and starts more if `may_start`. Fails if the machine cannot
// compile.
bool pool_advance(Pool *pool, bool may_start, Error *error);
// Returns how many compilers run, and writes their ids to `compilers` unless that is NULL.
size_t pool_running(const Pool *pool, pid_t *compilers);

// Compiling elsewhere. The pool still makes a delegated build itself when it has nothing else to
// do, or when the answer is late, so an answer may never come.

// The oldest build that would have to wait for a compiler here, as {"key"} and its recipe's origin;
// or NULL if there is none, or if `most` are away already.
json_t *pool_delegate(Pool *pool, size_t most);
// A finished build as {"key", "outcome", "binary"}, for pool_deliver in another pool.
json_t *pool_ship(const Pool *pool, const Build *build);
// Without an outcome, the build was declined.
bool pool_deliver(Pool *pool, const json_t *shipment, Error *error);
