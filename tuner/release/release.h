// `release`: stores the winners of campaigns under a name that can never be used again.
#pragma once

#include "export/table/selection.h"
#include "tuner/client/client.h"
#include "tuner/release/table_options.h"

typedef struct {
    const char *name;
    const char *const *campaigns; // at least one; ends with NULL
    const char *base;             // the release whose rows stay on a tie; NULL: the kernel's latest
    bool no_base;
    TableOptions table;
    ClientOptions client;
} ReleaseRequest;

typedef struct {
    Selection table;
    Selection base; // zeroed if there is none
} Release;

// Free the release whether or not this succeeds.
bool release_make(const ReleaseRequest *request, Release *release, Error *error);
void release_free(Release *release);
