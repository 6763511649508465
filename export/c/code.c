#include "export/c/code.h"

#include <math.h>
#include <string.h>

#include "export/c/syntax.h"

// Derived names are written out wherever they are used, which can double the text at each step.
enum { LONGEST_EXPRESSION = 32 << 10 };

static Code fault(void) {
    return (Code){CODE_INTEGER, .text = "tiletune_fault(ok)"};
}

Code code_refuse(Workspace *workspace, const char *what) {
    if (!workspace->error->kind)
        error_set(workspace->error, ERROR_INPUT, "exported C cannot hold %s", what);
    return fault();
}

Code code_printf(Workspace *workspace, CodeKind kind, const char *format, ...) {
    AUTO_TEXT Text text = {0};
    va_list arguments;
    va_start(arguments, format);
    text_vprintf(&text, format, arguments);
    va_end(arguments);
    if (text.length > LONGEST_EXPRESSION || workspace->error->kind)
        return code_refuse(workspace, "so long an expression");
    return (Code){kind, .text = arena_copy(workspace->arena, text.bytes, text.length)};
}

Code code_constant(Value value) {
    return (Code){CODE_CONSTANT, .constant = value};
}

Code code_list(Workspace *workspace, const Code *items, size_t count) {
    Value *values = arena_allocate(workspace->arena, count, sizeof *values);
    for (size_t i = 0; i < count; i++) {
        if (items[i].kind != CODE_CONSTANT)
            return (Code){CODE_LIST, .items = items, .count = count};
        values[i] = items[i].constant;
    }
    return code_constant((Value){VALUE_LIST, .items = values, .count = count});
}

static CodeKind type_of(Code code) {
    static const CodeKind types[] = {CODE_INTEGER, CODE_INTEGER, CODE_REAL,
                                     CODE_STRING,  CODE_LIST,    CODE_NONE};
    return code.kind == CODE_CONSTANT ? types[code.constant.kind] : code.kind;
}

static bool is_number(Code code) {
    return type_of(code) <= CODE_REAL;
}

static CodeKind wider(Code a, Code b) {
    return type_of(a) > type_of(b) ? type_of(a) : type_of(b);
}

bool code_is_list(Code code) {
    return type_of(code) == CODE_LIST;
}

size_t code_length(Code list) {
    return list.kind == CODE_LIST ? list.count : list.constant.count;
}

Code code_item(Code list, size_t index) {
    return list.kind == CODE_LIST ? list.items[index] : code_constant(list.constant.items[index]);
}

const char *code_text(Workspace *workspace, Code code, CodeKind kind) {
    if (type_of(code) >= CODE_LIST || is_number(code) != (kind <= CODE_REAL))
        return code_refuse(workspace, "a value whose kind varies with the shape or device").text;
    if (type_of(code) == CODE_REAL && kind == CODE_INTEGER) {
        int64_t whole;
        if (code.kind != CODE_CONSTANT)
            return code_printf(workspace, kind, "tiletune_whole(ok, %s)", code.text).text;
        if (!value_as_integer(code.constant, &whole))
            return fault().text;
        code = code_constant(value_integer(whole));
    }
    if (code.kind != CODE_CONSTANT)
        return code.kind == kind ? code.text
                                 : code_printf(workspace, kind, "(double)%s", code.text).text;
    AUTO_TEXT Text literal = {0};
    c_add_value(&literal,
                kind == CODE_REAL ? value_real(value_as_real(code.constant)) : code.constant);
    return code_printf(workspace, kind, *literal.bytes == '-' ? "(%s)" : "%s", literal.bytes).text;
}

static Code helper(Workspace *workspace, CodeKind kind, const char *name, Code a, Code b) {
    return code_printf(workspace, kind, "tiletune_%s%s(ok, %s, %s)", name,
                       kind == CODE_REAL ? "_real" : "", code_text(workspace, a, kind),
                       code_text(workspace, b, kind));
}

static Code real_function(Workspace *workspace, CodeKind kind, const char *name, Code x) {
    return code_printf(workspace, kind, "tiletune_%s(ok, %s)", name,
                       code_text(workspace, x, CODE_REAL));
}

Code code_truth(Workspace *workspace, Code code) {
    if (code.kind == CODE_CONSTANT)
        return code_constant(value_bool(value_truth(code.constant)));
    if (code.kind == CODE_LIST)
        return code_constant(value_bool(code.count));
    Value nothing =
        code.kind == CODE_STRING ? (Value){VALUE_STRING, .string = ""} : value_integer(0);
    return code_operate(workspace, OP_NOT_EQUAL, code, code_constant(nothing));
}

Code code_choose(Workspace *workspace, Code truth, Code then, Code otherwise) {
    if (truth.kind == CODE_CONSTANT)
        return truth.constant.integer ? then : otherwise;
    CodeKind kind = wider(then, otherwise);
    return code_printf(workspace, kind, "(%s ? %s : %s)", truth.text,
                       code_text(workspace, then, kind), code_text(workspace, otherwise, kind));
}

static Code compare(Workspace *workspace, Operation operation, Code a, Code b) {
    CodeKind kind = wider(a, b);
    if (code_is_list(a) && code_is_list(b))
        return code_refuse(workspace, "a comparison of lists that vary with the shape or device");
    if (kind > CODE_REAL && type_of(a) != type_of(b))
        return operation <= OP_NOT_EQUAL ? code_constant(value_bool(operation == OP_NOT_EQUAL))
                                         : fault();
    return code_printf(workspace, CODE_INTEGER, "(tiletune_compare%s(%s, %s) %s 0)",
                       kind == CODE_STRING ? "_text"
                       : kind == CODE_REAL ? "_real"
                                           : "",
                       code_text(workspace, a, kind), code_text(workspace, b, kind),
                       operation_symbols[operation]);
}

// `|` rather than `||`, since a fault in any item is a fault.
static Code membership(Workspace *workspace, Operation operation, Code item, Code list) {
    if (!code_is_list(list))
        return is_number(list) ? fault() : code_refuse(workspace, "a search within a string");
    AUTO_TEXT Text any = {0};
    for (size_t i = 0; i < code_length(list) && any.length <= LONGEST_EXPRESSION; i++) {
        Code equal = code_operate(workspace, OP_EQUAL, item, code_item(list, i));
        text_separate(&any, " | ");
        text_add(&any, code_text(workspace, equal, CODE_INTEGER));
    }
    Code found = code_printf(workspace, CODE_INTEGER, "(%s)", any.length ? any.bytes : "0");
    return compare(workspace, operation == OP_IN ? OP_NOT_EQUAL : OP_EQUAL, found,
                   code_constant(value_integer(0)));
}

static Code subscript(Workspace *workspace, Code list, Code index) {
    if (!code_is_list(list) || type_of(index) != CODE_INTEGER || !code_length(list))
        return fault();
    int64_t length = (int64_t)code_length(list), known = index.constant.integer;
    if (index.kind == CODE_CONSTANT)
        return known >= -length && known < length
                   ? code_item(list, (size_t)(known < 0 ? known + length : known))
                   : fault();
    Code chosen = is_number(code_item(list, 0))
                      ? fault()
                      : (Code){CODE_STRING, .text = "(tiletune_fault(ok), \"\")"};
    for (int64_t i = length; i-- > 0 && !workspace->error->kind;) {
        Value places[] = {value_integer(i), value_integer(i - length)};
        Code here = membership(workspace, OP_IN, index,
                               code_constant((Value){VALUE_LIST, .items = places, .count = 2}));
        chosen = code_choose(workspace, here, code_item(list, (size_t)i), chosen);
    }
    return chosen;
}

static Code concatenate(Workspace *workspace, Code a, Code b) {
    size_t first = code_length(a), count = first + code_length(b);
    if (!workspace_spend(workspace, count))
        return fault();
    Code *items = arena_allocate(workspace->arena, count, sizeof *items);
    for (size_t i = 0; i < count; i++)
        items[i] = i < first ? code_item(a, i) : code_item(b, i - first);
    return code_list(workspace, items, count);
}

static Code real_power(Workspace *workspace, Code base, Code exponent) {
    int64_t whole;
    bool known = exponent.kind == CODE_CONSTANT;
    if (known && fabs(value_as_real(exponent.constant)) == 0.5) {
        base = real_function(workspace, CODE_REAL, "sqrt", base);
        exponent = code_constant(value_integer(exponent.constant.real > 0 ? 1 : -1));
    } else if (type_of(exponent) == CODE_REAL &&
               !(known && value_as_integer(exponent.constant, &whole))) {
        return code_refuse(workspace, "a fractional power other than a square root");
    }
    return code_printf(workspace, CODE_REAL, "tiletune_power_real(ok, %s, %s)",
                       code_text(workspace, base, CODE_REAL),
                       code_text(workspace, exponent, CODE_INTEGER));
}

static Code arithmetic(Workspace *workspace, Operation operation, Code a, Code b) {
    static const char *const names[] = {"add",    "subtract",     "multiply",
                                        "divide", "floor_divide", "modulo",
                                        "power",  "shift_left",   "shift_right"};
    if (!is_number(a) || !is_number(b))
        return fault();
    CodeKind kind = operation == OP_DIVIDE ? CODE_REAL : wider(a, b);
    if (operation == OP_POWER &&
        (kind == CODE_REAL || (b.kind == CODE_CONSTANT && b.constant.integer < 0)))
        return real_power(workspace, a, b);
    if (kind == CODE_REAL && operation >= OP_SHIFT_LEFT)
        return code_refuse(workspace, "an operation on the bits of what may be a real");
    if (kind == CODE_REAL && operation <= OP_MULTIPLY)
        return code_printf(workspace, kind, "tiletune_finite(ok, %s %s %s)",
                           code_text(workspace, a, kind), operation_symbols[operation],
                           code_text(workspace, b, kind));
    if (operation >= OP_BIT_AND)
        return code_printf(workspace, kind, "((long long)%s %s %s)", code_text(workspace, a, kind),
                           operation_symbols[operation], code_text(workspace, b, kind));
    return helper(workspace, kind, names[operation], a, b);
}

Code code_operate(Workspace *workspace, Operation operation, Code a, Code b) {
    if (a.kind == CODE_CONSTANT && b.kind == CODE_CONSTANT) {
        Error ignored;
        Workspace own = {workspace->arena, workspace->steps_left, &ignored};
        Value value;
        bool applied = operation_apply(&own, operation, a.constant, b.constant, &value);
        workspace->steps_left = own.steps_left;
        return applied ? code_constant(value) : fault();
    }
    if (operation == OP_INDEX)
        return subscript(workspace, a, b);
    if (operation >= OP_IN)
        return membership(workspace, operation, a, b);
    if (operation >= OP_EQUAL)
        return compare(workspace, operation, a, b);
    if (operation == OP_ADD && code_is_list(a) && code_is_list(b))
        return concatenate(workspace, a, b);
    return arithmetic(workspace, operation, a, b);
}

static Code extreme(Workspace *workspace, const char *name, Code arguments) {
    Code list = code_length(arguments) == 1 ? code_item(arguments, 0) : arguments;
    if (!code_is_list(list) || !code_length(list))
        return fault();
    Code best = code_item(list, 0);
    for (size_t i = 1; i < code_length(list) && !workspace->error->kind; i++) {
        Code next = code_item(list, i);
        CodeKind kind = wider(best, next);
        best = kind > CODE_REAL
                   ? code_refuse(workspace, "the least or the greatest of strings")
                   : code_printf(workspace, kind, "tiletune_%s%s(%s, %s)", name,
                                 kind == CODE_REAL ? "_real" : "", code_text(workspace, best, kind),
                                 code_text(workspace, next, kind));
    }
    return best;
}

static Code negate(Workspace *workspace, Code x) {
    return code_operate(workspace, OP_SUBTRACT, code_constant(value_integer(0)), x);
}

Code code_call(Workspace *workspace, const Function *function, Code arguments) {
    for (size_t i = 0; function->takes_numbers && i < code_length(arguments); i++)
        if (!is_number(code_item(arguments, i)))
            return fault();
    if (arguments.kind == CODE_CONSTANT) {
        Error ignored;
        Workspace own = {workspace->arena, workspace->steps_left, &ignored};
        Value value;
        bool called =
            function->call(&own, arguments.constant.items, code_length(arguments), &value);
        workspace->steps_left = own.steps_left;
        return called ? code_constant(value) : fault();
    }
    const char *name = function->name;
    Code x = code_item(arguments, 0);
    if (names_find(NAMES("min", "max"), name) >= 0)
        return extreme(workspace, name, arguments);
    if (names_find(NAMES("sqrt", "log2"), name) >= 0)
        return real_function(workspace, CODE_REAL, name, x);
    if (names_find(NAMES("int", "floor", "ceil"), name) >= 0)
        return x.kind == CODE_INTEGER
                   ? x
                   : real_function(workspace, CODE_INTEGER, *name == 'i' ? "truncate" : name, x);
    if (string_equal(name, "float"))
        return code_printf(workspace, CODE_REAL, "%s", code_text(workspace, x, CODE_REAL));
    if (string_equal(name, "abs"))
        return extreme(workspace, "max",
                       code_list(workspace, (Code[]){x, negate(workspace, x)}, 2));
    if (string_equal(name, "ceil_div") && wider(x, code_item(arguments, 1)) == CODE_INTEGER)
        return helper(workspace, CODE_INTEGER, name, x, code_item(arguments, 1));
    if (string_equal(name, "ceil_div"))
        return negate(workspace, code_operate(workspace, OP_FLOOR_DIVIDE, negate(workspace, x),
                                              code_item(arguments, 1)));
    if (string_equal(name, "len"))
        return code_is_list(x) ? code_constant(value_integer((int64_t)code_length(x))) : fault();
    if (string_equal(name, "list"))
        return code_is_list(x) ? x : fault();
    return code_refuse(workspace, "a list whose length varies with the shape or device");
}
