#include "tuner/coordinator/worker_requests.h"

#include "core/base/base64.h"
#include "core/package/dependencies.h"
#include "db/campaigns.h"
#include "db/files.h"
#include "tuner/coordinator/admission.h"

enum { MOST_PIECES_A_STEP = 4, MOST_PIECES_OUT = 32, MOST_REMOTE_BUILDS_PER_COMPILER = 8 };

static void send_piece(Coordinator *coordinator, RemoteWorker *worker) {
    json_auto_t *request = worker->fetch;
    worker->fetch = NULL;
    CampaignRun *run = worker->run;
    const char *digest = json_text_at(request, "digest");
    json_int_t piece = json_integer_at(request, "piece");
    if (!json_object_get(run->files, digest) || piece < 0 ||
        (size_t)piece >= file_piece_count(json_integer_at(run->files, digest)))
        return;
    AUTO_TEXT Text content = {0};
    Error error;
    if (!files_read_piece(run->setup.database, digest, piece, &content, &error)) {
        run_fail(run, &error);
        return;
    }
    worker->piece_is_out = true;
    coordinator_count(coordinator, "pieces_sent", 1);
    link_send(coordinator->link, &worker->peer, MESSAGE_PIECE,
              json_pack("{ss sI so}", "digest", digest, "piece", piece, "content",
                        base64_encode(&content)));
}

void send_file_pieces(Coordinator *coordinator) {
    size_t out = 0, sent = 0;
    for (size_t i = 0; i < coordinator->worker_count; i++)
        out += coordinator->workers[i]->piece_is_out;
    for (size_t i = 0; i < coordinator->worker_count && out + sent < MOST_PIECES_OUT; i++) {
        if (!coordinator->workers[i]->fetch)
            continue;
        if (sent++ == MOST_PIECES_A_STEP) {
            coordinator->has_more_to_do = true;
            return;
        }
        send_piece(coordinator, coordinator->workers[i]);
    }
}

static RemoteWorker *choose_helper(const Coordinator *coordinator, const DeviceRun *device_run) {
    RemoteWorker *chosen = NULL;
    for (size_t i = 0; i < coordinator->worker_count; i++) {
        RemoteWorker *helper = coordinator->workers[i];
        if (helper->toolchains && helper->run == device_run->run && helper->is_ready &&
            !helper->is_leaving &&
            helper->remote_builds < MOST_REMOTE_BUILDS_PER_COMPILER * helper->jobs &&
            remote_worker_compiles_for(helper, device_run) &&
            (!chosen ||
             helper->remote_builds * chosen->jobs < chosen->remote_builds * helper->jobs))
            chosen = helper;
    }
    return chosen;
}

void relay_build_request(Coordinator *coordinator, RemoteWorker *customer, json_t *order) {
    RemoteWorker *helper =
        customer->device_run ? choose_helper(coordinator, customer->device_run) : NULL;
    if (!helper) {
        link_send(coordinator->link, &customer->peer, MESSAGE_BUILT,
                  json_pack("{ss}", "key", json_text_at(order, "key")));
        return;
    }
    helper->remote_builds++;
    json_object_update_new(order,
                           json_pack("{sI so}", "for", (json_int_t)customer->peer.id, "device",
                                     device_model_to_json(&customer->device_run->device)));
    link_send(coordinator->link, &helper->peer, MESSAGE_BUILD, json_incref(order));
}

void relay_build_result(Coordinator *coordinator, RemoteWorker *helper, json_t *build_result) {
    if (!helper->remote_builds)
        return;
    helper->remote_builds--;
    RemoteWorker *customer =
        admission_find(coordinator, (uint32_t)json_integer_at(build_result, "for"));
    if (!customer || customer->run != helper->run)
        return;
    bool is_filled = json_object_get(build_result, "outcome");
    helper->builds += is_filled;
    coordinator_count(coordinator, "builds_relayed", is_filled);
    json_object_set_new(build_result, "by", json_string(helper->name));
    link_send(coordinator->link, &customer->peer, MESSAGE_BUILT, json_incref(build_result));
}

bool take_pinned_dependencies(RemoteWorker *worker, const json_t *record, Error *error) {
    const RunSetup *setup = &worker->run->setup;
    json_t *pinned = json_member_made(setup->campaign->package->dependencies,
                                      worker->device_run->device.compiler, json_object);
    AUTO_FREE char *change = dependencies_describe_change(pinned, record, !setup->submit_options);
    if (change)
        return fail(error, ERROR_ENVIRONMENT,
                    "this is no longer the code that the campaign began with: %s", change);
    if (dependencies_merge(pinned, record) &&
        !campaigns_store_package(setup->database, setup->campaign, setup->epoch, error))
        return run_fail(worker->run, error);
    return true;
}
