// A Selection laid out for C: its structs' members, its devices, and a line for each row and each
// default, with the rule that says where the line may be used. The header and the library share it.
#pragma once

#include "export/c/header_tables.h"
#include "export/c/translate.h"
#include "export/table/selection.h"

typedef struct {
    const Entry *entry; // where it was measured; NULL for the default of a plain header
    const Row *row;     // NULL for a default
    json_t *config;
    double error, scaled_error; // the latter is the worst on any shape; see export/table/reach.h
    ErrorInputs inputs;
    size_t config_index, rule;
} Line;

// Borrows the selection, which must have its package, and the prefix.
typedef struct {
    const Selection *selection;
    const Spec *spec;
    const char *prefix;
    bool for_library; // then a line serves only where its binary and its launches are the same
    Arena arena;
    Members shape, config;
    const Device **devices; // no two alike
    size_t device_count;
    Line *lines; // the rows, entry by entry, and then the defaults
    size_t row_count, line_count;
    const char *spec_budget; // a C expression, or NULL if the spec's budget is a constant
    json_t *configs;         // distinct
    json_t *rules;           // distinct C expressions
    SetupArrays arrays;
} Listing;

// Close the listing whether or not this succeeds.
bool listing_open(Listing *listing, const Selection *selection, const char *prefix,
                  bool for_library, Error *error);
void listing_close(Listing *listing);

size_t listing_device(const Listing *listing, const Device *device);
// Knows the line's configuration, and the exact keys of its entry.
Translator listing_translator(Listing *listing, const Line *line);
// Appends "{1, 2}". `more` is what follows the members, or "".
void listing_add_struct(Text *text, const Members *members, const json_t *settings,
                        const char *more);
// Appends a C condition that `one` and `other` are equal, as values of the member.
void listing_add_equality(Text *text, const Member *member, const char *one, const char *other);
