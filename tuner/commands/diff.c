#include "export/table/diff.h"
#include "core/base/files.h"
#include "core/campaign/names.h"
#include "export/table/manifest.h"
#include "tuner/cli/client_options.h"
#include "tuner/cli/print.h"
#include "tuner/client/stored.h"
#include "tuner/commands/commands.h"

static bool load_file(const char *path, Selection *selection, Error *error) {
    ExportedFile file;
    bool loaded = exported_file_load(path, &file, error) &&
                  (file.count == 1 || fail(error, ERROR_INPUT,
                                           "\"%s\" holds the tables of %zu kernels; export each "
                                           "kernel's campaign by itself to compare them",
                                           path, file.count));
    if (loaded) {
        *selection = file.tables[0].selection;
        file.count = 0;
    }
    exported_file_free(&file);
    return loaded;
}

static bool load_table(const Arguments *arguments, const char *name, Client *client,
                       const Selection *other, Selection *selection, Error *error) {
    const char *suffix = strrchr(name, '.');
    if (suffix && names_find(NAMES(".h", ".hpp", ".cuh", ".json", ".py"), suffix) >= 0 &&
        is_file(name))
        return load_file(name, selection, error);
    return (client->remote || client->database ||
            client_open(client, client_options(arguments), "release", name, error)) &&
           load_release(client, name, other->package ? other->package->spec->name : NULL, selection,
                        error);
}

// "latest" comes second, so that it is the newest release of the other's kernel.
static bool load_tables(const Arguments *arguments, Client *client, Selection *old, Selection *new,
                        Error *error) {
    const char *const *names = arguments->operands;
    return string_equal(names[0], LATEST_RELEASE)
               ? load_table(arguments, names[1], client, old, new, error) &&
                     load_table(arguments, names[0], client, new, old, error)
               : load_table(arguments, names[0], client, new, old, error) &&
                     load_table(arguments, names[1], client, old, new, error);
}

static bool print_diff(const Arguments *arguments, const Selection *old, const Selection *new,
                       Error *error) {
    const char *kernels[] = {json_text_at(old->about, "kernel"),
                             json_text_at(new->about, "kernel")};
    if (!string_equal(kernels[0], kernels[1]))
        return fail(error, ERROR_INPUT, "\"%s\" is a table of %s, and \"%s\" of %s",
                    arguments->operands[0], kernels[0], arguments->operands[1], kernels[1]);
    json_auto_t *changes = diff_make(old, new);
    if (option_text(arguments, "--json"))
        return print_json(changes, 2, error);
    AUTO_TEXT Text text = {0};
    diff_write_text(changes, &text);
    return print_text(&text, error);
}

static bool diff(const Arguments *arguments, Error *error) {
    Client client = {0};
    Selection old = {0}, new = {0};
    bool done = load_tables(arguments, &client, &old, &new, error);
    client_close(&client);
    done = done && print_diff(arguments, &old, &new, error);
    selection_free(&old);
    selection_free(&new);
    return done;
}

const Subcommand diff_command = {
    .name = "diff",
    .operands = "OLD NEW",
    .summary = "List what changed between two releases or exported files, and by how much",
    .example = "v1 v2",
    .fewest_operands = 2,
    .most_operands = 2,
    .options = (const Option[]){CLIENT_OPTIONS, JSON_OPTION, {0}},
    .run = diff,
};
