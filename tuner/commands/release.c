#include "db/releases.h"
#include "export/table/diff.h"
#include "export/table/manifest.h"
#include "tuner/client/kernel_campaigns.h"
#include "tuner/release/library_builds.h"
#include "tuner/release/table_choice.h"
#include "web/api_reading.h"

// Leaves `base` zeroed if there is none.
static bool load_base(const Arguments *arguments, Client *client, Selection *base, Error *error) {
    json_auto_t *campaign =
        client_call_on(client, "GET", "campaigns", arguments->operands[1], "", error);
    if (!campaign)
        json_decref(kernel_campaigns_explain(client, arguments->operands[1], error));
    json_auto_t *stored =
        campaign ? api_read_list(client_get, client, API_ROOT "/releases", error) : NULL;
    if (!stored)
        return false;
    const char *kernel = json_text_at(campaign, "kernel");
    const char *named = option_text(arguments, "--base"), *latest = NULL;
    size_t index;
    json_t *release;
    json_array_foreach (stored, index, release) {
        if (string_equal(json_text_at(release, "name"), arguments->operands[0]))
            return releases_refuse_name(arguments->operands[0], error);
        if (string_equal(json_text_at(release, "kernel"), kernel))
            latest = json_text_at(release, "name");
    }
    if (option_text(arguments, "--no-base"))
        return !named || fail(error, ERROR_INPUT, "give either --base or --no-base");
    if (!named && !latest)
        return true;
    return load_release(client, named ? named : latest, base, error) &&
           (string_equal(json_text_at(base->about, "kernel"), kernel) ||
            fail(error, ERROR_INPUT, "--base: \"%s\" is a release of %s, not of %s", named,
                 json_text_at(base->about, "kernel"), kernel));
}

static bool store(const Arguments *arguments, Client *client, Selection *selection, Error *error) {
    JobSettings settings = default_job_settings;
    if (!read_timeouts(arguments, &settings, error))
        return false;
    Error missing;
    if (!library_gather_binaries(selection, settings.compile_timeout, &missing)) {
        if (missing.kind >= ERROR_SIGNAL)
            return fail(error, missing.kind, "%s", missing.message);
        say("Warning: exporting this release as a library will have to compile, since %s",
            missing.message);
    }
    json_object_set_new(selection->about, "release", json_string(arguments->operands[0]));
    json_auto_t *manifest = manifest_for_release(selection);
    return store_release(client, manifest, error);
}

static bool announce(const Arguments *arguments, const Selection *selection, const Selection *base,
                     Error *error) {
    json_auto_t *diff = base->about ? diff_make(base, selection) : json_null();
    const char *name = arguments->operands[0], *kernel = json_text_at(selection->about, "kernel");
    size_t rows = selection_row_count(selection);
    if (option_text(arguments, "--json")) {
        json_auto_t *json = json_pack("{ss ss sI sO? sO}", "release", name, "kernel", kernel,
                                      "rows", (json_int_t)rows, "base",
                                      json_object_get(base->about, "release"), "diff", diff);
        return print_json(json, 3, error);
    }
    AUTO_TEXT Text text = {0};
    text_printf(&text, "Released \"%s\": %zu row%s of %s.\n", name, rows, plural(rows), kernel);
    if (base->about) {
        text_printf(&text, "Since \"%s\":\n", json_text_at(base->about, "release"));
        diff_write_table(diff, &text);
    }
    return print_text(&text, error);
}

static bool release(const Arguments *arguments, Error *error) {
    if (!name_check("a release's name", arguments->operands[0], error))
        return false;
    Client client;
    Selection base = {0}, selection = {0};
    bool done = client_open(&client, arguments, "campaign", arguments->operands[1], error) &&
                load_base(arguments, &client, &base, error) &&
                table_from_campaigns(arguments, &client, arguments->operands + 1,
                                     base.about ? &base : NULL, &selection, error) &&
                store(arguments, &client, &selection, error);
    client_close(&client);
    done = done && announce(arguments, &selection, &base, error);
    selection_free(&base);
    selection_free(&selection);
    return done;
}

const Subcommand release_command = {
    .name = "release",
    .operands = "RELEASE NAME...",
    .summary = "Freeze the winners of campaigns under a name, for good",
    .example = "v2 h100 a100 --max-error 1e-2 --max-error 1e-3",
    .fewest_operands = 2,
    .most_operands = MOST_OPERANDS,
    .options = (const Option[]){{"--base", "RELEASE",
                                 .help = "whose rows stay on a tie (default: the kernel's latest)"},
                                {"--no-base", .help = "keep no old row"},
                                TABLE_OPTIONS,
                                JSON_OPTION,
                                {0}},
    .run = release,
};
