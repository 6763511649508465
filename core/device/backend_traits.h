// What code outside the workers may know about a back end. Ask for the trait that you need, never
// for a back end by name. Its hooks are in workers/backends/registry.c, under the same name.
#pragma once

#include "core/base/error.h"

// What an exported library holds for each configuration.
typedef enum { LIBRARY_NONE, LIBRARY_OF_SOURCE, LIBRARY_OF_CUBINS } LibraryKind;

typedef struct {
    const char *name;          // in a spec's "language", and in messages between processes
    const char *python_device; // in a Python spec's "device"; NULL if Python kernels cannot use it
    const char *device_noun;   // what users call one of its devices: "GPU"
    const char *worker_label;  // ends a worker's name, as in "host/gpu0"

    // It compiles kernels and runs them on any shape. If not, it answers from a recording, which
    // has one shape, no source and no way to measure again, and the traits below are all zero.
    bool runs_kernels;
    // Kernels run on the cores that compile them, and are compiled for that very processor. If not,
    // they run on accelerators, of which a machine may have several.
    bool on_host;
    // A launch has a grid and a block, and names a C++ function. If not, it is a call in C.
    bool has_grid;
    bool has_architectures; // NVIDIA's compute capabilities, such as "sm_90a"
    bool has_tensor_maps;
    bool has_graphs;           // launches can be timed as one graph
    bool has_energy_counter;   // its devices may have one
    bool has_sanitizer;        // compute-sanitizer can check its kernels
    bool times_cold;           // by default, the cache is flushed before each timed run
    bool compiler_is_library;  // like NVRTC: it starts no program, and reads no variable
    bool host_code_needs_nvcc; // and so takes nvcc's flags rather than the C compiler's
    LibraryKind library;
} BackendTraits;

enum { MOST_BACKENDS = 8 };
extern const BackendTraits all_backend_traits[]; // ends with a row that has no name

// NOLINTBEGIN(bugprone-macro-parentheses): the argument is a name to declare
#define FOR_EACH_BACKEND(traits)                                                                   \
    for (const BackendTraits *traits = all_backend_traits; traits->name; traits++)
// NOLINTEND(bugprone-macro-parentheses)

// NULL, with ERROR_INPUT, if there is no such back end.
const BackendTraits *backend_traits_find(const char *name, Error *error);
// For a name that is written in the program. An unknown one is a bug, and aborts.
const BackendTraits *backend_traits_named(const char *name);

static inline bool backend_is_accelerator(const BackendTraits *traits) {
    return traits->runs_kernels && !traits->on_host;
}
