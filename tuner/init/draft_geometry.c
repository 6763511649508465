// How a CUDA kernel is launched. Its source often shows the block size, but never the grid.
#include "tuner/init/draft_parts.h"

static bool uses_axis(const Unit *unit, const char *variable, const char *axes) {
    for (const Token *token = unit->tokens; token->kind != TOKEN_END; token++)
        if (!token->in_library && token_is(token, variable) && token_is(token + 1, ".") &&
            token_is(token + 2, axes))
            return true;
    return false;
}

static json_t *kernel_tuner_block(const SpecDraft *draft) {
    json_t *block = json_array();
    for (const char *const *name = NAMES("block_size_x", "block_size_y", "block_size_z");
         *name && json_object_get(draft->parameters, *name); name++)
        json_array_append_new(block, json_string(*name));
    return block;
}

// The one size of a block of one dimension, or NULL.
static json_t *find_threads(SpecDraft *draft) {
    const Global *function = draft->function;
    for (const Token *token = function->from; token < function->name; token++) {
        int64_t threads;
        if (!token_is(token, "__launch_bounds__") || !token[1].span || !token_is(token + 3, ", )"))
            continue;
        if (json_object_get(draft->parameters, token[2].text))
            return json_string(token[2].text);
        if (token_integer(token + 2, &threads))
            return json_integer(threads);
    }
    const char *name;
    json_t *values;
    json_object_foreach (draft->parameters, name, values)
        if (counts_threads(name))
            return json_string(name);
    // A kernel that asks for its block's size, and shares no array of a fixed one, takes any.
    if (!function_mentions(function, "blockDim") || function_mentions(function, "__shared__") ||
        json_object_get(draft->shape, "THREADS") ||
        tokens_hold(draft->unit->tokens, function->to, "THREADS"))
        return NULL;
    draft_parameter(draft, "THREADS", NULL, NULL);
    return json_string("THREADS");
}

static json_t *draft_block(SpecDraft *draft) {
    if (json_object_get(draft->parameters, "block_size_x"))
        return kernel_tuner_block(draft);
    json_t *threads = uses_axis(draft->unit, "threadIdx", "y z") ? NULL : find_threads(draft);
    return threads ? json_pack("[o]", threads) : gap("the threads of a block, such as [32, 8]");
}

void draft_geometry(SpecDraft *draft) {
    json_t *block = draft_block(draft);
    const char *size = json_object_iter_key(json_object_iter(draft->shape));
    const char *threads = json_string_value(json_array_get(block, 0));
    json_object_set_new(draft->launch, "grid",
                        gap("the blocks along %s, such as [\"ceil_div(%s, %s)\"]",
                            uses_axis(draft->unit, "blockIdx", "z")   ? "x, y and z"
                            : uses_axis(draft->unit, "blockIdx", "y") ? "x and y"
                                                                      : "x",
                            size ? size : "4096", threads ? threads : "256"));
    json_object_set_new(draft->launch, "block", block);
    for (const Token *token = draft->unit->tokens; token->kind != TOKEN_END; token++)
        if (token_is(token, "extern") && !token->in_library &&
            tokens_hold(token, token_find(token, "; {"), "__shared__"))
            json_object_set_new(draft->launch, "shared", gap("the bytes of extern __shared__"));
}
