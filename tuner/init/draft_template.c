// The arguments of a kernel's template. The source's own launch gives them, if it has one.
#include "tuner/init/draft_parts.h"
#include "tuner/init/macros.h"
#include "tuner/init/types.h"

enum { TRIAL_VALUE = 32 }; // for the compiler, of an argument that is a gap

// From the pointer that the launch passes for a parameter of type T *.
static bool deduce_type(SpecDraft *draft, const Token *name, CType *type) {
    const Token *from, *to;
    for (size_t i = 0;
         i < MOST_ARGUMENTS && (from = token_item(draft->function->parameters, i, &to)); i++) {
        if (!tokens_hold(from, to, name->text) || !tokens_hold(from, to, "*") ||
            tokens_hold(from, to, "<"))
            continue;
        *type = host_launch_buffer(&draft->host, i).type;
        // A name that only the host function has, such as its own T, is of no use to the spec.
        bool is_local = type->is_known && alias_find(draft->unit, type->spelling) &&
                        !unit_global(draft->unit, type->spelling);
        if (type->is_known && type->pointers == 1 && !is_local) {
            type->pointers = 0;
            type->is_const = false;
            return true;
        }
    }
    return false;
}

static json_t *draft_type(SpecDraft *draft, const TemplateParameter *parameter, size_t index) {
    static const Token usual[] = {{TOKEN_WORD, .text = "float"}, {TOKEN_END, .text = ""}};
    Unit *unit = draft->unit;
    HostLaunch *host = &draft->host;
    const Token *to, *next = parameter->default_value ? parameter->default_value : usual;
    const Token *given =
        host->template_arguments ? token_item(host->template_arguments, index, &to) : NULL;
    CType type;
    bool is_launched = given ? host_type(&host->code, host->frame, given, &type) && type.is_known
                             : deduce_type(draft, parameter->name, &type);
    if ((!is_launched && !type_read(unit, &next, &type)) || strpbrk(type.spelling, "'\\"))
        return gap("the type for %s, in single quotes", parameter->name->text);
    alias_add(unit, parameter->name->text, type);
    if (!is_launched && !parameter->default_value)
        json_add_note(unit->remarks, "%s is taken to be float.", parameter->name->text);
    text_add(&draft->instance, type.spelling);
    return json_printable(arena_printf(&unit->arena, "'%s'", type.spelling));
}

static bool is_in_block(SpecDraft *draft, const Input *input) {
    for (size_t axis = 0; axis < 3; axis++)
        if (depends_on(draft->unit, draft->host.block[axis], input))
            return true;
    return false;
}

// JSON's null stands for what finish_template will write.
static json_t *draft_launched_integer(SpecDraft *draft, const char *name, const Syntax *given) {
    Input *input = given->input,
          *threads = draft->host.block[0] ? draft->host.block[0]->input : NULL;
    int64_t value;
    bool has_value = syntax_constant(draft->unit, given, &value);
    if (given->kind == SYNTAX_INTEGER && threads && !threads->name && threads->value == value &&
        counts_threads(name))
        input = threads;
    if (input ? input->spec_name || input->is_size || device_code_reads(draft, input) ||
                    (input->is_constant && json_object_get(draft->parameters, input->name))
              : given->kind != SYNTAX_INTEGER)
        return json_null();
    if (!sounds_tunable(name) &&
        !(input && (is_in_block(draft, input) || (input->name && sounds_tunable(input->name)))))
        return json_null();
    draft_parameter(draft, name, has_value ? &value : NULL, NULL);
    if (input)
        input->spec_name = name;
    return json_printable(name);
}

static json_t *draft_integer(SpecDraft *draft, const TemplateParameter *parameter, size_t index) {
    Unit *unit = draft->unit;
    const char *name = parameter->name->text;
    const Syntax *given = host_launch_integer(&draft->host, draft->host.template_arguments, index);
    const Syntax *usual = parameter->default_value
                              ? syntax_read_between(unit, parameter->default_value, parameter->to)
                              : NULL;
    int64_t value;
    bool has_value = syntax_constant(unit, given ? given : usual, &value);
    if (!has_value)
        value = given && given->input && given->input->has_value ? given->input->value
                : parameter->is_bool                             ? 0
                                                                 : TRIAL_VALUE;
    text_printf(&draft->instance, "%lld", (long long)value);
    if (given && (has_value || !parameter->is_bool))
        return parameter->is_bool ? json_string(value ? "'true'" : "'false'")
                                  : draft_launched_integer(draft, name, given);
    if (parameter->is_bool) {
        json_object_set_new(draft->parameters, name, json_pack("[bb]", false, true));
        json_object_set_new(draft->default_config, name, json_boolean(value));
    } else {
        draft_parameter(draft, name, has_value ? &value : NULL, macro_find(unit, name));
    }
    return json_printable(name);
}

// An enumerator, say.
static json_t *draft_other(SpecDraft *draft, const TemplateParameter *parameter, size_t index) {
    Arena *arena = &draft->unit->arena;
    const Token *list = draft->host.template_arguments, *to;
    const Token *from = list ? token_item(list, index, &to) : NULL;
    const char *spelling = from ? tokens_spelling(arena, from, to) : "";
    if (!from || !unit_global(draft->unit, to[-1].text) || strpbrk(spelling, "'\\"))
        return gap("the argument for \"%s\", in single quotes",
                   tokens_spelling(arena, parameter->from, parameter->to));
    text_add(&draft->instance, spelling);
    return json_printable(arena_printf(arena, "'%s'", spelling));
}

void draft_template(SpecDraft *draft) {
    const Token *next = draft->function->template;
    size_t count = 0;
    text_add(&draft->instance, draft->function->qualified);
    for (TemplateParameter each; template_parameter_read(draft->unit, &next, &each); count++) {
        // One with no name and a default only restricts the others.
        if (!each.name && each.default_value)
            break;
        text_add(&draft->instance, count ? ", " : "<");
        json_array_append_new(json_member_made(draft->launch, "template", json_array),
                              (each.name && each.is_type      ? draft_type
                               : each.name && each.is_integer ? draft_integer
                                                              : draft_other)(draft, &each, count));
    }
    text_add(&draft->instance, count ? ">" : "");
}

void finish_template(SpecDraft *draft) {
    json_t *arguments = json_object_get(draft->launch, "template");
    const Token *next = draft->function->template;
    TemplateParameter each;
    for (size_t i = 0; template_parameter_read(draft->unit, &next, &each); i++) {
        if (!json_is_null(json_array_get(arguments, i)))
            continue;
        const Syntax *given = host_launch_integer(&draft->host, draft->host.template_arguments, i);
        const Input *input = given ? given->input : NULL;
        json_t *formula = input && !input->has_value
                              ? host_formula_over_shape(draft, given, each.name->text)
                              : host_formula(draft, given);
        // Alone, a parameter would be only the template's, and not replace the source's constant.
        if (input && input->spec_name && device_code_reads(draft, input))
            json_string_set(formula,
                            arena_printf(&draft->unit->arena, "int(%s)", input->spec_name));
        json_array_set_new(arguments, i,
                           formula ? formula : gap("the value of %s", each.name->text));
    }
}
