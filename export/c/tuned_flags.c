#include "export/c/tuned_flags.h"

#include <ctype.h>

#include "core/formats/source_scan.h"
#include "export/c/syntax.h"

// The starts of flags that change results. GCC's pragma applies the first kind.
static const char *const pragma_flags[] = {"-fwrapv",
                                           "-fno-wrapv",
                                           "-ftrapv",
                                           "-fno-trapv",
                                           "-fstrict-aliasing",
                                           "-fno-strict-aliasing",
                                           "-fno-delete-null-pointer-checks",
                                           "-fno-aggressive-loop-optimizations",
                                           "-ffp-contract=",
                                           "-frounding-math",
                                           "-fsignaling-nans",
                                           "-ffloat-store",
                                           "-ffast-math",
                                           "-fno-fast-math",
                                           "-funsafe-math-optimizations",
                                           "-fassociative-math",
                                           "-fno-associative-math",
                                           "-freciprocal-math",
                                           "-ffinite-math-only",
                                           "-fno-finite-math-only",
                                           "-fno-signed-zeros",
                                           NULL};
static const char *const unseen_flags[] = {"-fshort-enums",
                                           "-fshort-wchar",
                                           "-fpack-struct",
                                           "-funsigned-bitfields",
                                           "-fno-signed-bitfields",
                                           "-fsingle-precision-constant",
                                           "-fexcess-precision=",
                                           "-ffp-model=",
                                           "-fcx-",
                                           "-fms-extensions",
                                           "-fplan9-extensions",
                                           "-fexec-charset=",
                                           "-fsso-struct=",
                                           "-ftrivial-auto-var-init=",
                                           "-mfpmath=",
                                           "-mlong-double-",
                                           "-mms-bitfields",
                                           "-imacros",
                                           "@",
                                           NULL};

static bool starts_with_any(const char *word, const char *const *starts) {
    while (*starts && !string_starts_with(word, *starts))
        starts++;
    return *starts;
}

bool is_target_macro(const char *name) {
    return starts_with_any(name, NAMES("__AVX", "__SSE", "__SSSE", "__FMA", "__F16C", "__BMI",
                                       "__AMX", "__POPCNT", "__LZCNT", "__GFNI", "__ARM_"));
}

static void add_flag(json_t *flags, const char *flag) {
    json_auto_t *parts =
        string_starts_with(flag, "-Wp,") ? json_split(flag + 4, ",") : json_pack("[s]", flag);
    json_array_extend(flags, parts);
}

json_t *tuned_flags(const Selection *selection) {
    json_t *flags = json_array(), *own = json_object_get(selection->source_facts, "flags");
    for (size_t i = 0; i < json_array_size(own); i++)
        add_flag(flags, json_string_value(json_array_get(own, i)));
    for (const char **flag = selection->package->spec->programs[PROGRAM_KERNEL].flags; *flag;
         flag++)
        add_flag(flags, *flag);
    return flags;
}

static void refuse(Text *text, const char *condition, const char *message) {
    text_printf(text, "#if !defined(TILETUNE_TRIAL) && (%s)\n#error ", condition);
    c_add_string(text, message);
    text_add(text, "\n#endif\n");
}

// No macro shows the flag, so the build has to say that it has it.
static void ask_for(Text *text, const char *flag, const char *condition) {
    AUTO_FREE char *macro = string_printf("TILETUNE_HAS_%s", flag + 1);
    for (char *next = macro; *next; next++)
        *next = isalnum((unsigned char)*next) ? (char)toupper((unsigned char)*next) : '_';
    AUTO_FREE char *test = string_printf("%s!defined(%s)", condition, macro);
    AUTO_FREE char *message = string_printf(
        "the kernel was tuned with %s; compile this file with that and -D%s", flag, macro);
    refuse(text, test, message);
}

static bool has_any(const char *const *flags, const char *const *wanted) {
    while (*flags && names_find(wanted, *flags) < 0)
        flags++;
    return *flags;
}

static void guard_char(const Selection *selection, const char *const *flags, Text *text) {
    const char *arch = selection->entries[0].target.device.arch;
    bool is_unsigned = starts_with_any(arch, NAMES("aarch64", "arm", "ppc", "riscv", "s390"));
    for (; *flags; flags++) {
        int place = names_find(
            NAMES("-funsigned-char", "-fno-signed-char", "-fsigned-char", "-fno-unsigned-char"),
            *flags);
        is_unsigned = place < 0 ? is_unsigned : place < 2;
    }
    if (is_unsigned)
        refuse(text, "!defined(__CHAR_UNSIGNED__)",
               "the kernel was tuned with an unsigned char; compile with -funsigned-char");
    else
        refuse(text, "defined(__CHAR_UNSIGNED__)",
               "the kernel was tuned with a signed char; compile with -fsigned-char");
}

// A macro that the kernel tests chooses its code. The copies define those that tuning had.
static void guard_conditions(const Selection *selection, json_t *tested, Text *text) {
    const json_t *target = json_object_get(selection->source_facts, "target");
    const char *name;
    json_t *unused;
    json_object_foreach (tested, name, unused) {
        if (is_target_macro(name) && target) {
            bool had = json_object_get(target, name);
            AUTO_FREE char *test = string_printf("%sdefined(%s)", had ? "!" : "", name);
            AUTO_FREE char *message =
                string_printf("the kernel tests %s, and was tuned %s it; compile for the processor "
                              "that it was tuned on, as -march=native does there",
                              name, had ? "with" : "without");
            refuse(text, test, message);
        } else if (is_target_macro(name)) {
            ask_for(text, "-march=native", "");
        } else if ((isalpha((unsigned char)*name) || islower((unsigned char)name[1])) &&
                   names_find(NAMES("defined", "linux", "unix", "true", "false", "TILETUNE_TRIAL"),
                              name) < 0) {
            text_printf(text, "#undef %s\n", name);
        }
    }
}

static void guard(const Selection *selection, const char *const *flags, const char *copies,
                  Text *text) {
    json_auto_t *tested = json_object(), *used = json_object();
    source_scan_conditions(copies, tested);
    source_scan(copies, NULL, used);
    guard_conditions(selection, tested, text);
    if (json_object_get(used, "char"))
        guard_char(selection, flags, text);
    if (json_object_get(tested, "_OPENMP") ||
        (json_object_get(used, "omp") && json_object_get(used, "parallel"))) {
        if (has_any(flags, NAMES("-fopenmp", "-fopenmp=libomp", "-fopenmp=libgomp")))
            refuse(text, "!defined(_OPENMP)", "the kernel was tuned with -fopenmp; add it");
        else
            refuse(text, "defined(_OPENMP)", "the kernel was tuned without -fopenmp; remove it");
    }
    if (!has_any(flags, NAMES("-Ofast", "-ffast-math", "-ffp-model=fast", "-ffinite-math-only")))
        refuse(text, "__FINITE_MATH_ONLY__",
               "the kernel was tuned without -ffast-math or -ffinite-math-only; add "
               "-fno-fast-math");
    if (!has_any(flags, NAMES("-Ofast", "-ffast-math", "-ffp-model=fast",
                              "-funsafe-math-optimizations", "-fassociative-math")))
        refuse(text, "defined(__FAST_MATH__) || defined(__ASSOCIATIVE_MATH__)",
               "the kernel was tuned without reordered sums; add -fno-fast-math");
}

void tuned_flags_enclose(const Selection *selection, const char *copies, Text *text) {
    json_auto_t *words = tuned_flags(selection);
    AUTO_FREE const char **flags = json_names(words);
    AUTO_TEXT Text options = {0};
    guard(selection, flags, copies, text);
    for (const char **word = flags; *word; word++) {
        const char *flag = string_equal(*word, "-Ofast") ? "-ffast-math" : *word;
        if (string_equal(flag, "-fno-strict-overflow")) { // the pragma takes only its parts
            text_add(&options, "#pragma GCC optimize(\"-fwrapv\", \"-fwrapv-pointer\")\n");
            ask_for(text, flag, "defined(__clang__) && ");
        } else if (starts_with_any(flag, pragma_flags)) {
            text_add(&options, "#pragma GCC optimize(");
            c_add_string(&options, flag);
            text_add(&options, ")\n");
            ask_for(text, flag,
                    string_equal(flag, "-ffast-math")
                        ? "defined(__clang__) && !defined(__FAST_MATH__) && "
                        : "defined(__clang__) && ");
        } else if (starts_with_any(flag, unseen_flags)) {
            ask_for(text, flag, "");
        }
    }
    if (options.length)
        text_printf(text, "#ifndef __clang__\n#pragma GCC push_options\n%s#endif\n", options.bytes);
    text_printf(text, "\n%s", copies);
    if (options.length)
        text_add(text, "#ifndef __clang__\n#pragma GCC pop_options\n#endif\n\n");
}
