// Operators and functions on values that may be known only at run time. For translate.c.
#pragma once

#include "core/expr/builtins.h"

// None is always a constant.
typedef enum { CODE_CONSTANT, CODE_INTEGER, CODE_REAL, CODE_STRING, CODE_LIST, CODE_NONE } CodeKind;

// Lives in a Workspace's arena. A constant may be a list; a CODE_LIST has a known length.
typedef struct Code {
    CodeKind kind;
    Value constant;
    const char *text; // stands as an operand without more parentheses
    const struct Code *items;
    size_t count;
} Code;

// Each of these gives a Code that fails at run time where evaluation would fail. Where C cannot
// express something they set the workspace's error, which stays set, and the Code is of no use.
Code code_printf(Workspace *workspace, CodeKind kind, const char *format, ...) PRINTF_LIKE(3);
Code code_refuse(Workspace *workspace, const char *what);
Code code_constant(Value value);
Code code_list(Workspace *workspace, const Code *items, size_t count);
bool code_is_list(Code code);
size_t code_length(Code list);
Code code_item(Code list, size_t index);

Code code_truth(Workspace *workspace, Code code);
Code code_choose(Workspace *workspace, Code truth, Code then, Code otherwise);
Code code_operate(Workspace *workspace, Operation operation, Code a, Code b);
Code code_call(Workspace *workspace, const Function *function, Code arguments);

// The text of a scalar as the given kind.
const char *code_text(Workspace *workspace, Code code, CodeKind kind);
