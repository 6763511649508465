#include <ctype.h>
#include <string.h>

#include "core/base/embed.h"
#include "core/base/version.h"
#include "tuner/help/help.h"

EMBED_TEXT(last_sections, "tuner/help/manual_page_end.roff");

// As a line that roff takes for nothing but text.
static void add_line(Text *text, const char *line) {
    text_add(text, "\\&");
    for (; *line; line++) {
        if (*line == '\n')
            text_add(text, line[1] ? "\n\\&" : "");
        else if (strchr("\\-'`", *line))
            text_add(text, *line == '\\'  ? "\\e"
                           : *line == '-' ? "\\-"
                           : *line == '`' ? "\\(ga"
                                          : "\\(aq");
        else
            text_append(text, line, 1);
    }
    text_add(text, "\n");
}

static void add_command(Text *text, const Subcommand *command) {
    AUTO_FREE char *synopsis = command_synopsis(command);
    AUTO_FREE char *summary = string_printf("%s.", command->summary);
    AUTO_FREE char *example = string_printf("$ tiletune %s %s", command->name, command->example);
    text_add(text, ".SS ");
    add_line(text, synopsis);
    add_line(text, summary);
    text_add(text, ".PP\n");
    add_line(text, example);
    for (const Option *option = command->options; option->name; option++) {
        AUTO_FREE char *term = option_synopsis(option);
        text_add(text, ".TP\n.B ");
        add_line(text, term);
        add_line(text, option->help);
    }
}

void write_manual_page(Text *text) {
    text_printf(text,
                ".TH TILETUNE 1 \"\" \"tiletune " TILETUNE_VERSION "\"\n"
                ".SH NAME\ntiletune \\- GPU kernel autotuner\n"
                ".SH SYNOPSIS\n.B tiletune\n.I COMMAND\n.RI [ arguments ]\n"
                ".SH DESCRIPTION\n%s.\n.PP\n",
                program_summary);
    add_line(text, operands_explained);
    for (const CommandGroup *group = command_groups; group->title; group++) {
        text_add(text, ".SH ");
        for (const char *next = group->title; *next; next++)
            text_printf(text, "%c", toupper((unsigned char)*next));
        text_add(text, "\n");
        for (const Subcommand *const *command = group->commands; *command; command++)
            add_command(text, *command);
    }
    text_add(text, last_sections);
}
