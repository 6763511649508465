#include <string.h>

#include "core/spec/builtins.h"
#include "tuner/help/help.h"

static const char any_path[] = ":files\n";

static void add_names(Text *text, const char *const *names) {
    for (; *names; names++)
        text_printf(text, "%s\n", *names);
}

static void add_commands(Text *text) {
    for (const CommandGroup *group = command_groups; group->title; group++)
        for (const Subcommand *const *command = group->commands; *command; command++)
            text_printf(text, "%s\t%s\n", (*command)->name, (*command)->summary);
}

static bool holds_any(const char *text, const char *const *words) {
    while (*words && !strstr(text, *words))
        words++;
    return *words;
}

// `placeholder` is as the help shows it.
static void add_by_placeholder(Text *text, const char *placeholder) {
    if (strstr(placeholder, "KERNEL")) {
        json_auto_t *builtins = builtin_kernel_names();
        AUTO_FREE const char **names = json_names(builtins);
        add_names(text, names);
    }
    if (holds_any(placeholder, NAMES("FILE", "FOLDER", "PATH", "KERNEL", "SOURCE", "RECORDING",
                                     "HEADER", "CONFIG", "PROGRAM", "OLD NEW")))
        text_add(text, any_path);
}

// The option that takes a value and that the word names, alone or before "=".
static const Option *valued_option(const Subcommand *command, const char *word) {
    AUTO_FREE char *name = string_copy_part(word, strcspn(word, "="));
    Error unknown;
    const Option *option = option_find(command, name, &unknown);
    return option && option->value ? option : NULL;
}

static void add_arguments(const Subcommand *command, char *const *words, Text *text) {
    const Option *awaiting = NULL;
    size_t operands = 0;
    for (; words[1]; words++) {
        operands += !awaiting && **words != '-';
        awaiting = awaiting || strchr(*words, '=') ? NULL : valued_option(command, *words);
    }
    if (!awaiting && strchr(*words, '='))
        awaiting = valued_option(command, *words);
    if (awaiting && awaiting->choices) {
        add_names(text, awaiting->choices);
    } else if (awaiting) {
        add_by_placeholder(text, awaiting->value);
    } else if (**words == '-' || operands >= command->most_operands) {
        for (const Option *option = command->options; option->name; option++)
            text_printf(text, "%s\t%s\n", option->name, option->help);
        text_add(text, "--help\tlist the options, with an example\n");
    } else if (!operands && command->first_operands) {
        add_names(text, command->first_operands);
    } else {
        add_by_placeholder(text, command->operands);
    }
}

void write_completions(char *const *words, Text *text) {
    if (!words[0] || !words[1] || string_equal(words[0], "help")) {
        add_commands(text);
        add_names(text, NAMES("--help", "--version"));
        return;
    }
    Error unknown;
    const Subcommand *command = command_find(words[0], &unknown);
    if (command)
        add_arguments(command, words + 1, text);
}
