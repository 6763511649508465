// A kernel's spec, read and checked; docs/spec.md describes the file. A Spec owns everything that
// it points to, and is immutable but for the fills that its Package may replace.
#pragma once

#include "core/device/backend_traits.h"
#include "core/device/device.h"
#include "core/device/extent.h"
#include "core/device/random.h"
#include "core/expr/expr.h"

enum {
    SPEC_FORMAT = 1,
    MOST_PARAMETERS = 64,
    MOST_SHAPE_KEYS = 32,
    MOST_TENSORS = 48,
    MOST_LAUNCHES = 16,
    MOST_ARGUMENTS = 64,
    MOST_TEMPLATE_ARGUMENTS = 32,
    LARGEST_SETUP_OUTPUT = 64 << 10, // bytes
    TENSOR_MAP_BYTES = 128,
    MOST_SHORTLISTED = 4096,
    MOST_PREVIEWS = 4,
    MOST_PREVIEW_NAMES = 16,
};

typedef uint64_t TensorSet; // a bit for each of a spec's tensors

static inline TensorSet tensor_bit(size_t tensor) {
    return UINT64_C(1) << tensor;
}

// Where an expression finds its variables.
enum {
    SLOT_PARAMETERS = 0,
    SLOT_SHAPE = SLOT_PARAMETERS + MOST_PARAMETERS,
    SLOT_SM_COUNT = SLOT_SHAPE + MOST_SHAPE_KEYS,
    SLOT_MAX_SHARED,
    SLOT_ARCH,
    SLOT_SEED,
    SLOT_INDEX, // only in a fill's formula
    SLOT_ROW,   // these three only in a preview
    SLOT_COLUMN,
    SLOT_PREVIEW_NAMES,
    SLOT_COUNT = SLOT_PREVIEW_NAMES + MOST_PREVIEW_NAMES,
};

typedef enum {
    ROLE_INPUT,
    ROLE_OUTPUT,
    ROLE_INOUT,
    ROLE_SCRATCH,
    ROLE_SETUP_OUTPUT,
    ROLE_PREPARED
} Role;
extern const char *const type_names[]; // by ElementType

// An expression with its place in the file. An optional one that is absent has no tree.
typedef struct {
    const Expr *tree;
    const char *text, *place;
    const char *why; // a constraint's reason, for error messages; otherwise NULL
} Formula;

typedef struct {
    Formula items[MOST_DIMENSIONS];
    size_t count;
} Formulas;

// One of a list of names: written out, or else given by a formula.
typedef struct {
    size_t index; // in the list, unless the formula has a tree
    Formula formula;
} Choice;

typedef struct {
    const char *name;
    const Value *values; // distinct; outside Python, all strings or all numbers
    size_t count;
    Formula when;    // if present and false, the parameter has no effect
    size_t inactive; // and then takes the value at this position
} Parameter;

typedef struct {
    const char *name;
    Formula value;
} Define;

// Whether other kinds of value replace a tensor's when an approximate configuration is measured.
typedef enum { VARIED_IF_DATA, VARIED_NEVER, VARIED_ALWAYS } Varied;

typedef struct {
    bool is_given; // the spec has the key
    Varied varied;
    Distribution distribution; // read it through fill_distribution
    bool usual_high;           // a uniform one whose upper end follows from the type
    Formula formula;           // if present, it gives each element instead
    const char *file;          // if not NULL, the values come from here instead
    const char *key;           // of the tensor in a safetensors file; may be NULL
    bool is_raw;               // the file has no header, and holds elements of `raw_type`
    ElementType raw_type;
    bool repeat;      // the file's shape need not be the tensor's
    bool from_inputs; // the file is the campaign's own, in place of what the spec says
} Fill;

typedef enum {
    COMPARE_BY_TYPE, // integers exactly, and the rest by norm
    COMPARE_NORM,
    COMPARE_EXACT,
    COMPARE_NONE,
    COMPARE_PROGRAM,
} Compare;

// Where a tensor's elements lie. With nothing given it is dense, and alone in its buffer.
typedef struct {
    bool is_split;         // its first dimension is laid out as two, so `strides` has one more
    Formula split;         // the size of the second of those; absent if the caller chooses
    Formulas strides;      // in elements, outermost first
    Formula offset;        // likewise, from the start of its buffer
    Formula alignment;     // in bytes
    uint32_t free_strides; // bit i: a caller may change stride i by a multiple of the alignment
    const char *buffer;    // the name of one that it shares, or NULL
} LayoutSpec;

typedef struct Tensor {
    const char *name, *place;
    Choice type;           // among type_names; a set-up output's has no formula
    Choice reference_type; // of the reference's copy; see type_evaluate_widest
    Role role;
    Formula when;     // if present and false, the tensor is an unused placeholder of one element
    Formulas shape;   // outermost first
    Formulas written; // the part of an output that is not padding; empty if all of it
    LayoutSpec layout;
    Fill fill;
    const struct Tensor *expected; // the input that holds this result's right values, if any
    bool is_answer;                // it is such an input, which no launch takes
    Compare compare;
    size_t compare_tensors; // for a program: the index of NAME_reference; NAME_error follows it
    Formula max_error;      // its own budget, if it has one
    Formula constant;       // the reference is meant to give one value throughout
} Tensor;

typedef struct {
    const char *name;
    Choice tensor;
    Formulas box;
    Formula swizzle;
} TensorMap;

typedef enum { ARGUMENT_TENSOR, ARGUMENT_TENSOR_MAP, ARGUMENT_SCALAR } ArgumentKind;

// Only Python functions take a value or a tuple, whose items are the arguments that follow it. A
// stride or a split is that of the argument's tensor, and has no formula.
typedef enum { SCALAR_TYPED, SCALAR_VALUE, SCALAR_TUPLE, SCALAR_STRIDE, SCALAR_SPLIT } ScalarForm;

typedef struct {
    ArgumentKind kind;
    Choice tensor;
    size_t map;
    ElementType type;
    Formula value;
    ScalarForm form;
    size_t item_count;  // of a tuple
    size_t offset;      // in its struct, if it is a field
    const char *symbol; // the __constant__ variable that gets a copy of the tensor, if any
    size_t dimension;   // of a stride
} Argument;

// One parameter of a function: an argument, or a struct whose fields are consecutive arguments.
typedef struct {
    size_t first, count; // among the launch's arguments
    size_t bytes;
    bool is_struct;
    const char *c_type; // of a struct, in C
    bool by_pointer;    // likewise
} Operand;

typedef struct {
    const char *function; // in CUDA, any C++ name
    Formula *template_arguments;
    size_t template_count;
    Formula when, shared;
    Formula dependent; // if present and true, it may start before the kernel ahead of it has ended
    Formulas grid, block, cluster;
    Argument *arguments; // those of the operands in order, and then the constants
    size_t argument_count;
    Operand *operands;
    size_t operand_count;
} Launch;

typedef struct {
    Launch *items;
    size_t count;
} Launches;

// Set-up comes once before a configuration's runs, and is not timed. Only the kernel has one.
typedef enum { PHASE_SETUP, PHASE_RUN, PHASE_COUNT } Phase;
extern const char *const phase_keys[]; // under which a spec lists their launches
// The fill program has no set-up, and keeps its "derive" launches in that place.
#define PHASE_DERIVE PHASE_SETUP

// A spec holds up to four programs. Only the kernel sees parameters.
typedef enum {
    PROGRAM_KERNEL,
    PROGRAM_REFERENCE,
    PROGRAM_FILL,
    PROGRAM_COMPARE,
    PROGRAM_COUNT
} ProgramKind;
extern const char *const program_names[];

// What turns a program into something to run.
typedef enum {
    TOOLCHAIN_NATIVE, // the back end's own compiler
    TOOLCHAIN_NVCC,
    TOOLCHAIN_COMMAND,
    TOOLCHAIN_PYTHON,
    TOOLCHAIN_CUBIN, // nvcc, for the device code alone
} Toolchain;
extern const char *const toolchain_names[];

typedef struct {
    Toolchain toolchain;
    const char **command; // for TOOLCHAIN_COMMAND, with its placeholders
    const char *source;   // NULL if the spec has no such program
    const char *source_place;
    const char **flags;
    Launches launches[PHASE_COUNT];
} Program;

// What the kernel is on a range of compute capabilities.
typedef struct {
    const char *name; // as written: "sm_90a", "sm_80+"
    int lowest, highest;
    const char *source, *source_place;
    json_t *default_config; // NULL only in a recording that names none
} Variant;

// One of the configurations that the kernel's author lists.
typedef struct {
    uint64_t point; // as in core/space/combinations.h
    Formula when;   // if present and false, it is not on the list for that shape or device
} Shortlisted;

// A reference that computes only some rows of one output reads their numbers from a tensor.
typedef struct {
    size_t rows; // 0: the reference is complete
    size_t output, row_list;
} Sampling;

// What a name stands for at one row and column of a preview: a formula, or else part of a tensor.
typedef struct {
    Formula formula;
    size_t tensor;
    Formulas at; // one index for each dimension gives a number; one fewer gives a list
    bool bits;   // the last index counts the bits of packed words, from the lowest
    bool varies_along_row;
} PreviewName;

typedef struct {
    const char *name, *place, *title, *row_label, *column_label;
    const char **legend;
    size_t legend_count;
    Formula when, rows, columns, value;
    // If so, the first name is its element, and it supplies the formulas above that are absent.
    bool has_tensor;
    bool tensor_has_rows;
    PreviewName names[MOST_PREVIEW_NAMES];
    size_t name_count;
} Preview;

// A T1 file's search settings. They are not stored, and are all zero for any other spec.
typedef struct {
    const char *strategy;
    int64_t trials;
    double seconds;
    json_t *notes; // strings: what the translation had to decide
} Advice;

typedef struct {
    Arena arena;
    json_t *document;
    const char *path, *text;
    const char *name, *description;
    const BackendTraits *traits; // of the back end that runs it; for Python, of its "device"
    const char *arrays; // the library whose arrays Python functions take; NULL if it is not Python

    Parameter *parameters;
    size_t parameter_count;
    Formula *constraints;
    size_t constraint_count;
    const uint64_t *listed; // if not NULL, the only valid points, in rising order
    size_t listed_count;
    // Its records, if its back end runs no kernels; see core/formats/recording/recording.h.
    const struct Recording *recording;
    json_t *shapes; // each has the same keys in the same order; none for the space of a T1 file
    json_t *check_shapes; // each holds only the keys that it changes
    uint32_t exact_keys;  // bit i: the spec lists shape key i among them

    Shortlisted *shortlist;
    size_t shortlist_count;
    Formula calls, tuning_key; // see core/spec/shape_use.h
    json_t *tuning_keys;       // of `shapes`, if it has that formula

    Variant *variants; // at least one; the first that fits a device applies
    size_t variant_count;
    const char **include_dirs;
    const char **files, *files_place; // copied with the sources, though no source includes them
    Define *defines;
    size_t define_count;
    Tensor *tensors;
    size_t tensor_count;
    const char *tensor_names[MOST_TENSORS + 1]; // ends with NULL
    TensorMap *tensor_maps;
    size_t tensor_map_count;
    Program programs[PROGRAM_COUNT];
    // The reference is the kernel in its default configuration, and has no launches of its own.
    bool checks_against_default;
    bool shortlist_votes; // and then the shortlist chooses that configuration, for each shape
    uint64_t template_parameters; // bit i: parameter i is a template's argument, and so no macro
    bool kernel_tuner_macros;
    Sampling sampling;
    Preview *previews;
    size_t preview_count;

    double max_error;        // NaN if it depends on the shape; see core/plan/accuracy.h
    Formula shape_max_error; // which then gives it
    Formula approximate;     // whether a configuration's error depends on the data
    Formula footprint;       // the bytes in which a configuration stores its data
    Formula flops, bytes, row_tolerance;
    Formula unordered_sums;
    bool stateless; // no run changes what a later one in the same process does
    Advice advice;
} Spec;

// An empty Spec, for a reader to fill in.
Spec *spec_new(const char *path);
void spec_free(Spec *spec);

const char *spec_language_name(const Spec *spec); // as written, or "replay"
// NULL, with ERROR_ENVIRONMENT, if the kernel has no code for the device.
const Variant *spec_variant(const Spec *spec, const Device *device, Error *error);
// Whether a lookup may take a configuration only from a shape with the same value of this key.
bool spec_key_is_exact(const Spec *spec, size_t key);
// Whether some result has only the default configuration to say what is right.
bool spec_trusts_default(const Spec *spec);
// "default" or "shortlist" if it does, and otherwise NULL.
const char *spec_checked_against(const Spec *spec);
// The position of a value among a parameter's, or -1.
ptrdiff_t parameter_find(const Parameter *parameter, Value value);
ptrdiff_t parameter_find_json(const Parameter *parameter, const json_t *json);
json_t *parameter_values_to_json(const Parameter *parameter);

Distribution fill_distribution(const Fill *fill, ElementType type);

static inline bool argument_is_layout(const Argument *argument) {
    return argument->form == SCALAR_STRIDE || argument->form == SCALAR_SPLIT;
}

// What a function takes for it.
static inline size_t argument_bytes(const Argument *argument) {
    return argument->kind == ARGUMENT_SCALAR   ? (size_t)type_size(argument->type)
           : argument->kind == ARGUMENT_TENSOR ? sizeof(void *)
                                               : TENSOR_MAP_BYTES;
}

// Host code launches its kernels by itself.
static inline bool gives_host_code(Toolchain toolchain) {
    return toolchain != TOOLCHAIN_NATIVE && toolchain != TOOLCHAIN_CUBIN;
}

// Whether tiletune itself launches the kernel, and so knows its grid and could do so elsewhere.
static inline bool spec_is_native(const Spec *spec) {
    return !gives_host_code(spec->programs[PROGRAM_KERNEL].toolchain);
}

static inline bool layout_split_is_free(const LayoutSpec *layout) {
    return layout->is_split && !layout->split.tree;
}

static inline bool tensors_share_buffer(const Tensor *a, const Tensor *b) {
    return a->layout.buffer && b->layout.buffer && !strcmp(a->layout.buffer, b->layout.buffer);
}

// Whether a caller may pass tensors that lie otherwise than those that are timed.
static inline bool spec_allows_other_layouts(const Spec *spec) {
    for (size_t i = 0; i < spec->tensor_count; i++)
        if (spec->tensors[i].layout.alignment.tree)
            return true;
    return false;
}

static inline bool tensor_is_filled(const Tensor *tensor) {
    return tensor->role == ROLE_INPUT || tensor->role == ROLE_INOUT;
}

static inline bool tensor_is_result(const Tensor *tensor) {
    return tensor->role == ROLE_OUTPUT || tensor->role == ROLE_INOUT;
}

// Set-up writes such a tensor, and the runs only read it.
static inline bool tensor_is_from_setup(const Tensor *tensor) {
    return tensor->role == ROLE_SETUP_OUTPUT || tensor->role == ROLE_PREPARED;
}

// Such a tensor may vary with the configuration, and exists only if a launch takes it.
static inline bool tensor_is_private(const Tensor *tensor) {
    return tensor->role == ROLE_SCRATCH || tensor_is_from_setup(tensor);
}
