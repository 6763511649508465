#include "tuner/help/help.h"

#include "export/text/columns.h"

char *command_synopsis(const Subcommand *command) {
    return string_printf("%s%s%s", command->name, *command->operands ? " " : "", command->operands);
}

char *option_synopsis(const Option *option) {
    Text text = {0};
    text_add(&text, option->short_name ? option->short_name : "");
    text_separate(&text, ", ");
    text_add(&text, option->name);
    if (option->value)
        text_printf(&text, " %s", option->value);
    return text.bytes;
}

// Takes the term.
static void add_row(Columns *columns, char *term, const char *meaning) {
    AUTO_FREE char *owned = term;
    columns_start_row(columns);
    columns_cell(columns, "  %s", owned);
    columns_cell(columns, "%s", meaning);
}

void write_overview(Text *text) {
    text_printf(text, "Usage: tiletune COMMAND [arguments]\n\n%s.\n", program_summary);
    for (const CommandGroup *group = command_groups; group->title; group++) {
        text_printf(text, "\n%s:\n", group->title);
        Columns columns = {0};
        for (const Subcommand *const *command = group->commands; *command; command++)
            add_row(&columns, command_synopsis(*command), (*command)->summary);
        columns_write(&columns, "ll", text);
    }
    text_printf(text, "\n%s`tiletune COMMAND --help` lists a command's options.\n",
                operands_explained);
}

void write_command_help(const Subcommand *command, Text *text) {
    AUTO_FREE char *synopsis = command_synopsis(command);
    text_printf(text, "Usage: tiletune %s%s\n\n%s.\n", synopsis,
                command->options->name ? " [options]" : "", command->summary);
    Columns columns = {0};
    for (const Option *option = command->options; option->name; option++)
        add_row(&columns, option_synopsis(option), option->help);
    text_add(text, command->options->name ? "\n" : "");
    columns_write(&columns, "ll", text);
    text_printf(text, "\nExample:\n  tiletune %s %s\n", command->name, command->example);
}
