// The winners of a campaign or of a release, in one form, for comparing.
#pragma once

#include "export/selection.h"
#include "web/analysis/standings.h"
#include "web/analysis/studies.h"

typedef struct {
    const Target *target;
    char *device; // its label
    const Row *winner;
    bool is_provisional;
    json_t *inactive; // the names of the winner's parameters that have no effect
    json_t *conditions;
    const json_t *inputs; // tensor's name → digest, or JSON's null
} Contender;

// A zeroed one is empty. It owns all that it points to.
typedef struct {
    json_t *about; // {"kind", "name", "kernel", "origin", "max_error", "devices"}
    json_t *fingerprint;
    Contender *contenders; // one for each target that has a winner
    size_t count;

    Spec *spec; // NULL for a recording
    json_t *campaign, *inputs;
    Standings standings;
    Selection release;
} Side;

// These give it `about`, with its own budget, and `fingerprint`. Free the side either way.
bool side_of_campaign(Side *side, Studies *studies, Database *database, const char *name,
                      Error *error);
bool side_of_release(Side *side, Database *database, const char *name, Error *error);
// Finds the contenders and the devices.
bool side_judge(Side *side, Database *database, double max_error, Error *error);
void side_free(Side *side);
