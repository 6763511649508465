#include "tuner/init/host_values.h"

#include "tuner/init/formula.h"
#include "tuner/init/macros.h"
#include "tuner/init/types.h"

enum { DEEPEST_CALL = 8 };

static const Global *function_around(const Unit *unit, const Token *token) {
    for (const Global *each = unit->globals; each < unit->globals + unit->global_count; each++)
        if (each->body && each->body < token && token < each->to)
            return each;
    return NULL;
}

static const Frame *frame_around(HostCode *host, const Token *token, int depth) {
    Unit *unit = host->unit;
    const Global *function = function_around(unit, token);
    if (!function)
        return NULL;
    Frame *frame = arena_allocate(&unit->arena, 1, sizeof *frame);
    frame->function = function;
    for (token = unit->tokens; depth < DEEPEST_CALL && token->kind != TOKEN_END; token++) {
        if (!token->is_dead || !string_equal(token->text, function->name->text) ||
            (function->body < token && token < function->to) || token_is(token - 1, ". ->"))
            continue;
        const Token *after = token_after_angles(token + 1), *list = after ? after : token + 1;
        if (token_is(list, "(")) {
            *frame = (Frame){function, frame_around(host, token, depth + 1), list,
                             .template_arguments = after ? token + 1 : NULL};
            break;
        }
    }
    return frame;
}

const Frame *host_frame(HostCode *host, const Token *token) {
    return frame_around(host, token, 0);
}

static const Syntax *input_of(HostCode *host, Input wanted) {
    Input **input = &host->inputs;
    while (*input && ((*input)->origin != wanted.origin ||
                      (!wanted.origin && !string_equal((*input)->name, wanted.name))))
        input = &(*input)->next;
    if (!*input)
        *input =
            memcpy(arena_allocate(&host->unit->arena, 1, sizeof wanted), &wanted, sizeof wanted);
    return syntax_make(host->unit, 0, (Syntax){SYNTAX_INPUT, .input = *input});
}

static bool has_inputs(Unit *unit, const Syntax *syntax) {
    if (!syntax || !unit_enter(unit))
        return syntax;
    bool found = syntax->input;
    for (size_t i = 0; i < COUNT_OF(syntax->parts); i++)
        found = found || has_inputs(unit, syntax->parts[i]);
    unit_leave(unit);
    return found;
}

// A value that is computed from inputs stands as it is. Any other is an input itself.
static const Syntax *held_in(HostCode *host, Input input, const Syntax *value) {
    bool is_computed = has_inputs(host->unit, value);
    if (is_computed && !input.may_change)
        return value;
    input.has_value = !is_computed && syntax_constant(host->unit, value, &input.value) &&
                      (input.value > 0 || !input.may_change);
    return input_of(host, input);
}

static const Syntax *resolve(HostCode *host, const Frame *frame, const Syntax *syntax);

static const Syntax *resolve_global(HostCode *host, const Token *name) {
    const Macro *macro = macro_find(host->unit, name->text);
    Input input = {name->text, .is_constant = true};
    if (name->is_fixed || (macro && macro->is_default))
        return held_in(host, input, syntax_integer(host->unit, name->value));
    const Global *global = unit_global(host->unit, name->text);
    const Token *value = global ? global->value : NULL;
    input.is_constant = !global || value;
    return held_in(host, input,
                   value ? resolve(host, NULL, syntax_read(host->unit, &value)) : NULL);
}

// `axis` is NO_AXIS unless the variable is a dim3.
static const Syntax *resolve_variable(HostCode *host, const Frame *frame, const Token *name,
                                      int axis) {
    Variable variable;
    if (name->is_fixed || !frame || !variable_find(host->unit, frame, name, axis, &variable))
        return axis == NO_AXIS ? resolve_global(host, name) : NULL;
    const Syntax *value = NULL;
    if (axis != NO_AXIS && !variable.is_member)
        return variable.may_change ? NULL
               : variable.from
                   ? host_axis(host, variable.frame, variable.from, variable.to, (size_t)axis)
               : variable.is_parameter ? NULL
                                       : syntax_integer(host->unit, 1);
    if (variable.from)
        value = host_integer(host, variable.frame, variable.from, variable.to);
    if (frame->is_inlined)
        return value;
    Input input = {axis == NO_AXIS ? name->text : NULL, variable.origin,
                   .is_constant = variable.type.is_const && !variable.is_parameter,
                   .may_change = variable.may_change};
    return held_in(host, input, value);
}

// A function that only returns an expression stands for that expression.
static const Syntax *resolve_call(HostCode *host, const Frame *frame, const Syntax *call) {
    const Global *function = unit_global(host->unit, call->text);
    const Token *start = function && function->body ? function->body + 1 : NULL;
    if (!start || !token_is(start, "return") || !token_is(call->token + 1, "("))
        return NULL;
    Frame inner = {function, frame, call->token + 1, .is_inlined = true};
    return host_integer(host, &inner, start + 1, token_find(start, ";"));
}

static const Syntax *resolve_tree(HostCode *host, const Frame *frame, const Syntax *syntax) {
    if (syntax->kind == SYNTAX_NAME || syntax->kind == SYNTAX_MEMBER)
        return resolve_variable(host, frame, syntax->token,
                                syntax->kind == SYNTAX_NAME ? NO_AXIS : (int)syntax->integer);
    if (syntax->kind == SYNTAX_CALL && !word_among(syntax->text, "min max") &&
        unit_global(host->unit, syntax->text))
        return resolve_call(host, frame, syntax);
    Syntax copy = *syntax;
    size_t count = 0;
    for (; count < COUNT_OF(copy.parts) && syntax->parts[count]; count++)
        copy.parts[count] = resolve(host, frame, syntax->parts[count]);
    if (syntax->kind == SYNTAX_CAST)
        return copy.parts[0];
    const Syntax *made = with_ceil_div(host->unit, syntax_make(host->unit, count, copy));
    return made && made->kind == SYNTAX_CALL && !word_among(made->text, "min max ceil_div") ? NULL
                                                                                            : made;
}

static const Syntax *resolve(HostCode *host, const Frame *frame, const Syntax *syntax) {
    if (!syntax || !unit_enter(host->unit))
        return NULL;
    const Syntax *resolved = resolve_tree(host, frame, syntax);
    unit_leave(host->unit);
    return resolved;
}

// So that sizeof(T) has a meaning.
static void bind_types(HostCode *host, const Frame *frame) {
    const Token *next = frame ? frame->function->template : NULL;
    CType type;
    for (TemplateParameter each; template_parameter_read(host->unit, &next, &each);)
        if (each.is_type && each.name && host_type(host, frame, each.name, &type))
            alias_add(host->unit, each.name->text, type);
}

const Syntax *host_integer(HostCode *host, const Frame *frame, const Token *from, const Token *to) {
    if (!from)
        return NULL;
    bind_types(host, frame);
    return resolve(host, frame, syntax_read_between(host->unit, from, to));
}

static const Syntax *read_axis(HostCode *host, const Frame *frame, const Token *from,
                               const Token *to, size_t axis) {
    const Token *list = from + token_is(from, "dim3");
    Variable variable;
    if (token_is(list, "( {") && token_next(list) == to) {
        const Token *end, *second = token_item(list, 1, &end);
        const Token *item = token_item(list, second ? axis : 0, &end);
        return !item ? syntax_integer(host->unit, 1)
                     : host_axis(host, frame, item, end, second ? 0 : axis);
    }
    if (from + 1 == to && frame && variable_find(host->unit, frame, from, NO_AXIS, &variable) &&
        (variable.type.lanes == 3 || (variable.from && token_is(variable.from, "dim3"))))
        return resolve_variable(host, frame, from, (int)axis);
    const Syntax *value = host_integer(host, frame, from, to);
    // A global whose value is unknown may be a dim3.
    const Global *global = from + 1 == to ? unit_global(host->unit, from->text) : NULL;
    if (!value || (global && global->type.lanes == 3))
        return NULL;
    return axis ? syntax_integer(host->unit, 1) : held_in(host, (Input){.origin = from}, value);
}

const Syntax *host_axis(HostCode *host, const Frame *frame, const Token *from, const Token *to,
                        size_t axis) {
    if (!from || !unit_enter(host->unit))
        return NULL;
    const Syntax *value = read_axis(host, frame, from, to, axis);
    unit_leave(host->unit);
    return value;
}

bool host_type(HostCode *host, const Frame *frame, const Token *from, CType *type) {
    Variable variable;
    while (frame && from && variable_find(host->unit, frame, from, NO_AXIS, &variable)) {
        from = variable.from;
        frame = variable.is_parameter ? variable.frame : NULL;
    }
    return from && type_read(host->unit, &from, type) && !token_is(from, "* &");
}

// The name within casts such as (float *)x and reinterpret_cast<float *>(x), or NULL.
static const Token *name_within_casts(const Token *from, const Token *to, bool takes_address) {
    for (const Token *after; from + 1 < to;) {
        if (token_is(from, "("))
            from = token_next(from) == to ? (to--, from + 1) : token_next(from);
        else if (token_is(from, "reinterpret_cast static_cast const_cast") &&
                 (after = token_after_angles(from + 1)))
            from = after;
        else if (takes_address && token_is(from, "&"))
            from++, takes_address = false;
        else
            return NULL;
    }
    return from + 1 == to && from->kind == TOKEN_WORD && !takes_address ? from : NULL;
}

static void read_allocation(HostCode *host, const Frame *frame, const Token *name,
                            HostBuffer *buffer) {
    for (const Token *call = frame->function->body; call < name; call++) {
        bool allocates = token_is(call, "cudaMalloc cudaMallocManaged cudaMallocAsync");
        if ((!allocates && !token_is(call, "cudaMemset cudaMemsetAsync")) ||
            !token_is(call + 1, "("))
            continue;
        const Token *end, *first = token_item(call + 1, 0, &end);
        const Token *named = first ? name_within_casts(first, end, allocates) : NULL;
        const Token *second = token_item(call + 1, 1, &end);
        if (!named || !second || !string_equal(named->text, name->text))
            continue;
        if (allocates)
            buffer->bytes = host_integer(host, frame, second, end);
        else
            buffer->is_zeroed = token_is(second, "0") && second + 1 == end;
    }
}

HostBuffer host_buffer(HostCode *host, const Frame *frame, const Token *from, const Token *to) {
    HostBuffer buffer = {.type.element = NO_ELEMENT};
    const Token *name;
    for (int depth = 0; depth < DEEPEST_CALL && !buffer.bytes && frame && from &&
                        (name = name_within_casts(from, to, false));
         depth++) {
        Variable variable = {.type.element = NO_ELEMENT};
        variable_find(host->unit, frame, name, NO_AXIS, &variable);
        if (!buffer.type.is_known && from == name)
            buffer.type = variable.type;
        read_allocation(host, frame, name, &buffer);
        frame = variable.frame;
        from = variable.from;
        to = variable.to;
    }
    return buffer;
}
