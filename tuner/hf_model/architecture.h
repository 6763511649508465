// A Hugging Face config, read through a catalogue of architectures; docs/models.md describes both.
#pragma once

#include "tuner/hf_model/quantisation.h"
#include "tuner/hf_model/scope.h"

// It points into itself, so it cannot be moved once open.
typedef struct {
    Arena arena;
    Document config_file, catalogue;
    Node config;      // the language model's: the whole file, or its text_config
    const char *name; // the model_type
    Node *lineage;    // the catalogue's root, then what the architecture is like, then itself
    size_t lineage_count;
    json_t *operations; // an object whose keys name those of the whole lineage
    json_t *settings;   // the catalogue's with other values, which the caller sets before it binds
    Quantisation quantisation;
} Architecture;

// `path` is a config or a folder that holds config.json. Close it either way.
bool architecture_open(Architecture *architecture, const char *path, const char *catalogue,
                       Error *error);
void architecture_close(Architecture *architecture);
bool architecture_is_nested(const Architecture *architecture);

// The catalogue's entry, from the nearest architecture that has one.
Node architecture_entry(const Architecture *architecture, const char *section, const char *key);
// Whether that list of the catalogue holds the key.
bool architecture_lists(const Architecture *architecture, const char *list, const char *key);

// Binds the config's keys, the settings, `tokens`, one of the quantisation's formats, and the
// facts of one rank. It fails into the error that the architecture was opened with.
bool architecture_bind(const Architecture *architecture, int64_t tokens, int format, Scope *scope);
// An object: the operations that all architectures have, which are those that kernels may list.
Node architecture_operations(const Architecture *architecture);
