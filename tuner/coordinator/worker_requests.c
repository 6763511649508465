#include "tuner/coordinator/worker_requests.h"

#include "core/base/base64.h"
#include "core/package/dependencies.h"
#include "db/campaigns.h"
#include "db/files.h"
#include "tuner/coordinator/admission.h"

enum { MOST_PIECES_A_STEP = 4, MOST_PIECES_OUT = 32, MOST_REMOTE_BUILDS_PER_COMPILER = 8 };

static void send_piece(Coordinator *coordinator, RemoteWorker *worker) {
    worker->fetch.is_waiting = false;
    CampaignRun *run = worker->run;
    const char *digest = worker->fetch.file.hex;
    int64_t piece = worker->fetch.index;
    if (!json_object_get(run->files, digest) ||
        (size_t)piece >= file_piece_count(json_integer_at(run->files, digest)))
        return;
    AUTO_TEXT Text content = {0};
    Error error;
    if (!files_read_piece(run->setup.database, digest, piece, &content, &error)) {
        run_fail(run, &error);
        return;
    }
    worker->piece_is_out = true;
    coordinator->counters[COUNTER_PIECES_SENT]++;
    json_auto_t *encoded = base64_encode(&content);
    coordinator_send(coordinator, worker,
                     &(Message){MESSAGE_PIECE, .piece = {digest, piece, encoded}});
}

void send_file_pieces(Coordinator *coordinator) {
    size_t out = 0, sent = 0;
    for (size_t i = 0; i < coordinator->worker_count; i++)
        out += coordinator->workers[i]->piece_is_out;
    for (size_t i = 0; i < coordinator->worker_count && out + sent < MOST_PIECES_OUT; i++) {
        if (!coordinator->workers[i]->fetch.is_waiting)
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

void relay_build_request(Coordinator *coordinator, RemoteWorker *requester, Message *request) {
    RemoteWorker *helper =
        requester->device_run ? choose_helper(coordinator, requester->device_run) : NULL;
    if (!helper) {
        coordinator_send(coordinator, requester,
                         &(Message){MESSAGE_BUILT, .built.key = request->build.key});
        return;
    }
    helper->remote_builds++;
    request->build.requester = requester->peer.id;
    request->build.device = requester->device_run->device;
    coordinator_send(coordinator, helper, request);
}

void relay_build_result(Coordinator *coordinator, RemoteWorker *helper, Message *result) {
    if (!helper->remote_builds)
        return;
    helper->remote_builds--;
    RemoteWorker *requester = admission_find(coordinator, (uint32_t)result->built.requester);
    if (!requester || requester->run != helper->run)
        return;
    bool is_filled = result->built.is_filled;
    helper->builds += is_filled;
    coordinator->counters[COUNTER_BUILDS_RELAYED] += is_filled;
    result->built.helper = helper->name;
    coordinator_send(coordinator, requester, result);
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
