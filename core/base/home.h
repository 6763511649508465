// The folder that holds this user's state, and short-lived scratch folders within it.
#pragma once

#include "core/base/error.h"

// An absolute path inside the home ("" for the home itself), which need not exist. The caller
// frees it.
char *home_path(const char *relative);

// Makes the home if it is absent, closed to other users. Fails if another user created it.
bool home_make(Error *error);
// Makes the home's "files" folder, closed to other users, and returns its path. The caller frees
// it.
char *home_make_files_folder(Error *error);

// A folder that only its owner can enter. One that a killed process left behind is removed by the
// next scratch_open.
typedef struct {
    char *path;
    int descriptor; // of the folder, locked for as long as it is in use
} Scratch;

bool scratch_open(Scratch *scratch, Error *error);
void scratch_close(Scratch *scratch); // removes the folder; harmless on a zeroed Scratch
