// The rows that were chosen for users' builds: what every export writes and a release freezes.
// A Selection owns all that it points to. A zeroed one is empty.
#pragma once

#include "core/campaign.h"

// One shape on one device. Errors fall from each row to the next, so the first row within a budget
// is its winner. No rows means that the shape was tuned and nothing met any budget.
typedef struct {
    Target target;
    // {"name", "seed", "timing", "inputs": {tensor: digest} or null}, and maybe "checked_against"
    json_t *campaign;
    double default_error; // of the spec's default: NaN if not measured, infinity if it failed
} Entry;

typedef struct {
    // {"kernel", "language", "release", "max_errors" (falling), "aliases": {alias: device's name},
    // "max_configs", "fingerprint"}; docs/export.md describes them.
    json_t *about;
    Entry *entries;
    size_t entry_count;
    Package *package; // NULL if it was read from an exported file
    json_t *binaries; // binary_name → a cubin in base64; may be NULL
} Selection;

typedef struct {
    const json_t *budgets; // falling
    bool whole_frontier;   // also each slower row that has less error
    bool allow_replayed;
    const json_t *allowed;     // if not NULL: device's name → the only configurations to take
    const Selection *previous; // if not NULL, its rows stay where they tie
} Policy;

// Puts a budget in its place in a falling list, unless it is there.
void budgets_add(json_t *budgets, double budget);

// The campaigns must be of the same code, and the same device and shape come from the last that has
// them.
bool selection_choose(Selection *selection, const Results *campaigns, size_t count,
                      const Policy *policy, Error *error);
// Keeps only the winners under these budgets, which must be falling.
void selection_narrow(Selection *selection, json_t *budgets);
void selection_free(Selection *selection);

// Whether a table takes this target of the first campaign: no later one has the same device and
// shape, and no twin (export/twins.h) is preferred under the table's loosest budget.
bool target_is_taken(const Target *target, const Results *campaigns, size_t count,
                     double max_error);
// Whether it passed the finalists' checks, which a recording does not have.
bool row_is_exportable(const Target *target, const Row *row);
// Whether a lookup takes them for one device; their compilers and drivers may differ.
bool devices_are_alike(const Device *a, const Device *b);
bool targets_are_alike(const Target *a, const Target *b);

// These give NULL if there is none.
const Entry *selection_find(const Selection *selection, const Target *like);
const Row *entry_winner(const Entry *entry, double max_error);

size_t selection_row_count(const Selection *selection);
// The tightest of the selection's budgets that the row meets.
double selection_budget_of(const Selection *selection, const Row *row);
// The worst error of the variant's default on the entries that measured it, or zero.
double selection_default_error(const Selection *selection, const Variant *variant);
// Whether a shape of the spec or of an entry has a real for this key.
bool selection_key_is_real(const Selection *selection, const char *key);
// One of origin_names.
const char *entry_origin(const Entry *entry);
// "n=4099 on NVIDIA H100". The caller frees it.
char *target_describe(const Target *target);
