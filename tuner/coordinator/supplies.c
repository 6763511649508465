#include "tuner/coordinator/supplies.h"

#include "core/base64.h"
#include "core/dependencies.h"
#include "db/campaigns.h"
#include "db/files.h"
#include "tuner/coordinator/membership.h"

enum { MOST_PIECES_A_STEP = 4, MOST_PIECES_OUT = 32, MOST_ERRANDS_A_COMPILER = 8 };

static void send_piece(Coordinator *coordinator, Member *member) {
    json_auto_t *request = member->fetch;
    member->fetch = NULL;
    CampaignRun *run = member->run;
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
    member->piece_is_out = true;
    coordinator_count(coordinator, "pieces_sent", 1);
    link_send(coordinator->link, &member->peer, MESSAGE_PIECE,
              json_pack("{ss sI so}", "digest", digest, "piece", piece, "content",
                        base64_encode(&content)));
}

void supplies_send_pieces(Coordinator *coordinator) {
    size_t out = 0, sent = 0;
    for (size_t i = 0; i < coordinator->member_count; i++)
        out += coordinator->members[i]->piece_is_out;
    for (size_t i = 0; i < coordinator->member_count && out + sent < MOST_PIECES_OUT; i++) {
        if (!coordinator->members[i]->fetch)
            continue;
        if (sent++ == MOST_PIECES_A_STEP) {
            coordinator->has_more_to_do = true;
            return;
        }
        send_piece(coordinator, coordinator->members[i]);
    }
}

static Member *choose_helper(const Coordinator *coordinator, const Model *model) {
    Member *chosen = NULL;
    for (size_t i = 0; i < coordinator->member_count; i++) {
        Member *helper = coordinator->members[i];
        if (helper->toolchains && helper->run == model->run && helper->is_ready &&
            !helper->is_leaving && helper->errands < MOST_ERRANDS_A_COMPILER * helper->jobs &&
            member_compiles_for(helper, model) &&
            (!chosen || helper->errands * chosen->jobs < chosen->errands * helper->jobs))
            chosen = helper;
    }
    return chosen;
}

void supplies_relay_order(Coordinator *coordinator, Member *customer, json_t *order) {
    Member *helper = customer->model ? choose_helper(coordinator, customer->model) : NULL;
    if (!helper) {
        link_send(coordinator->link, &customer->peer, MESSAGE_BUILT,
                  json_pack("{ss}", "key", json_text_at(order, "key")));
        return;
    }
    helper->errands++;
    json_object_update_new(order,
                           json_pack("{sI so}", "for", (json_int_t)customer->peer.id, "device",
                                     device_model_to_json(&customer->model->device)));
    link_send(coordinator->link, &helper->peer, MESSAGE_BUILD, json_incref(order));
}

void supplies_relay_shipment(Coordinator *coordinator, Member *helper, json_t *shipment) {
    if (!helper->errands)
        return;
    helper->errands--;
    Member *customer = membership_find(coordinator, (uint32_t)json_integer_at(shipment, "for"));
    if (!customer || customer->run != helper->run)
        return;
    bool is_filled = json_object_get(shipment, "outcome");
    helper->builds += is_filled;
    coordinator_count(coordinator, "builds_relayed", is_filled);
    json_object_set_new(shipment, "by", json_string(helper->name));
    link_send(coordinator->link, &customer->peer, MESSAGE_BUILT, json_incref(shipment));
}

bool supplies_pin(Member *member, const json_t *record, Error *error) {
    const RunSetup *setup = &member->run->setup;
    json_t *pinned = json_member_made(setup->campaign->package->dependencies,
                                      member->model->device.compiler, json_object);
    AUTO_FREE char *change = dependencies_describe_change(pinned, record, !setup->orders);
    if (change)
        return fail(error, ERROR_ENVIRONMENT,
                    "this is no longer the code that the campaign began with: %s", change);
    if (dependencies_merge(pinned, record) &&
        !campaigns_store_package(setup->database, setup->campaign, setup->epoch, error))
        return run_fail(member->run, error);
    return true;
}
