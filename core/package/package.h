// A spec with copies of the sources that it reaches. A campaign stores one and sends it to its
// workers, so an edit on disk cannot change a campaign under way. Tensor files are too large to
// copy: they are pinned by digest and read where they lie, or for a fleet from the file store.
#pragma once

#include "core/base/hash.h"
#include "core/formats/spec_file.h"

enum { MOST_PACKAGE_FILES = 4096 };

typedef struct {
    Spec *spec;
    char *folder;         // absolute; where the spec lay
    json_t *files;        // path relative to that folder → content in base64
    json_t *tensor_files; // tensor's name → digest of its data
    char *inputs;         // the absolute path of a file that overrides the spec's fills, or NULL
    json_t *input_names;  // of the tensors that it fills; NULL without one
    json_t *carried;      // if submitted: tensor's name → {"digest", "bytes"} of its whole file
    // What following the flags added; NULL if it was stored without. "files" has more of `files`
    // as keys. "found" gives for each include that is searched for its key in `files`, or null.
    // "macros" has as keys those that only something else than the sources reads. For C,
    // "tuned_outside" names a header that uses a parameter and is not copied, if there is one.
    json_t *reach;
    // What its builds have read outside it so far: compiler → record of
    // core/package/dependencies.h. A campaign adds to this as it runs.
    json_t *dependencies;
} Package;

// Reads the spec or T1 file at `path` and all that it refers to.
Package *package_load(const char *path, Error *error);
// Has a safetensors file fill each input and inout tensor whose name it holds, and pins those.
// Fails if there is none. Their shapes are not compared here.
bool package_take_inputs(Package *package, const char *path, Error *error);
// Of the inputs that it took: tensor's name → digest, or JSON's null for none.
json_t *package_input_digests(const Package *package);
// Whether it took exactly these.
bool package_holds_inputs(const Package *package, const json_t *inputs);
json_t *package_to_json(const Package *package);
Package *package_from_json(const json_t *json, Error *error);
// Takes what it lacks of compiler → record.
void package_add_dependencies(Package *package, const json_t *records);
void package_free(Package *package);

Digest package_sources_digest(const Package *package);
// The spec's document, without the keys that cannot change a result.
json_t *package_pinned_spec(const Package *package);
// Covers all that can change a result: that much of the spec, and every file.
Digest package_digest(const Package *package);
// What differs between the two in that respect, or NULL if nothing. The caller frees it.
char *package_describe_change(const Package *before, const Package *after);

// For package_load: copies in each source, and all that it includes or imports.
bool package_add_sources(Package *package, Error *error);
// Also for package_load, after that: sets `reach`.
bool package_follow_flags(Package *package, Error *error);
// The identifiers in the sources and in the names of the kernel's functions, and the macros of
// `reach`, as the keys of an object.
json_t *package_identifiers(const Package *package);
// A bit for each parameter that can change the kernel's binary.
uint64_t package_compiled_parameters(const Package *package);
// A folder to stand for the spec's, such that all sources lie under `root`. The caller frees it.
char *package_unpacked_folder(const Package *package, const char *root);
// Writes the sources around such a folder.
bool package_unpack(const Package *package, const char *folder, Error *error);
// Where a tensor's file lies on this machine. The caller frees it.
char *package_tensor_path(const Package *package, const Tensor *tensor);
// Where the sources have a path that the spec or an include gives. The caller frees it.
char *package_path(const Package *package, const char *path);
// The key in `files` of an include, as source_scan lists it, of the file with the key `includer`.
// NULL if it is the compiler's own. The caller frees it.
char *package_find_include(const Package *package, const char *includer, const json_t *include);
// The same for the flag "-include name".
char *package_find_forced(const Package *package, const char *name);
