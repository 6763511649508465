// A command's result on stdout: for people, or with --json for programs.
#pragma once

#include "export/text/columns.h"
#include "tuner/cli/arguments.h"

#define JSON_OPTION                                                                                \
    { "--json", .help = "print JSON" }

bool print_json(const json_t *json, int open_levels, Error *error);
// As JSON with --json, and otherwise in columns, with a row for each item.
bool print_list(const Arguments *arguments, const json_t *items, const char *const *heading,
                const char *alignment, void add_cells(Columns *, const json_t *), Error *error);
