// T1 files, the input format that Kernel Tuner and KTT share; docs/other-tuners.md has the rules.
#pragma once

#include "core/formats/document.h"
#include "core/spec/spec.h"

static inline bool is_t1(Node root) {
    return json_object_get(root.json, "ConfigurationSpace");
}

// Appends the text of the spec that says the same. On success, the caller owns the advice's notes.
// The files that the document names are looked for on disk, and not opened.
bool t1_translate(Node root, Text *text, Advice *advice);
