// What a shared library with host code exports to tiletune. It is on the include path of every such
// build. For a launch whose "function" is F:
//
//     TILETUNE_EXPORT size_t F_workspace(tiletune_call *call);   optional
//     TILETUNE_EXPORT int F_prepare(tiletune_call *call);        optional, and never timed
//     TILETUNE_EXPORT int F(tiletune_call *call);                one run
//     TILETUNE_EXPORT void F_release(tiletune_call *call);       optional; follows any F_prepare
//
// They return 0, or else tiletune_refuse(). All get the same call, which lasts until the release.
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

#ifdef __cplusplus
#define TILETUNE_EXPORT extern "C" __attribute__((visibility("default")))
#else
#define TILETUNE_EXPORT __attribute__((visibility("default")))
#endif

typedef struct {
    const char *type; // as in the spec: "f16", "i32"
    void *data;       // a tensor's address on the device; NULL for a scalar
    int rank;
    int64_t sizes[6]; // outermost first
    int64_t integer;  // a scalar of an integer type
    double real;      // any scalar
} tiletune_argument;

typedef struct {
    const tiletune_argument *arguments; // in the spec's order
    int argument_count;
    void *stream;    // a cudaStream_t, on which all work must go; NULL on a CPU
    void *workspace; // on the device, aligned to 256 bytes; it holds garbage before F_prepare
    size_t workspace_bytes;
    void *state; // the library's own; NULL at first
    char message[512];
} tiletune_call;

static inline int tiletune_refuse(tiletune_call *call, const char *why) {
    snprintf(call->message, sizeof call->message, "%s", why);
    return 1;
}
