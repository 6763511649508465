// A static_assert over parameters is a constraint, and as one it saves a compile.
#include "tuner/init/draft_parts.h"
#include "tuner/init/formula.h"

static void add_constraint(SpecDraft *draft, const Token *condition) {
    json_auto_t *formula = formula_of(draft->unit, syntax_read(draft->unit, &condition));
    if (json_is_string(formula))
        json_array_intern(draft->constraints, json_incref(formula));
}

void draft_constraints(SpecDraft *draft) {
    for (size_t i = 0; i < draft->unit->assertion_count; i++)
        add_constraint(draft, draft->unit->assertions[i]);
    // One in an inner block may be under an "if constexpr".
    const Global *function = draft->function;
    for (const Token *token = function->body + 1; token < function->to; token = token_next(token))
        if (token_is(token, "static_assert _Static_assert") && token_is(token + 1, "(") &&
            token_is(token - 1, "; { }"))
            add_constraint(draft, token + 2);
}
