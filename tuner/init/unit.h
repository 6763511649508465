// A source file with its includes, read far enough to draft a spec. A compiler would expand the
// macros that are to be tuned, so it only checks the draft. What is not understood is skipped.
#pragma once

#include "core/base/json.h"
#include "tuner/init/tokens.h"

enum { MOST_COMPARED = 8, MOST_RANK = 4, NO_ELEMENT = -1 };

// Any name that a directive mentions.
typedef struct {
    const char *name;
    const Token *body;       // NULL unless it is defined
    const Token *parameters; // NULL unless it is like a function
    bool is_fixed;           // its body is the constant `value`; the name stays in the tokens
    bool is_default;         // the same, but -D would replace it
    bool is_tested;          // for its value, by #if
    bool is_switch;          // some branch is taken for a value that it is not compared with
    bool is_probed;          // only for being defined
    bool is_in_pragma, is_expanding;
    int64_t value, compared[MOST_COMPARED]; // `compared` by == or !=
    size_t compared_count;
} Macro;

// A directive reads the macro just before the unit's token at this position.
typedef struct {
    const Macro *macro;
    size_t position;
} MacroUse;

// The tokens of a branch that #if did not take, with their macros unexpanded.
typedef struct {
    const Token *from, *to;
    size_t position;
} Skipped;

typedef struct {
    const char *spelling;
    const Token *body;
    const Token *parameters; // the "<" of a template
    const Token *from, *to;  // the whole definition, with the attributes after it
    bool is_irregular;       // a template's specialisation, or under #pragma pack
} CStruct;

typedef struct {
    const char *spelling;
    int element; // an ElementType, or NO_ELEMENT
    size_t lanes, alignment;
    const CStruct *record;
    const Token *arguments; // the "<" after a template's name
    int pointers;
    bool is_known, is_const, is_bool, is_enum, is_reference;
    const Token *dimensions[MOST_RANK]; // each a "["
    size_t rank;
    bool points_to_array; // as in (*a)[N]
} CType;

typedef struct {
    const char *name;
    CType type;
} Alias;

// Something that is declared outside any function.
typedef struct {
    const Token *name, *from, *to;
    const char *qualified;
    CType type;
    const Token *value;                        // of a constant expression
    const Token *template, *parameters, *body; // of a function: its "<", "(" and "{"
    bool is_kernel, is_static, is_host;
    bool is_constant_memory; // and has no initializer
} Global;

struct TrialCompile;
struct TrialOutcome;

typedef struct SourceOptions {
    const char *path;
    bool is_cuda;
    const char *const *include_dirs; // ends with NULL
    const json_t *defines;           // name → text
    const json_t *tuned;             // the constants that the user wants as parameters
    // trial_compile, or NULL to ask no compiler
    struct TrialOutcome (*compile)(const struct SourceOptions *, struct TrialCompile);
} SourceOptions;

typedef struct {
    Arena arena;
    const SourceOptions *options;
    const json_t *assumed; // name → the integer that #if takes it for
    Token *tokens;
    size_t token_count;
    Macro **macros;
    size_t macro_count;
    json_t *macro_numbers;
    MacroUse *macro_uses;
    size_t macro_use_count;
    Skipped *skipped;
    size_t skipped_count;
    const json_t *parameters; // of the draft; such a name is no constant
    Alias *aliases;           // a later one hides an earlier one
    size_t alias_count;
    Global *globals;
    size_t global_count;
    const Token **assertions; // each a static_assert's condition
    size_t assertion_count;
    json_t *remarks;      // what the user should know, as strings
    json_t *lost_files;   // the includes that no given folder holds: name → {"place", "is_own"}
    bool includes_system; // some such header is not CUDA's
    bool packs_structs;
    size_t steps, depth; // bound the work and the recursion on any input
} Unit;

void unit_free(Unit *unit);
#define AUTO_UNIT __attribute__((cleanup(unit_free)))

const Global *unit_global(const Unit *unit, const char *name); // the last one, or NULL
// Sets is_live and is_dead on the tokens.
void unit_mark_use(Unit *unit, const Global *function);
// The first live token that is one of the words, or NULL. Libraries are left out.
const Token *unit_uses(const Unit *unit, const char *words);
// Whether the name is anywhere in the user's files, in any branch.
bool unit_mentions(const Unit *unit, const char *name);
// Every recursion passes through these. Leave only what was entered.
bool unit_enter(Unit *unit);
void unit_leave(Unit *unit);
bool unit_is_exhausted(const Unit *unit);
