#include "export/c/translate.h"

#include "export/c/code.h"

typedef struct Loop {
    Code variable;
    const struct Loop *outer;
} Loop;

typedef struct {
    const Translator *translator;
    Error error;
    Workspace workspace;
} Translation;

static Code value_of(Translation *translation, const Expr *expr, const Loop *loop);

static Code variable(Translation *translation, size_t slot) {
    static const char *const limits[] = {"sm_count", "max_shared", "arch"};
    const Translator *translator = translation->translator;
    if (translator->known[slot])
        return code_constant(translator->variables.slots[slot]);
    if (slot >= SLOT_SM_COUNT)
        return code_printf(&translation->workspace, CODE_INTEGER, "tiletune_known(ok, limits->%s)",
                           limits[slot - SLOT_SM_COUNT]);
    const CField *field = &translator->shape->items[slot - SLOT_SHAPE];
    if (field->type == C_DOUBLE)
        return code_printf(&translation->workspace, CODE_REAL, "tiletune_finite(ok, shape->%s)",
                           field->spelling);
    return code_printf(&translation->workspace,
                       field->type == C_STRING ? CODE_STRING : CODE_INTEGER, "shape->%s",
                       field->spelling);
}

// Where only the truth matters, the operands of `and` and `or` need not be of one kind.
static Code truth_of(Translation *translation, const Expr *expr, const Loop *loop) {
    Workspace *workspace = &translation->workspace;
    if (!workspace_spend(workspace, 1))
        return code_constant(value_bool(false));
    if (expr->kind == EXPR_OPERATION && expr->operation >= OP_EQUAL && expr->operation < OP_INDEX)
        return value_of(translation, expr, loop);
    if (expr->kind != EXPR_AND && expr->kind != EXPR_OR && expr->kind != EXPR_NOT)
        return code_truth(workspace, value_of(translation, expr, loop));
    Code first = truth_of(translation, expr->operands[0], loop);
    if (expr->kind == EXPR_NOT)
        return first.kind == CODE_CONSTANT
                   ? code_constant(value_bool(!first.constant.integer))
                   : code_printf(workspace, CODE_INTEGER, "(!%s)", first.text);
    bool deciding = expr->kind == EXPR_OR;
    if (first.kind == CODE_CONSTANT && first.constant.integer == deciding)
        return first;
    Code second = truth_of(translation, expr->operands[1], loop);
    if (first.kind == CODE_CONSTANT)
        return second;
    if (second.kind == CODE_CONSTANT && second.constant.integer != deciding)
        return first;
    return code_printf(workspace, CODE_INTEGER, "(%s %s %s)", first.text, deciding ? "||" : "&&",
                       code_text(workspace, second, CODE_INTEGER));
}

static Code list_of(Translation *translation, const Expr *expr, const Loop *loop) {
    Code *items = arena_allocate(translation->workspace.arena, expr->operand_count, sizeof *items);
    for (size_t i = 0; i < expr->operand_count; i++)
        items[i] = value_of(translation, expr->operands[i], loop);
    return code_list(&translation->workspace, items, expr->operand_count);
}

static Code unroll(Translation *translation, const Expr *expr, const Loop *outer) {
    static const char varies[] = "a list whose length varies with the shape or device";
    Workspace *workspace = &translation->workspace;
    Code sequence = value_of(translation, expr->operands[1], outer);
    if (!code_is_list(sequence) || !workspace_spend(workspace, code_length(sequence)))
        return code_refuse(workspace, varies);
    Code *items = arena_allocate(workspace->arena, code_length(sequence), sizeof *items);
    size_t count = 0;
    for (size_t i = 0; i < code_length(sequence); i++) {
        Loop loop = {code_item(sequence, i), outer};
        Code wanted = expr->operand_count > 2 ? truth_of(translation, expr->operands[2], &loop)
                                              : code_constant(value_bool(true));
        if (wanted.kind != CODE_CONSTANT)
            return code_refuse(workspace, varies);
        if (wanted.constant.integer)
            items[count++] = value_of(translation, expr->operands[0], &loop);
    }
    return code_list(workspace, items, count);
}

// A branch that is known not to be taken is not translated: it may be a fault.
static Code branch(Translation *translation, const Expr *test, const Expr *then,
                   const Expr *otherwise, const Loop *loop) {
    Code truth = truth_of(translation, test, loop);
    if (truth.kind == CODE_CONSTANT)
        return value_of(translation, truth.constant.integer ? then : otherwise, loop);
    Code first = value_of(translation, then, loop);
    return code_choose(&translation->workspace, truth, first,
                       value_of(translation, otherwise, loop));
}

static Code value_of(Translation *translation, const Expr *expr, const Loop *loop) {
    Workspace *workspace = &translation->workspace;
    const Expr *const *operands = expr->operands;
    if (translation->error.kind || !workspace_spend(workspace, 1))
        return code_constant(value_bool(false));
    switch (expr->kind) {
    case EXPR_CONSTANT: return code_constant(expr->constant);
    case EXPR_VARIABLE: return variable(translation, expr->slot);
    case EXPR_LOOP_VARIABLE:
        for (size_t levels_out = expr->slot; loop && levels_out; levels_out--)
            loop = loop->outer;
        return loop ? loop->variable : code_refuse(workspace, "a name outside its loop");
    case EXPR_LIST: return list_of(translation, expr, loop);
    case EXPR_COMPREHENSION: return unroll(translation, expr, loop);
    case EXPR_CONDITIONAL: return branch(translation, operands[0], operands[1], operands[2], loop);
    case EXPR_AND: return branch(translation, operands[0], operands[1], operands[0], loop);
    case EXPR_OR: return branch(translation, operands[0], operands[0], operands[1], loop);
    case EXPR_NOT: return truth_of(translation, expr, loop);
    case EXPR_CALL: return code_call(workspace, expr->function, list_of(translation, expr, loop));
    default: break;
    }
    Code first = value_of(translation, operands[0], loop);
    return code_operate(workspace, expr->operation, first,
                        value_of(translation, operands[1], loop));
}

// `wanted`, if not NULL, is what the formula is compared with.
static const char *translate(const Translator *translator, const Formula *formula, bool only_truth,
                             const Value *wanted, CodeKind kind, Error *error) {
    Translation translation = {.translator = translator};
    translation.workspace = (Workspace){translator->arena, MOST_STEPS, &translation.error};
    Code code = (only_truth ? truth_of : value_of)(&translation, formula->tree, NULL);
    if (wanted)
        code = code_operate(&translation.workspace, OP_EQUAL, code, code_constant(*wanted));
    const char *text = code_text(&translation.workspace, code, kind);
    if (!translation.error.kind)
        return text;
    error_set(error, ERROR_INPUT, "%s: in \"%.200s\": %s", formula->place, formula->text,
              translation.error.message);
    return NULL;
}

const char *translate_truth(const Translator *translator, const Formula *formula, Error *error) {
    return translate(translator, formula, true, NULL, CODE_INTEGER, error);
}

const char *translate_integer(const Translator *translator, const Formula *formula, Error *error) {
    return translate(translator, formula, false, NULL, CODE_INTEGER, error);
}

const char *translate_real(const Translator *translator, const Formula *formula, Error *error) {
    return translate(translator, formula, false, NULL, CODE_REAL, error);
}

const char *translate_unchanged(const Translator *translator, const Formula *formula,
                                bool only_truth, Error *error) {
    Value value;
    if (!formula_evaluate(formula, &translator->variables, translator->arena, &value, error))
        return NULL;
    value = only_truth ? value_bool(value_truth(value)) : value;
    return translate(translator, formula, only_truth, &value, CODE_INTEGER, error);
}
