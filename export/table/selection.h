// The rows that were chosen for users' builds: what every export writes and a release freezes.
// A Selection owns all that it points to. A zeroed one is empty.
#pragma once

#include "core/campaign/campaign.h"
#include "core/plan/accuracy.h"

// One shape on one device. The first row within a budget is its winner, and the first that may
// serve other shapes is their best. No rows means that the shape was tuned and nothing met any
// budget.
typedef struct {
    Target target;
    // {"name", "seed", "timing", "inputs": {tensor: digest} or null}, and maybe "checked_against",
    // "objective" and "max_slowdown"
    json_t *campaign;
    double default_error; // of the spec's default: NaN if not measured, infinity if it failed
    double max_error;     // the table's loosest budget on this shape
} Entry;

typedef struct {
    // {"kernel", "language", "release", "max_errors" (falling), "aliases": {alias: device's name},
    // "max_configs", "fingerprint"}, and maybe "budget_by_shape"; docs/export.md describes them.
    json_t *about;
    Entry *entries;
    size_t entry_count;
    Package *package; // NULL if it was read from an exported file
    json_t *binaries; // binary_name → a cubin in base64; may be NULL
    // For a C library, or NULL: CC's "flags", the "names" that only a preprocessor finds, the
    // "target" macros of tuning if they are known, and whether it "has_variables".
    json_t *source_facts;
    json_t *places; // target_likeness → the position of its first entry
} Selection;

typedef struct {
    const json_t *budgets; // falling
    bool whole_frontier;   // also each slower row that has less error
    bool allow_replayed;
    bool by_shape;             // the one budget is only a ceiling on the spec's own for each shape
    const json_t *allowed;     // if not NULL: device's name → the only configurations to take
    const Selection *previous; // if not NULL, its rows stay where they tie
} Policy;

// Puts a budget in its place in a falling list, unless it is there.
void budgets_add(json_t *budgets, double budget);

// For when no budget is asked for: the least of the campaigns', which is put in the empty list, and
// the whole frontier below it.
void policy_take_default_budget(Policy *policy, json_t *budgets, const Results *campaigns,
                                size_t count);
// The loosest budget, which is NaN if it depends on the shape; and the same on one shape.
double policy_loosest(const Policy *policy);
double policy_budget(const Policy *policy, const Spec *spec, const json_t *shape);

// The campaigns must be of the same code, and the same device and shape come from the last that has
// them.
bool selection_choose(Selection *selection, const Results *campaigns, size_t count,
                      const Policy *policy, Error *error);
// Keeps only the rows that lookups give under these budgets, which must be falling.
void selection_narrow(Selection *selection, json_t *budgets);
void selection_free(Selection *selection);

// Takes what the entry points to. Earlier pointers to entries become invalid.
Entry *selection_add(Selection *selection, Entry entry);

// For each target of the first campaign, whether a table takes it: no later campaign has the same
// device and shape, and no other device variant is preferred under the table's loosest budget. The
// caller frees the list.
bool *targets_taken(const Results *campaigns, size_t count, double max_error);

// These give NULL if there is none.
const Entry *selection_find(const Selection *selection, const Target *like);
const Row *entry_winner(const Entry *entry, double max_error);
// The fastest row that may serve other shapes.
const Row *entry_neighbour_row(const Entry *entry, double max_error);
// Why a row serves no other shape.
const char *row_own_shape_only(const Row *row);

// The error that other shapes must allow for: infinity if the row serves none.
double row_error_elsewhere(const Row *row);
// One of the selection's budgets, on the entry's shape.
double entry_budget(const Selection *selection, const Entry *entry, size_t tier);
// Of its rows that are not approximate.
ErrorInputs entry_error_inputs(const Entry *entry);

size_t selection_row_count(const Selection *selection);
// The tightest of the selection's budgets that the row meets.
double selection_budget_of(const Selection *selection, const Row *row);

typedef struct {
    double error, scaled; // see export/table/reach.h; both are infinite if it failed
    ErrorInputs inputs;
} DefaultError;

// The worst of the variant's default on the entries that measured it, or else the spec's budget.
DefaultError selection_default_error(const Selection *selection, const Variant *variant);
// Whether a shape of the spec or of an entry has a real for this key.
bool selection_key_is_real(const Selection *selection, const char *key);
// One of origin_names.
const char *entry_origin(const Entry *entry);
