// What the compilers decide for a draft: which of them the source needs, which names are open
// macros, and what types the kernel takes.
#include <regex.h>
#include <stdlib.h>

#include "core/base/embed.h"
#include "core/device/cubin.h"
#include "tuner/init/draft_parts.h"
#include "tuner/init/macros.h"
#include "tuner/init/trial_compile.h"
#include "tuner/init/types.h"
#include "workers/common/compiler_log.h"

EMBED_TEXT(facts_source, "tuner/init/facts.cuh");

// Undeclared too, so it shows that the compiler read the source to its end.
#define LAST_NAME "tiletune_last_name"

enum { MOST_ROUNDS = 4, MOST_BRANCHES = 3 };

// One compiler's attempt. It goes on giving values to the names that it lacks.
typedef struct {
    Toolchain toolchain;
    json_t *open;     // the names that had no meaning, with the values that they were given
    json_t *provided; // macros that #if tests, and that the compiler or a header defines
    TrialOutcome outcome;
    bool read_all;
} Attempt;

static void trial_outcome_free(TrialOutcome *outcome) {
    text_free(&outcome->log);
    text_free(&outcome->binary);
}

// As NVIDIA's front end, GCC and Clang put it. None of them reports it in any other form.
static void find_undeclared(const TrialOutcome *outcome, json_t *names) {
    regex_t pattern;
    if (regcomp(&pattern,
                "error: (identifier \"([A-Za-z0-9_]+)\" is undefined|'([A-Za-z0-9_]+)' undeclared|"
                "(use of undeclared identifier|unknown type name) '([A-Za-z0-9_]+)')",
                REG_EXTENDED) != 0)
        return;
    regmatch_t match[6];
    for (const char *next = text_string(&outcome->log);
         regexec(&pattern, next, COUNT_OF(match), match, 0) == 0; next += match[0].rm_eo) {
        regmatch_t name = match[match[2].rm_so >= 0 ? 2 : match[3].rm_so >= 0 ? 3 : 5];
        json_object_setn_new(names, next + name.rm_so, (size_t)(name.rm_eo - name.rm_so),
                             json_true());
    }
    regfree(&pattern);
}

static void attempt_free(Attempt *attempt) {
    json_decref(attempt->open);
    json_decref(attempt->provided);
    trial_outcome_free(&attempt->outcome);
}

static const char *facts_name(SpecDraft *draft) {
    return arena_printf(&draft->unit->arena, "tiletune_facts<decltype(tiletune_describe(&%s))>",
                        text_string(&draft->instance));
}

// The parameters that are macros with no value in the source.
static json_t *tested_macros(const SpecDraft *draft) {
    json_t *names = json_array();
    const char *name;
    json_t *values;
    json_object_foreach (draft->parameters, name, values) {
        const Macro *macro = macro_find(draft->unit, name);
        if (macro && !macro->body && macro->is_tested)
            json_array_append_new(names, json_string(name));
    }
    return names;
}

// Whether it is the type of some function's parameter, or else the name of one.
static bool is_in_signature(const Unit *unit, const char *name, bool as_type) {
    for (const Global *each = unit->globals; each < unit->globals + unit->global_count; each++)
        for (const Token *token = each->parameters; token && token < each->body;
             token = token == each->parameters ? token + 1 : token_next(token))
            if (string_equal(token->text, name) &&
                (as_type ? token_is(token - 1, "( ,")
                         : token_is(token + 1, ", ) [ =") && !token_is(token - 1, "( , = <")))
                return true;
    return false;
}

static bool names_type(const Unit *unit, const char *name) {
    for (const Token *token = unit->tokens; token->kind != TOKEN_END; token++)
        if (string_equal(token->text, name) &&
            (token[1].kind == TOKEN_WORD ||
             (token_is(token + 1, "*") && token_is(token + 2, "__restrict__ const )")) ||
             (token > unit->tokens && token_is(token - 1, "const typedef __shared__"))))
            return true;
    return is_in_signature(unit, name, true);
}

static json_t *trial_value(const SpecDraft *draft, const char *name, size_t choice) {
    if (names_type(draft->unit, name))
        return json_string("float");
    const json_t *values = json_object_get(draft->parameters, name);
    const json_t *value = json_object_get(draft->default_config, name);
    ptrdiff_t first = json_array_find(values, value);
    if (first >= 0)
        value = json_array_get(values, ((size_t)first + choice) % json_array_size(values));
    return json_sprintf("%lld", json_is_integer(value) ? json_integer_value(value) : 32);
}

// A function, a namespace or a standard type that is missing is no value to tune. After an
// unknown type, a compiler may call the parameters that follow it undeclared too.
static bool could_be_macro(Unit *unit, const char *name) {
    const Token alone[] = {{TOKEN_WORD, .text = name}, {TOKEN_END, .text = ""}}, *next = alone;
    CType type;
    if ((type_read(unit, &next, &type) && type.is_known) || is_in_signature(unit, name, false))
        return false;
    for (const Token *token = unit->tokens; token->kind != TOKEN_END; token++)
        if (string_equal(token->text, name) && token_is(token + 1, "( ::"))
            return false;
    const Macro *macro = macro_find(unit, name);
    return (!is_provided(name) && unit_mentions(unit, name) && !(macro && macro->body)) ||
           word_among(name, "grid_size_...");
}

// Returns whether it found more open names.
static bool compile_once(SpecDraft *draft, Attempt *attempt, const json_t *doubtful) {
    bool is_cuda = draft->unit->options->is_cuda;
    AUTO_TEXT Text ending = {0};
    text_add(&ending, is_cuda ? facts_source : "");
    for (size_t i = 0; i < json_array_size(doubtful); i++)
        text_printf(&ending, "#ifndef %s\nenum { tiletune_%zu = %s };\n#endif\n",
                    json_string_value(json_array_get(doubtful, i)), i,
                    json_string_value(json_array_get(doubtful, i)));
    text_add(&ending, json_array_size(doubtful) ? "enum { tiletune_last = " LAST_NAME " };\n" : "");
    json_auto_t *names = is_cuda ? json_pack("[oo]", json_printable(text_string(&draft->instance)),
                                             json_printable(facts_name(draft)))
                                 : NULL;
    trial_outcome_free(&attempt->outcome);
    const SourceOptions *options = draft->unit->options;
    TrialCompile trial = {attempt->toolchain, attempt->open, text_string(&ending), names};
    attempt->outcome = options->compile ? options->compile(options, trial) : (TrialOutcome){0};
    json_auto_t *undeclared = json_object();
    find_undeclared(&attempt->outcome, undeclared);
    attempt->read_all |= attempt->outcome.succeeded || json_object_size(undeclared);
    size_t known = json_object_size(attempt->open), index;
    const char *name;
    json_t *item;
    json_array_foreach (doubtful, index, item) {
        name = json_string_value(item);
        bool is_defined =
            json_object_get(undeclared, LAST_NAME) && !json_object_get(undeclared, name);
        json_object_set_new(is_defined ? attempt->provided : attempt->open, name,
                            trial_value(draft, name, 0));
    }
    json_object_foreach (undeclared, name, item)
        if (could_be_macro(draft->unit, name) && !json_object_get(attempt->open, name))
            json_object_set_new(attempt->open, name, trial_value(draft, name, 0));
    return attempt->outcome.has_compiler &&
           (json_array_size(doubtful) || json_object_size(attempt->open) > known);
}

static Attempt try_compiler(SpecDraft *draft, Toolchain toolchain) {
    Attempt attempt = {toolchain, json_object(), .provided = json_object()};
    json_auto_t *doubtful = tested_macros(draft);
    bool goes_on = compile_once(draft, &attempt, doubtful);
    json_auto_t *first = json_copy(attempt.open);
    for (int round = 1; goes_on && round < MOST_ROUNDS; round++)
        goes_on = compile_once(draft, &attempt, NULL);
    if (!attempt.outcome.succeeded) { // the later names may only follow from a bad trial value
        json_object_clear(attempt.open);
        json_object_update(attempt.open, first);
    }
    return attempt;
}

// A name may be open only in a branch that the default does not take.
static void try_other_branches(SpecDraft *draft, Attempt *attempt) {
    json_auto_t *tested = json_object();
    size_t choices = 0;
    const char *name;
    json_t *values;
    json_object_foreach (draft->parameters, name, values) {
        const Macro *macro = macro_find(draft->unit, name);
        if (macro && macro->is_tested && !macro->is_fixed &&
            !json_object_get(attempt->provided, name)) {
            json_object_set(tested, name, values);
            choices = json_array_size(values) > choices ? json_array_size(values) : choices;
        }
    }
    for (size_t choice = 1; choice < choices && choice <= MOST_BRANCHES; choice++) {
        __attribute__((cleanup(attempt_free)))
        Attempt other = {attempt->toolchain, .open = json_copy(attempt->open)};
        json_object_foreach (tested, name, values)
            json_object_set_new(other.open, name, trial_value(draft, name, choice));
        compile_once(draft, &other, NULL);
        json_object_foreach (other.open, name, values)
            if (!json_object_get(tested, name))
                json_object_set(attempt->open, name, values);
    }
}

// Each number in the symbol of tiletune_facts describes one parameter, as facts.cuh encodes it.
static void read_facts(SpecDraft *draft, const Text *cubin) {
    Error absent;
    AUTO_FREE char *symbol = cubin_find_kernel(cubin, facts_name(draft), &absent);
    for (char *next = symbol;
         next && draft->fact_count < MOST_ARGUMENTS && (next = strstr(next, "Lm"));) {
        size_t code = strtoull(next + 2, &next, 10);
        draft->facts[draft->fact_count++] =
            (ParameterFacts){code % 4, code & 4, code & 8, code / 16};
    }
}

static bool has_host_code(const Unit *unit) {
    bool found = unit->includes_system;
    for (size_t i = 0; i < unit->global_count; i++)
        found |= unit->globals[i].is_host && !unit->globals[i].name->in_library;
    return found && !macro_find(unit, "__CUDACC_RTC__");
}

static bool prefers_nvcc(const Unit *unit, const Attempt *nvrtc, const Attempt *nvcc) {
    if (nvrtc->outcome.succeeded) // perhaps by taking a name such as INFINITY for open
        return nvcc->read_all && json_object_size(nvcc->open) < json_object_size(nvrtc->open);
    return nvcc->outcome.succeeded || has_host_code(unit);
}

static void explain_failure(SpecDraft *draft, const Attempt *attempt) {
    Unit *unit = draft->unit;
    const char *name;
    json_t *lost;
    const char *log = text_string(&attempt->outcome.log), *error = compiler_log_first_error(log);
    AUTO_FREE char *first_line = string_copy_part(error, strcspn(error, "\n"));
    json_object_foreach (unit->lost_files, name, lost)
        if (!draft->lost_file &&
            (attempt->outcome.has_compiler ? !attempt->read_all && strstr(first_line, name)
                                           : json_is_true(json_object_get(lost, "is_own"))))
            draft->lost_file = arena_printf(&unit->arena, "%s, which %s includes", name,
                                            json_text_at(lost, "place"));
    if (draft->lost_file)
        json_add_note(unit->remarks,
                      "No compiler could check the draft. With -I and the folder "
                      "of %s, init can tell more.",
                      draft->lost_file);
    else if (unit->options->compile)
        json_add_note(unit->remarks, "No compiler could check the draft: %s", first_line);
}

static void take_attempt(SpecDraft *draft, Attempt *attempt) {
    if (attempt->outcome.succeeded)
        try_other_branches(draft, attempt);
    const char *name;
    json_t *unused;
    json_object_foreach (attempt->provided, name, unused) {
        json_object_del(draft->parameters, name);
        json_object_del(draft->default_config, name);
    }
    json_object_foreach (attempt->open, name, unused)
        if (!is_provided(name))
            draft_parameter(draft, name, NULL, macro_find(draft->unit, name));
    if (!attempt->outcome.succeeded)
        explain_failure(draft, attempt);
    else if (draft->unit->options->is_cuda)
        read_facts(draft, &attempt->outcome.binary);
}

void confirm_with_compilers(SpecDraft *draft) {
    Attempt own = try_compiler(draft, TOOLCHAIN_NATIVE), nvcc = {0};
    bool is_settled = own.outcome.succeeded;
    const char *name;
    json_t *unused;
    json_object_foreach (own.open, name, unused)
        is_settled &= macro_find(draft->unit, name) || sounds_tunable(name);
    if (draft->unit->options->is_cuda && !is_settled) {
        nvcc = try_compiler(draft, TOOLCHAIN_CUBIN);
        draft->needs_nvcc = prefers_nvcc(draft->unit, &own, &nvcc);
    }
    take_attempt(draft, draft->needs_nvcc ? &nvcc : &own);
    attempt_free(&own);
    attempt_free(&nvcc);
}
