#include "tuner/init/types.h"

#include "core/device/element.h"

static const char qualifiers[] =
    "const constexpr volatile static extern inline register mutable typename restrict __restrict "
    "__restrict__ __inline __inline__ __forceinline__ __noinline__ __global__ __device__ __host__ "
    "__shared__ __constant__ __managed__ __grid_constant__ __extension__ thread_local _Atomic";
static const char attributes[] = "__attribute__ __declspec alignas _Alignas __align__ "
                                 "__launch_bounds__ __cluster_dims__ __maxnreg__";
static const char basic_words[] =
    "void auto bool _Bool char short int long float double signed unsigned";

static const struct {
    const char *names;
    ElementType element;
    size_t lanes;
} named_types[] = {
    {"double", TYPE_F64, 1},
    {"float", TYPE_F32, 1},
    {"half __half _Float16 __fp16 half_t", TYPE_F16, 1},
    {"half2 __half2", TYPE_F16, 2},
    {"__nv_bfloat16 nv_bfloat16 __bf16 bfloat16_t", TYPE_BF16, 1},
    {"__nv_bfloat162 nv_bfloat162", TYPE_BF16, 2},
    {"__nv_fp8_e4m3 float_e4m3_t", TYPE_F8E4M3, 1},
    {"__nv_fp8x2_e4m3", TYPE_F8E4M3, 2},
    {"__nv_fp8x4_e4m3", TYPE_F8E4M3, 4},
    {"__nv_fp8_e5m2 float_e5m2_t", TYPE_F8E5M2, 1},
    {"__nv_fp8x2_e5m2", TYPE_F8E5M2, 2},
    {"__nv_fp8x4_e5m2", TYPE_F8E5M2, 4},
    {"cuComplex cuFloatComplex", TYPE_F32, 2},
    {"cuDoubleComplex", TYPE_F64, 2},
    {"int8_t char", TYPE_I8, 1},
    {"int16_t short", TYPE_I16, 1},
    {"int32_t int", TYPE_I32, 1},
    {"int64_t long longlong ptrdiff_t ssize_t intptr_t", TYPE_I64, 1},
    {"uint8_t uchar __nv_fp8_storage_t", TYPE_U8, 1},
    {"uint16_t ushort", TYPE_U16, 1},
    {"uint32_t uint", TYPE_U32, 1},
    {"uint64_t ulong ulonglong size_t uintptr_t", TYPE_U64, 1},
    {"dim3", TYPE_U32, 3},
};

static bool find_named(const char *name, size_t lanes, CType *type) {
    for (size_t i = 0; i < COUNT_OF(named_types); i++) {
        if (word_among(name, named_types[i].names)) {
            *type = (CType){.element = (int)named_types[i].element,
                            .lanes = lanes * named_types[i].lanes,
                            .is_known = true};
            size_t bytes = type_size(named_types[i].element) * (type->lanes == 3 ? 1 : type->lanes);
            type->alignment = bytes < 16 ? bytes : 16;
            return true;
        }
    }
    return false;
}

static bool find_type(const Unit *unit, const char *name, CType *type) {
    const CType *alias = alias_find(unit, name);
    if (alias)
        *type = *alias;
    if (alias || find_named(name, 1, type))
        return true;
    char stem[16] = {0}; // of a vector, as in float4
    size_t length = strcspn(name, "1234");
    if (!unit->options->is_cuda || length >= sizeof stem || !name[length] ||
        (name[length + 1] && !word_among(name + length + 1, "_16a _32a")))
        return false;
    return find_named(memcpy(stem, name, length), (size_t)(name[length] - '0'), type);
}

void alias_add(Unit *unit, const char *name, CType type) {
    *PUSH(&unit->arena, unit->aliases, unit->alias_count) = (Alias){name, type};
}

const CType *alias_find(const Unit *unit, const char *name) {
    for (size_t i = unit->alias_count; i--;)
        if (*unit->aliases[i].name == *name && string_equal(unit->aliases[i].name, name))
            return &unit->aliases[i].type;
    return NULL;
}

static bool is_type_keyword(const Token *token) {
    return token_is(token, qualifiers) || token_is(token, attributes) ||
           token_is(token, basic_words) || token_is(token, "struct class union enum decltype");
}

static const Token *skip_qualifiers(const Token *token) {
    for (;;) {
        if (token_is(token, attributes) && token_is(token + 1, "("))
            token = token_next(token + 1);
        else if (token_is(token, qualifiers) ||
                 (token_is(token, "[") && token_is(token + 1, "[")) ||
                 string_equal(token->text, "\"C\""))
            token = token_next(token);
        else
            return token;
    }
}

static void read_basic(const Token **next, CType *type) {
    const Token *from = *next;
    while (token_is(*next, basic_words))
        *next = skip_qualifiers(*next + 1);
    const char *name = "int";
    for (const char *const *word = NAMES("long", "short", "char", "float", "double"); *word; word++)
        name = tokens_hold(from, *next, *word) ? *word : name;
    bool is_bool = tokens_hold(from, *next, "bool _Bool");
    char spelling[16] = "u";
    string_copy_into(spelling + tokens_hold(from, *next, "unsigned"), sizeof spelling - 1, name);
    if (!tokens_hold(from, *next, "void auto") &&
        !(*name == 'd' && tokens_hold(from, *next, "long")))
        find_named(is_bool ? "uchar" : spelling, 1, type);
    type->is_known = true;
    type->is_bool = is_bool;
}

// The last part of a name such as std::array<int, 2>::value_type.
static const Token *read_qualified(const Token **next, const Token **arguments) {
    const Token *name = NULL;
    for (const Token *part = *next + token_is(*next, "::"); part->kind == TOKEN_WORD;
         part = *next + 1) {
        const Token *after = token_after_angles(part + 1);
        name = part;
        *arguments = after ? part + 1 : NULL;
        *next = after ? after : part + 1;
        if (!token_is(*next, "::"))
            break;
    }
    return name;
}

static void read_enumerators(Unit *unit, const Token *body) {
    for (const Token *name = body + 1; name->kind == TOKEN_WORD;) {
        const Token *end = token_find(name, ",");
        *PUSH(&unit->arena, unit->globals, unit->global_count) = (Global){
            name, name, end, name->text, .value = token_is(name + 1, "=") ? name + 2 : NULL};
        name = end + token_is(end, ",");
    }
}

static void read_tagged(Unit *unit, const Token **next, CType *type) {
    const Token *keyword = *next, *arguments = NULL;
    bool is_enum = token_is(keyword, "enum");
    *next = skip_qualifiers(keyword + 1 + (is_enum && token_is(keyword + 1, "class struct")));
    const Token *tag = read_qualified(next, &arguments), *base = *next + 1;
    const Token *body = token_is(*next, ": final") ? token_find(*next, "{ ;") : *next;
    if (is_enum && !(token_is(*next, ":") && type_read(unit, &base, type)))
        find_named("int", 1, type);
    type->is_enum = is_enum;
    if (!token_is(body, "{")) {
        if (tag)
            find_type(unit, tag->text, type);
        type->arguments = arguments;
        return;
    }
    *next = skip_qualifiers(token_next(body));
    if (is_enum) {
        read_enumerators(unit, body);
    } else {
        CStruct *record = arena_allocate(&unit->arena, 1, sizeof *record);
        *record = (CStruct){tag ? arena_printf(&unit->arena, "struct %s", tag->text) : NULL, body,
                            .from = keyword, .to = *next,
                            .is_irregular = arguments || unit->packs_structs};
        type->record = record;
    }
    type->is_known = true;
    if (tag)
        alias_add(unit, tag->text, *type);
}

bool type_read(Unit *unit, const Token **next, CType *type) {
    const Token *from = *next, *start = skip_qualifiers(from), *end = start, *arguments = NULL;
    *type = (CType){.element = NO_ELEMENT};
    if (!unit_enter(unit))
        return false;
    if (token_is(start, basic_words)) {
        read_basic(&end, type);
    } else if (token_is(start, "struct class union enum")) {
        read_tagged(unit, &end, type);
    } else if (token_is(start, "decltype typeof __typeof__")) {
        end = token_next(start + 1);
    } else {
        const Token *name = read_qualified(&end, &arguments);
        if (name && !tokens_hold(start, name, "<"))
            find_type(unit, name->text, type);
        type->arguments = arguments ? arguments : type->arguments;
    }
    unit_leave(unit);
    if (end == start)
        return false;
    const Token *named_end = token_find(start, "{ ; const , = ( volatile");
    type->spelling = tokens_spelling(&unit->arena, start, named_end < end ? named_end : end);
    *next = skip_qualifiers(end);
    bool has_body = tokens_hold(start, end, "{");
    if (!type->pointers) // or the const would be the pointer's own
        type->is_const |= tokens_hold(from, has_body ? start : *next, "const constexpr");
    if (token_is(*next, "_Complex complex") && !unit->options->is_cuda) {
        type->lanes *= 2;
        ++*next;
    }
    return true;
}

static void read_pointers(const Token **next, CType *type) {
    for (*next = skip_qualifiers(*next); token_is(*next, "* & &&");
         *next = skip_qualifiers(*next + 1)) {
        type->pointers += token_is(*next, "*");
        type->is_reference |= !token_is(*next, "*");
    }
}

const Token *declarator_read(const Token **next, CType *type) {
    read_pointers(next, type);
    const Token *name = NULL;
    if (token_is(*next, "(") && token_is(*next + 1, "*")) {
        const Token *inner = *next + 1;
        read_pointers(&inner, type);
        name = inner->kind == TOKEN_WORD ? inner : NULL;
        *next = token_next(*next);
        type->points_to_array = true;
        if (token_is(*next, "(")) { // to a function
            *type = (CType){"a function", NO_ELEMENT, .pointers = 2};
            *next = token_next(*next);
        }
    } else if ((*next)->kind == TOKEN_WORD) {
        name = (*next)++;
    }
    CType inner = *type; // a typedef's dimensions come last
    type->rank = 0;
    for (; token_is(*next, "[") && type->rank < MOST_RANK; *next = token_next(*next))
        type->dimensions[type->rank++] = *next;
    for (size_t i = 0; i < inner.rank && type->rank < MOST_RANK; i++)
        type->dimensions[type->rank++] = inner.dimensions[i];
    type->points_to_array |= inner.rank && inner.pointers && type->rank == inner.rank;
    *next = skip_qualifiers(*next);
    return name;
}

bool starts_declaration(const Unit *unit, const Token *token) {
    if (is_type_keyword(token))
        return !token_is(token, basic_words) || !token_is(token + 1, "(") ||
               token_is(token + 2, "*");
    const Token *next = token, *arguments;
    if (token_is(token, "return else do case goto new delete throw sizeof namespace using typedef"))
        return false;
    const Token *name = read_qualified(&next, &arguments);
    CType type = {0};
    if (!name || next->kind == TOKEN_WORD)
        return name;
    bool is_known = find_type(unit, name->text, &type);
    read_pointers(&next, &type);
    return next->kind == TOKEN_WORD && (type.pointers || type.is_reference) &&
           (is_known || token_is(next + 1, "= ;"));
}

bool alias_read(Unit *unit, const Token **next) {
    const Token *token = *next + 1;
    CType base, type;
    if (token_is(*next, "typedef") && type_read(unit, &token, &base)) {
        do {
            type = base;
            const Token *name = declarator_read(&token, &type);
            if (name && type.record && !type.record->spelling && !type.pointers)
                ((CStruct *)type.record)->spelling = name->text;
            if (tokens_hold(*next, token, "vector_size __vector_size__") && !type.record)
                type.element = NO_ELEMENT;
            if (name)
                alias_add(unit, name->text, type);
        } while (token_is(token, ",") && token++);
    } else if (token_is(*next, "using") && token->kind == TOKEN_WORD && token_is(token + 1, "=")) {
        const char *name = token->text;
        token += 2;
        if (type_read(unit, &token, &type)) {
            declarator_read(&token, &type);
            alias_add(unit, name, type);
        }
    } else if (!token_is(*next, "using typedef")) {
        return false;
    }
    token = token_find(token, ";");
    *next = token + token_is(token, ";");
    return true;
}

bool template_parameter_read(Unit *unit, const Token **next, TemplateParameter *parameter) {
    if (!*next || !token_is(*next, "< ,") || token_is(*next + 1, ">"))
        return false;
    const Token *from = *next + 1, *to = token_end_of_template_item(from);
    const Token *equals = token_find(from, "= >"), *token = from;
    bool has_default = equals < to && token_is(equals, "=");
    const Token *name = (has_default ? equals : to) - 1;
    *parameter = (TemplateParameter){name > from && name->kind == TOKEN_WORD ? name : NULL, from,
                                     to, has_default ? equals + 1 : NULL,
                                     .is_type = token_is(from, "typename class")};
    CType type;
    if (!parameter->is_type && type_read(unit, &token, &type) && token == name) {
        parameter->is_integer = type.element >= TYPE_I8 && !type.is_enum;
        parameter->is_bool = type.is_bool;
    }
    *next = to;
    return true;
}
