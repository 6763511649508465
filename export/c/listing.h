// A Selection laid out for C: its structs' fields, its devices, and a line for each row and each
// default, with the rule that says where the line may be used. The header and the library share it.
#pragma once

#include "core/base/json_set.h"
#include "export/c/line.h"
#include "export/c/setup_outputs.h"
#include "export/c/translate.h"

// Borrows the selection, which must have its package, and the prefix.
typedef struct {
    const Selection *selection;
    const Spec *spec;
    const char *prefix;
    bool for_library; // then a line serves only where its binary and its launches are the same
    Arena arena;
    CFields shape, config;
    const Device **devices; // no two alike
    size_t device_count;
    Line *lines; // the rows, entry by entry, and then the defaults
    size_t row_count, line_count;
    const char *spec_budget; // a C expression, or NULL if the spec's budget is a constant
    JsonSet configs, rules;  // the rules are C expressions
    JsonSet defaults;        // of each default's line: [configuration, rule]
    SetupArrays arrays;
} Listing;

// Close the listing whether or not this succeeds.
bool listing_open(Listing *listing, const Selection *selection, const char *prefix,
                  bool for_library, Error *error);
void listing_close(Listing *listing);

size_t listing_device(const Listing *listing, const Device *device);
// Knows the line's configuration, and the exact keys of its entry.
Translator listing_translator(Listing *listing, const Line *line);
// Appends "{1, 2}". `more` is what follows the fields, or "".
void listing_add_struct(Text *text, const CFields *fields, const json_t *settings,
                        const char *more);
