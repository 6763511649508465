// A quick way to read the entries of a cache that tiletune stored. Such an entry starts with its
// parameters, in order and without spaces:
//
//     "7":{"TILE":16,"UNROLL":2,"time":0.25,"compile_time":410.0}
//
// The same few members make up most of the file. They are recognised by their text, and only the
// results after them are parsed.
#pragma once

#include "core/formats/recording/file.h"
#include "core/formats/recording/space.h"

typedef struct StoredEntryReader StoredEntryReader;

// Borrows the builder's names, and knows the values that it has now. NULL if a parameter has the
// name of a result.
StoredEntryReader *stored_entry_reader_new(const SpaceBuilder *builder);
void stored_entry_reader_free(StoredEntryReader *reader); // accepts NULL

typedef struct {
    char key[24];
    uint32_t positions[MOST_PARAMETERS]; // of its values among the builder's
    json_t *results;                     // the entry without its parameters; the caller's to free
    const char *canonical_line;          // of the whole entry; it lasts until the next call
} StoredEntry;

// False if the entry is written in any other way, valid or not.
bool stored_entry_read(StoredEntryReader *reader, Span span, StoredEntry *entry);
