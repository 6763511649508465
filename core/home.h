// The folder that holds this user's state, and short-lived scratch folders within it.
#pragma once

#include "core/error.h"

// An absolute path inside the home ("" for the home itself), which need not exist. The caller
// frees it.
char *home_path(const char *relative);

// A folder that only its owner can enter. One that a killed process left behind is removed by the
// next scratch_open.
typedef struct {
    char *path;
    int descriptor; // of the folder, locked for as long as it is in use
} Scratch;

bool scratch_open(Scratch *scratch, Error *error);
void scratch_close(Scratch *scratch); // removes the folder; harmless on a zeroed Scratch
