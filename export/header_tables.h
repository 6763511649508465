// The parts of a header that carry the tables which set-up wrote.
#pragma once

#include "core/campaign.h"

// The arrays that the rows so far point to. A zeroed one has none; the caller frees the text.
typedef struct {
    Text definitions;
    size_t count;
} TableArrays;

bool spec_has_tables(const Spec *spec);
// Declares a pointer and a count for each table, within the config struct.
void header_add_table_members(Text *text, const Spec *spec);
// Adds the row's values of those members to a list with commas, and defines their arrays.
void header_add_table_values(Text *list, TableArrays *arrays, const Spec *spec, const Row *row);
