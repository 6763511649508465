#include "core/base/embed.h"
#include "core/base/files.h"
#include "tuner/commands/commands.h"

EMBED_TEXT(spec_schema, "docs/spec.schema.json");

static bool print_schema(__attribute__((unused)) const Arguments *arguments, Error *error) {
    AUTO_TEXT Text text = {0};
    text_add(&text, spec_schema);
    return print_text(&text, error);
}

const Subcommand schema_command = {
    .name = "schema",
    .operands = "",
    .summary = "Print the JSON Schema of the spec, for editors",
    .example = "> spec.schema.json",
    .options = (const Option[]){{0}},
    .run = print_schema,
};
