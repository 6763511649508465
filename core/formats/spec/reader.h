// Shared by the files that read the parts of a spec.
#pragma once

#include "core/formats/document.h"
#include "core/spec/variables.h"

typedef struct {
    Spec *spec;
    Binding *bindings; // the names that expressions may use so far
    size_t binding_count;
    Error *error;
    uint64_t steps;       // that expressions have taken so far
    uint64_t used_groups; // bit i: some launch uses argument group i
    size_t expanded_text; // the bytes of those groups, counted at each use
} Reader;

// What a formula may depend on: NEEDS_ flags, and this.
enum { MAY_USE_PARAMETERS = 32, MAY_USE_ALL = MAY_USE_PARAMETERS | NEEDS_SHAPE | NEEDS_DEVICE };

#define READER_ARRAY(reader, array, count)                                                         \
    ((array) = arena_allocate(&(reader)->spec->arena, (count), sizeof *(array)))

// top_level.c
bool read_spec(Reader *reader, Node root);

// limits.c
bool check_spec_size(Node root);
// Within what is left of the steps that reading a spec may take. The result lives with the spec.
bool reader_evaluate(Reader *reader, const Formula *formula, const Variables *variables,
                     Value *result);

// formulas.c
bool read_identifier(Node node, const char *name);
bool reader_bind(Reader *reader, Node node, const char *name, const Expr *meaning);
bool reader_bind_variable(Reader *reader, Node node, const char *name, size_t slot);
bool reader_is_bound(const Reader *reader, const char *name);
// A reader with the same names, to which more can be added. The caller frees its bindings.
Reader reader_fork(const Reader *reader);
// Binds a variable that hides any other meaning of its name.
bool reader_bind_local(Reader *reader, Node node, const char *name, size_t slot, unsigned needs);
bool read_formula(Reader *reader, Node node, unsigned allowed, Formula *formula);
bool read_optional_formula(Reader *reader, Node node, unsigned allowed, Formula *formula);
// A list of one to `most` formulas, or one alone.
bool read_formulas(Reader *reader, Node node, unsigned allowed, size_t most, Formulas *formulas);
// One of `names`, or else an expression that gives one. `what` is their kind, for messages.
bool read_choice(Reader *reader, Node node, unsigned allowed, const char *what,
                 const char *const *names, Choice *choice);

// space.c
bool read_space(Reader *reader, Node root);
bool read_t1_space(Reader *reader, Node root);
// `overrides` is an architecture's default, which replaces values of the spec's. Either may be
// absent.
bool read_default(Reader *reader, Node base, Node overrides, json_t **config);
// Gives the index of the node's value in the parameter's list of values.
bool read_digit(Node node, const Parameter *parameter, size_t *digit);

// shortlist.c
bool read_shortlist(Reader *reader, Node root);

// conditions.c
// Adds a constraint for each conditional parameter; there must be room.
bool read_conditions(Reader *reader, Node parameters);

// tensors.c
bool read_tensors(Reader *reader, Node root);

// types.c
bool read_type_name(Node node, ElementType *type);
// A name, or an expression that gives one.
bool read_type_choice(Reader *reader, Node node, unsigned allowed, Choice *type);

// answers.c
// Ties results to the inputs that hold their right values, once all tensors are read.
bool read_answers(Spec *spec, Node root);

// setup_outputs.c
// Checks that a header can declare the set-up output. It is the next tensor of the spec.
bool check_setup_output(const Spec *spec, Node node, const Tensor *table);

// previews.c
bool read_previews(Reader *reader, Node root);

// toolchains.c
bool read_language(Spec *spec, Node root);
// Needs the parameters, which a build command may name.
bool read_toolchain(Spec *spec, Node node, Program *program);

// argument_groups.c
enum { MOST_ARGUMENT_GROUPS = 64 };

// An argument, or a list of them.
typedef struct {
    Node node;
    size_t visible_groups; // it may use this many of the spec's groups, from the first
} ArgumentNode;

typedef struct {
    ArgumentNode items[MOST_ARGUMENTS];
    size_t count;
} ArgumentNodes;

// Checks only that each group is a named list. Its items are read where it is used.
bool check_argument_groups(Node root);
// Gives the list's items, with each {"group": NAME} replaced by the items of that group.
bool expand_argument_groups(Reader *reader, ArgumentNode list, ArgumentNodes *nodes);
// Holds the groups that no launch uses to the rules of the kernel's launches.
bool check_unused_argument_groups(Reader *reader, Node root);

// launches.c
bool fail_too_many_arguments(Node node);
bool read_operands(Reader *reader, ArgumentNode list, ProgramKind kind, Launch *launch);
// Appends to those that the program has.
bool read_launches(Reader *reader, Node list, ProgramKind kind, Phase phase);

// programs.c
bool read_programs(Reader *reader, Node root);
// Adds one result's launches to the compare program.
bool read_compare_program(Reader *reader, Node node);
// Needs all the programs, for their flags.
bool read_include_dirs(Reader *reader, Node node);

// judging.c
bool read_judging(Reader *reader, Node root);
