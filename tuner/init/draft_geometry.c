// How a CUDA kernel is launched: as the source's own launch does it, or else as far as the kernel
// shows. That is often the block size, but never the grid.
#include "tuner/init/draft_parts.h"

enum { MOST_THREADS = 1024, WARP = 32 };

static bool uses_axis(const Unit *unit, const char *variable, const char *axes) {
    for (const Token *token = unit->tokens; token->kind != TOKEN_END; token++)
        if (token->is_live && !token->in_library && token_is(token, variable) &&
            token_is(token + 1, ".") && token_is(token + 2, axes))
            return true;
    return false;
}

// Whether it declares a __shared__ array with a size, or one without.
static bool has_shared_array(const Unit *unit, bool is_dynamic) {
    for (const Token *token = unit->tokens; token->kind != TOKEN_END; token++) {
        if (!token->is_live || token->in_library || !token_is(token, "__shared__"))
            continue;
        const Token *bracket = token_find(token, "[ ;");
        if (token_is(bracket, "[") && token_is(bracket + 1, "]") == is_dynamic)
            return true;
    }
    return false;
}

// It asks for its block's size, and shares no array of a fixed one.
static bool takes_any_block(const Unit *unit) {
    return unit_uses(unit, "blockDim this_grid num_threads group_dim") &&
           !has_shared_array(unit, false) && !unit_uses(unit, "cub");
}

static bool numbers_threads_across_blocks(const Unit *unit) {
    for (const Token *token = unit->tokens; token->kind != TOKEN_END; token++)
        if (token->is_live && token_is(token, "blockDim") &&
            (token_is(token - 1, "*") || (token_is(token + 1, ".") && token_is(token + 3, "*"))))
            return true;
    return false;
}

// A name that the source has anywhere would be replaced there.
static const char *unused_name(SpecDraft *draft, const char *stem) {
    const char *name = stem;
    for (int i = 2; unit_mentions(draft->unit, name) || json_object_get(draft->parameters, name) ||
                    json_object_get(draft->shape, name);
         i++)
        name = arena_printf(&draft->unit->arena, "%s_%d", stem, i);
    return name;
}

// <<<(n + 255) / 256, 256>>> means the same 256 twice.
static void tie_grid_to_block(SpecDraft *draft, size_t axis) {
    const Syntax *grid = draft->host.grid[axis], *block = draft->host.block[axis];
    if (!grid || !block->input->has_value || !grid->parts[1] ||
        !word_among(grid->text ? grid->text : "", "ceil_div /") ||
        grid->parts[1]->kind != SYNTAX_INTEGER || grid->parts[1]->integer != block->input->value)
        return;
    Syntax tied = *grid;
    tied.parts[1] = block;
    draft->host.grid[axis] = syntax_make(draft->unit, 2, tied);
}

static bool grid_follows(SpecDraft *draft, size_t axis, const Input *input) {
    const Unit *unit = draft->unit;
    return !draft->host.grid[axis] || depends_on(draft->unit, draft->host.grid[axis], input) ||
           unit_uses(unit, "gridDim this_grid") || !numbers_threads_across_blocks(unit);
}

static void keep_block_sizes(SpecDraft *draft, const char *name, int64_t fewest) {
    json_t *values = json_object_get(draft->parameters, name);
    for (size_t i = json_array_size(values); i--;) {
        json_t *value = json_array_get(values, i);
        if ((json_integer_value(value) < fewest || json_integer_value(value) > MOST_THREADS) &&
            !json_equal(value, json_object_get(draft->default_config, name)))
            json_array_remove(values, i);
    }
}

static bool is_one(SpecDraft *draft, const Syntax *syntax) {
    json_auto_t *formula = host_formula(draft, syntax);
    return json_integer_value(formula) == 1;
}

static bool is_passed(SpecDraft *draft, const Input *input) {
    for (size_t i = 0; i < MOST_ARGUMENTS; i++)
        if (depends_on(draft->unit, host_launch_integer(&draft->host, draft->host.arguments, i),
                       input))
            return true;
    return false;
}

static void draft_axis(SpecDraft *draft, size_t axis, bool is_flat) {
    Input *input = draft->host.block[axis]->input;
    tie_grid_to_block(draft, axis);
    bool is_open = input->is_constant && !input->has_value; // the compiler will find it
    if (!input->spec_name && !input->is_size && !is_open && !device_code_reads(draft, input) &&
        ((input->name && sounds_tunable(input->name)) || !is_passed(draft, input)) &&
        (input->has_value
             ? takes_any_block(draft->unit) && grid_follows(draft, axis, input)
             : unit_uses(draft->unit, "blockDim this_thread_block this_grid") != NULL)) {
        int64_t value = input->has_value ? input->value : is_flat ? 4 * WARP : axis ? 4 : WARP;
        input->spec_name =
            input->origin || !input->is_constant
                ? unused_name(draft, is_flat ? "THREADS"
                                             : NAMES("THREADS_X", "THREADS_Y", "THREADS_Z")[axis])
                : input->name;
        draft_parameter(draft, input->spec_name, &value, NULL);
    }
    if (input->spec_name)
        keep_block_sizes(draft, input->spec_name, is_flat ? WARP : 1);
}

void draft_block_parameters(SpecDraft *draft) {
    const Syntax *const *block = draft->host.block;
    bool is_flat = is_one(draft, block[1]) && is_one(draft, block[2]);
    for (size_t axis = 0; axis < 3; axis++)
        if (block[axis] && block[axis]->input && !is_one(draft, block[axis]))
            draft_axis(draft, axis, is_flat);
}

// Without the axes of 1 at its end. NULL if one was not understood.
static json_t *launched_sizes(SpecDraft *draft, const Syntax *const *axes) {
    json_auto_t *sizes = json_array();
    size_t count = 3;
    while (count > 1 && is_one(draft, axes[count - 1]))
        count--;
    for (size_t axis = 0; axis < count; axis++)
        if (json_array_append_new(sizes, host_formula(draft, axes[axis])) != 0)
            return NULL;
    return json_incref(sizes);
}

static void limit_threads(SpecDraft *draft, const json_t *block) {
    AUTO_TEXT Text product = {0};
    bool varies = false;
    for (size_t i = 0; i < json_array_size(block); i++) {
        const char *size = json_string_value(json_array_get(block, i));
        text_separate(&product, " * ");
        varies |= size != NULL;
        if (size)
            text_printf(&product, string_is_identifier(size) ? "%s" : "(%s)", size);
        else
            text_printf(&product, "%lld", json_integer_value(json_array_get(block, i)));
    }
    if (varies && (json_array_size(block) > 1 || !string_is_identifier(product.bytes)))
        json_array_append_new(draft->constraints,
                              json_sprintf("%s <= %d", product.bytes, MOST_THREADS));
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
        const Token *bound = token + 2;
        json_t *threads = token_is(token, "__launch_bounds__") && token[1].span
                              ? host_formula(draft, syntax_read(draft->unit, &bound))
                              : NULL;
        if (threads)
            return threads;
    }
    const char *name;
    json_t *values;
    json_object_foreach (draft->parameters, name, values)
        if (counts_threads(name) && !draft->host.name)
            return json_string(name);
    if (!takes_any_block(draft->unit))
        return NULL;
    name = unused_name(draft, "THREADS");
    draft_parameter(draft, name, &(int64_t){4 * WARP}, NULL);
    return json_string(name);
}

static json_t *draft_block(SpecDraft *draft) {
    json_t *block = launched_sizes(draft, draft->host.block);
    if (block) {
        limit_threads(draft, block);
        return block;
    }
    if (json_object_get(draft->parameters, "block_size_x"))
        return kernel_tuner_block(draft);
    json_t *threads = uses_axis(draft->unit, "threadIdx", "y z") ? NULL : find_threads(draft);
    return threads ? json_pack("[o]", threads) : gap("the threads of a block, such as [32, 8]");
}

void draft_geometry(SpecDraft *draft) {
    Unit *unit = draft->unit;
    json_t *block = draft_block(draft), *grid = launched_sizes(draft, draft->host.grid);
    const char *size = json_object_iter_key(json_object_iter(draft->shape));
    const char *threads = json_string_value(json_array_get(block, 0));
    json_object_set_new(draft->launch, "grid",
                        grid ? grid
                             : gap("the blocks along %s, such as [\"ceil_div(%s, %s)\"]",
                                   uses_axis(unit, "blockIdx", "z")   ? "x, y and z"
                                   : uses_axis(unit, "blockIdx", "y") ? "x and y"
                                                                      : "x",
                                   size ? size : "4096",
                                   threads && !json_is_string(block) ? threads : "256"));
    json_object_set_new(draft->launch, "block", block);
    json_auto_t *shared = host_formula(draft, draft->host.shared);
    if (shared && !(json_is_integer(shared) && !json_integer_value(shared)))
        json_object_set(draft->launch, "shared", shared);
    else if (!shared && (draft->host.name || has_shared_array(unit, true)))
        json_object_set_new(draft->launch, "shared", gap("the bytes of extern __shared__"));
    if (draft->host.name)
        json_add_note(unit->remarks, "The sizes follow the launch at %s.",
                      token_place(&unit->arena, draft->host.name));
}
