#include "core/space/summary.h"

// Named expressions can make a tree that doubles in size at each level, so the work is limited.
enum { MOST_VISITS = 20000, MOST_PARTS = 1000 };

// A subexpression in a comprehension may read the loop variable, so only plain names are added from
// there.
static void add_parts(Summary *summary, const Expr *tree, uint64_t assigned, unsigned known,
                      bool in_loop) {
    if (!(tree->parameters & assigned) || ++summary->visits > MOST_VISITS)
        return;
    if (tree->kind == EXPR_VARIABLE ||
        (!in_loop && !(tree->parameters & ~assigned) && !(tree->needs & ~known))) {
        for (size_t i = 0; i < summary->count; i++)
            if (summary->parts[i] == tree)
                return;
        *APPEND(summary->parts, summary->count) = tree;
        summary->visits += summary->count > MOST_PARTS ? MOST_VISITS : 0;
        return;
    }
    for (size_t i = 0; i < tree->operand_count; i++)
        add_parts(summary, tree->operands[i], assigned, known,
                  in_loop || tree->kind == EXPR_COMPREHENSION);
}

void summary_add(Summary *summary, const Expr *constraint, size_t assigned, unsigned known) {
    add_parts(summary, constraint, (UINT64_C(1) << assigned) - 1, known, false);
}

static uint64_t mix_value(uint64_t key, Value value) {
    key = random_bits(key, value.kind);
    if (value.kind == VALUE_STRING) {
        for (const char *next = value.string; *next; next++)
            key = random_bits(key, (unsigned char)*next);
        return random_bits(key, 0);
    }
    if (value.kind != VALUE_LIST)
        return random_bits(key, (uint64_t)value.integer); // a real's bits too
    for (size_t i = 0; i < value.count; i++)
        key = mix_value(key, value.items[i]);
    return random_bits(key, value.count);
}

uint64_t summary_key(const Summary *summary, const Variables *variables, size_t assigned,
                     uint64_t *allowance) {
    if (summary->visits > MOST_VISITS)
        return 0;
    AUTO_ARENA Arena arena = {0};
    uint64_t key = assigned;
    for (size_t i = 0; i < summary->count; i++) {
        Value value;
        Error ignored;
        key = expr_evaluate_within(summary->parts[i], variables->slots, &arena, allowance, &value,
                                   &ignored)
                  ? mix_value(key, value)
                  : random_bits(key, UINT32_MAX);
    }
    return random_bits(key, assigned);
}
