#include "tuner/release/release.h"

#include "db/releases.h"
#include "export/table/manifest.h"
#include "tuner/client/kernel_campaigns.h"
#include "tuner/client/stored.h"
#include "tuner/common/console.h"
#include "tuner/release/library_builds.h"
#include "tuner/release/table_choice.h"
#include "web/api_reading.h"

// Leaves `base` zeroed if there is none.
static bool load_base(const ReleaseRequest *request, Client *client, Selection *base,
                      Error *error) {
    json_auto_t *campaign =
        client_call_on(client, "GET", "campaigns", request->campaigns[0], "", error);
    if (!campaign)
        json_decref(kernel_campaigns_explain(client, request->campaigns[0], error));
    json_auto_t *stored =
        campaign ? api_read_list(client_get, client, API_ROOT "/releases", error) : NULL;
    if (!stored)
        return false;
    const char *kernel = json_text_at(campaign, "kernel");
    const char *named = request->base, *latest = NULL;
    size_t index;
    json_t *release;
    json_array_foreach (stored, index, release) {
        if (string_equal(json_text_at(release, "name"), request->name))
            return releases_refuse_name(request->name, error);
        if (string_equal(json_text_at(release, "kernel"), kernel))
            latest = json_text_at(release, "name");
    }
    if (request->no_base)
        return !named || fail(error, ERROR_INPUT, "give either --base or --no-base");
    if (!named && !latest)
        return true;
    return load_release(client, named ? named : latest, kernel, base, error) &&
           (string_equal(json_text_at(base->about, "kernel"), kernel) ||
            fail(error, ERROR_INPUT, "--base: \"%s\" is a release of %s, not of %s", named,
                 json_text_at(base->about, "kernel"), kernel));
}

static bool store(const ReleaseRequest *request, Client *client, Selection *selection,
                  Error *error) {
    Error missing;
    if (!library_gather_binaries(selection, request->table.timeouts.compile_timeout, &missing)) {
        if (missing.kind >= ERROR_SIGNAL)
            return fail(error, missing.kind, "%s", missing.message);
        say("Warning: exporting this release as a library will have to compile, since %s",
            missing.message);
    }
    json_object_set_new(selection->about, "release", json_string(request->name));
    json_auto_t *manifest = manifest_for_release(selection);
    return store_release(client, manifest, error);
}

bool release_make(const ReleaseRequest *request, Release *release, Error *error) {
    *release = (Release){0};
    AUTO_CLIENT Client client = {0};
    return name_check_new_release(request->name, error) &&
           client_open(&client, request->client, "campaign", request->campaigns[0], error) &&
           load_base(request, &client, &release->base, error) &&
           table_from_campaigns(&request->table, &client, request->campaigns,
                                release->base.about ? &release->base : NULL, &release->table,
                                error) &&
           store(request, &client, &release->table, error);
}

void release_free(Release *release) {
    selection_free(&release->table);
    selection_free(&release->base);
}
