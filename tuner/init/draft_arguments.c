// What the function takes: its pointers become tensors, and its integers shape keys.
#include "core/spec/spec.h"
#include "tuner/init/draft_parts.h"
#include "tuner/init/layout.h"
#include "tuner/init/pointer_use.h"
#include "tuner/init/types.h"

enum { DEEPEST_STRUCT = 8 };

// The sizes of an array that is declared with constant ones, or NULL.
static json_t *declared_shape(Unit *unit, const CType *type) {
    json_auto_t *shape = json_array();
    for (size_t i = 0; i < type->rank; i++) {
        const Token *size = type->dimensions[i] + 1;
        int64_t value;
        if (!syntax_constant(unit, syntax_read(unit, &size), &value) || value < 1)
            return NULL;
        json_array_append_new(shape, json_integer(value));
    }
    if (type->lanes > 1 || !type->rank)
        json_array_append_new(shape, json_integer((json_int_t)type->lanes));
    return type->pointers ? NULL : json_incref(shape);
}

static json_t *draft_tensor(SpecDraft *draft, const char *name, const CType *type, PointerUse use,
                            HostBuffer buffer) {
    const char *key = free_name(draft, draft->tensors, name);
    bool is_known = type->element != NO_ELEMENT;
    const char *role = type->is_const || (!use.escapes && !use.is_written) ? "input"
                       : use.escapes || use.is_read                        ? "inout"
                                                                           : "output";
    json_t *shape = is_known ? declared_shape(draft->unit, type) : NULL, *fill = NULL;
    if (!shape && is_known && !type->rank && buffer.bytes && draft->allocation_count < MOST_TENSORS)
        draft->allocations[draft->allocation_count++] = (Allocation){key, *type, buffer.bytes};
    else if (!shape && is_known && use.is_elementwise && !type->rank) // see settle_shapes
        shape = type->lanes > 1 ? json_pack("[nI]", (json_int_t)type->lanes) : json_pack("[n]");
    if (buffer.is_zeroed && word_among(role, "inout"))
        fill = json_string("zeros");
    else if (is_known && !type_is_float((ElementType)type->element) &&
             !word_among(role, "output") && type_size((ElementType)type->element) > 1)
        fill = gap("\"uniform\" for plain numbers; for indices, such as {\"formula\": \"i %% 7\"}");
    json_object_set_new(
        draft->tensors, key,
        json_pack("{so so ss so*}", "type",
                  is_known ? json_string(type_names[type->element])
                           : gap("the element type of %s, such as \"f32\"", type->spelling),
                  "shape", shape ? shape : json_null(), "role", role, "fill", fill));
    return json_string(key);
}

// The values differ and are not 1, so that a kernel that omits or swaps one fails its check.
static double draft_real(const SpecDraft *draft) {
    return 0.75 - (double)(draft->argument_count % 32) / 64;
}

static json_t *draft_scalar(SpecDraft *draft, const char *name, const CType *type,
                            const Syntax *passed) {
    const char *element = type_names[type->element];
    if (type->element == TYPE_F32 || type->element == TYPE_F64)
        return json_pack("{sf}", element, draft_real(draft));
    if (type_is_float((ElementType)type->element))
        return json_pack("{so}", type_size((ElementType)type->element) == 1 ? "u8" : "u16",
                         gap("the bits of %s, as an integer", name));
    bool is_flag = type->is_bool || type->is_enum;
    json_t *value =
        is_flag ? host_formula(draft, passed) : host_formula_over_shape(draft, passed, name);
    const char *key = value || is_flag ? NULL : draft_shape_key(draft, name, NULL);
    return json_pack("{so}", element,
                     value ? value
                     : key ? json_string(key)
                           : gap("the value of %s, as an integer", name));
}

static json_t *draft_value(SpecDraft *draft, const char *name, const CType *type, int depth,
                           size_t position);

static bool add_field(SpecDraft *draft, const char *name, CType type, int depth, json_t *fields) {
    CType array = type;
    array.pointers = 0;
    array.lanes = 1;
    json_auto_t *sizes = declared_shape(draft->unit, &array);
    json_int_t count = 1;
    for (size_t i = 0; i < json_array_size(sizes) && count <= MOST_ARGUMENTS; i++)
        count *= (json_int_t)fmin((double)json_integer_value(json_array_get(sizes, i)), INT16_MAX);
    if (!sizes || count > MOST_ARGUMENTS)
        return false;
    type.rank = 0;
    for (json_int_t i = 0; i < count && draft->argument_count <= MOST_ARGUMENTS; i++)
        json_array_append_new(
            fields,
            draft_value(draft,
                        count > 1 ? arena_printf(&draft->unit->arena, "%s_%lld", name, i) : name,
                        &type, depth + 1, 0));
    return true;
}

static bool add_fields(SpecDraft *draft, const Token *next, int depth, json_t *fields) {
    CType base;
    if (!type_read(draft->unit, &next, &base))
        return false;
    do {
        CType type = base;
        const Token *name = declarator_read(&next, &type);
        if (!name || !token_is(next, ", ; = {") ||
            !add_field(draft, name->text, type, depth, fields))
            return false;
        next = initializer_end(next);
    } while (token_is(next++, ","));
    return true;
}

// Gives a template's type parameters the meanings that its arguments have here.
static void bind_record_types(Unit *unit, const CType *type) {
    const Token *next = type->record->parameters, *argument = type->arguments;
    for (TemplateParameter parameter;
         argument && token_is(argument, "< ,") && template_parameter_read(unit, &next, &parameter);
         argument = token_end_of_template_item(argument + 1)) {
        const Token *from = argument + 1;
        CType meaning;
        if (parameter.is_type && parameter.name && type_read(unit, &from, &meaning))
            alias_add(unit, parameter.name->text, meaning);
    }
}

// NULL if the layout cannot be told.
static json_t *draft_fields(SpecDraft *draft, const CType *type, int depth) {
    json_auto_t *fields = json_array();
    bind_record_types(draft->unit, type);
    for (const Token *next = type->record->body + 1; !token_is(next, "}");) {
        const Token *end = token_find(next, "; ("), *from = next;
        if (token_is(next, "public private protected") && token_is(next + 1, ":")) {
            next += 2;
            continue;
        }
        const Token *assignment = token_find(from, "= ;");
        bool is_method =
            token_is(end, "(") && (end < assignment || tokens_hold(from, end, "operator"));
        end = token_find(next, is_method ? "; {" : ";");
        next = token_is(end, "}") ? end : token_next(end);
        if (tokens_hold(from, end, "virtual alignas _Alignas __align__ __attribute__"))
            return NULL;
        if (is_method || from == end || tokens_hold(from, end, "static") ||
            alias_read(draft->unit, &(const Token *){from}))
            continue;
        if (!add_fields(draft, from, depth, fields))
            return NULL;
    }
    return json_array_size(fields) ? json_incref(fields) : NULL;
}

static json_t *draft_struct(SpecDraft *draft, const char *name, const CType *type, int depth) {
    StructLayout layout = struct_layout(draft->unit, type->record);
    bool is_regular = !layout.is_irregular && depth < DEEPEST_STRUCT;
    json_t *fields = is_regular ? draft_fields(draft, type, depth) : NULL;
    json_t *operand =
        json_pack("{so}", "struct", fields ? fields : gap("the fields of %s, in order", name));
    if (draft->unit->options->is_cuda && layout.alignment)
        json_object_set_new(operand, "align", json_integer((json_int_t)layout.alignment));
    if (!draft->unit->options->is_cuda && !depth)
        json_object_set_new(operand, "type",
                            json_printable(arena_printf(&draft->unit->arena, "%s%s", type->spelling,
                                                        type->pointers ? " *" : "")));
    return operand;
}

static json_t *draft_vector(SpecDraft *draft, const char *name, const CType *type) {
    json_t *fields = json_array();
    for (size_t i = 0; i < type->lanes; i++)
        json_array_append_new(
            fields,
            draft_scalar(draft, arena_printf(&draft->unit->arena, "%s_%c", name, "xyzw"[i % 4]),
                         type, NULL));
    return json_pack("{so sI}", "struct", fields, "align", (json_int_t)type->alignment);
}

// `position` is that of the argument, and counts only at depth 0.
static json_t *draft_value(SpecDraft *draft, const char *name, const CType *type, int depth,
                           size_t position) {
    int levels = type->pointers + (type->rank && !type->points_to_array);
    bool is_cuda = draft->unit->options->is_cuda;
    draft->argument_count++;
    // C passes one struct by its address, where CUDA would mean an array of them.
    if (type->record && !type->is_reference &&
        (!levels || (levels == 1 && !is_cuda && !depth &&
                     pointer_use(draft->unit, draft->function, name, depth > 0).escapes)))
        return draft_struct(draft, name, type, depth);
    if (levels == 1 && !type->is_reference)
        return draft_tensor(draft, name, type,
                            pointer_use(draft->unit, draft->function, name, depth > 0),
                            depth ? (HostBuffer){0} : host_launch_buffer(&draft->host, position));
    if (levels || type->is_reference || type->element == NO_ELEMENT ||
        (type->lanes > 1 && !is_cuda))
        return gap("what to pass for %s, of type %s%.*s", name, type->spelling,
                   type->pointers ? 1 + type->pointers : 0, " ****");
    if (type->lanes > 1)
        return draft_vector(draft, name, type);
    return draft_scalar(draft, name, type,
                        depth ? NULL
                              : host_launch_integer(&draft->host, draft->host.arguments, position));
}

static void draft_constants(SpecDraft *draft) {
    const Unit *unit = draft->unit;
    for (size_t i = 0; i < unit->global_count; i++) {
        Global global = unit->globals[i];
        if (!global.is_constant_memory || !global.name->is_live ||
            draft->argument_count++ > MOST_ARGUMENTS)
            continue;
        global.type.is_const = true;
        json_object_set_new(
            json_member_made(draft->launch, "constants", json_object), global.qualified,
            draft_tensor(draft, global.name->text, &global.type, (PointerUse){0}, (HostBuffer){0}));
    }
}

// The one size that the function takes, unless it is a factor, as the side of a matrix is.
static const char *only_length(const SpecDraft *draft) {
    const char *size = json_object_iter_key(json_object_iter(draft->shape));
    // The key must be the kernel's one integer argument, and not just part of it.
    size_t integers = 0, plain = 0, index;
    json_t *argument;
    json_array_foreach (json_object_get(draft->launch, "arguments"), index, argument) {
        const char *type = json_object_iter_key(json_object_iter(argument));
        const json_t *value = json_object_iter_value(json_object_iter(argument));
        integers += type && word_among(type, "i... u...");
        plain += size && json_is_string(value) && string_equal(json_string_value(value), size);
    }
    if (json_object_size(draft->shape) != 1 || integers > 1 || plain < integers)
        return NULL;
    for (const Token *token = draft->function->body; token < draft->function->to; token++)
        if (string_equal(token->text, size) &&
            (token_is(token - 1, "*") || token_is(token + 1, "*")))
            return NULL;
    return size;
}

// A tensor that is only ever indexed by a name is taken to have that length.
static void settle_shapes(SpecDraft *draft) {
    const char *size = only_length(draft);
    for (const Allocation *each = draft->allocations;
         each < draft->allocations + draft->allocation_count; each++) {
        json_t *shape = draft_allocated_shape(draft, each->bytes, &each->type);
        if (shape)
            json_object_set_new(json_object_get(draft->tensors, each->tensor), "shape", shape);
    }
    const char *name;
    json_t *tensor;
    json_object_foreach (draft->tensors, name, tensor) {
        json_t *shape = json_object_get(tensor, "shape");
        bool awaits_size = json_is_null(json_array_get(shape, 0));
        if (awaits_size && size)
            json_array_set_new(shape, 0, json_string(size));
        else if (awaits_size || json_is_null(shape))
            json_object_set_new(tensor, "shape",
                                gap("its sizes in elements, such as [\"rows\", \"columns\"]"));
    }
}

// The compiler has read the system's headers, so it is right where the two differ.
static void correct_type(const ParameterFacts *facts, CType *type) {
    static const char *const prefixes[] = {
        [KIND_REAL] = "f", [KIND_SIGNED] = "i", [KIND_UNSIGNED] = "u"};
    if (facts->kind != KIND_OTHER) {
        AUTO_FREE char *name = string_printf("%s%zu", prefixes[facts->kind], 8 * facts->bytes);
        if (type->rank == 1 && !type->pointers && type->element == names_find(type_names, name))
            type->is_const = facts->is_const; // it keeps its declared size
        else
            *type = (CType){type->spelling,
                            names_find(type_names, name),
                            1,
                            facts->bytes,
                            .pointers = facts->is_pointer,
                            .is_known = true,
                            .is_const = facts->is_const};
    } else if (!type->rank && type->pointers < 2) {
        type->pointers = facts->is_pointer;
        type->is_const = facts->is_const;
        if (type->element != NO_ELEMENT &&
            type_size((ElementType)type->element) * type->lanes != facts->bytes)
            type->element = NO_ELEMENT;
    }
}

void draft_arguments(SpecDraft *draft) {
    json_t *arguments = json_member_made(draft->launch, "arguments", json_array);
    const Token *list = draft->function->parameters, *end = list + list->span;
    for (const Token *next = list + 1; next < end && draft->argument_count <= MOST_ARGUMENTS;
         next = initializer_end(next) + 1) {
        CType type;
        if (token_is(next, "void") && next + 1 == end)
            break;
        if (!type_read(draft->unit, &next, &type)) {
            json_array_append_new(arguments, gap("what to pass here"));
            draft->argument_count++;
            continue;
        }
        const Token *name = declarator_read(&next, &type);
        size_t position = json_array_size(arguments);
        if (position < draft->fact_count)
            correct_type(&draft->facts[position], &type);
        json_array_append_new(
            arguments, draft_value(draft, name ? name->text : "argument", &type, 0, position));
    }
    draft_constants(draft);
    settle_shapes(draft);
    if (draft->argument_count > MOST_ARGUMENTS)
        json_array_append_new(arguments,
                              gap("the rest, to at most %d values in all", MOST_ARGUMENTS));
}
