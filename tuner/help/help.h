// What the program says about itself. All of it comes from the commands' definitions, so it cannot
// drift from what they accept.
#pragma once

#include "tuner/help/catalogue.h"

void write_overview(Text *text);
void write_command_help(const Subcommand *command, Text *text);
// As "tune KERNEL" and "-o, --output FILE". The caller frees them.
char *command_synopsis(const Subcommand *command);
char *option_synopsis(const Option *option);

void write_manual_page(Text *text); // in roff

// For the scripts in packaging/completion/. `words` follow the program's name, up to the one that
// is being typed. Gives a line for each candidate, with a tab before any description, and the line
// ":files" if a path would do too.
void write_completions(char *const *words, Text *text);
