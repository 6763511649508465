#include "db/campaigns.h"
#include "db/status.h"
#include "db/submissions.h"
#include "web/routes/routes.h"

bool list_campaigns(Call *call, Error *error) {
    Paging paging;
    if (!call_paging(call, &paging, error))
        return false;
    json_t *items = status_campaigns(call->database, paging.after, paging.limit + 1, error);
    return call_reply(call, 200, page_by_key(items, paging.limit, "id"));
}

bool show_campaign(Call *call, Error *error) {
    return call_reply(call, 200, status_campaign(call->database, call_name(call), error));
}

bool show_package(Call *call, Error *error) {
    return call_reply(call, 200, status_package(call->database, call_name(call), error));
}

// Gives its name. What is refused from here on is a conflict with its state.
static const char *find_campaign(Call *call, Error *error) {
    const char *name = call_name(call);
    int64_t id;
    if (!campaigns_find_id(call->database, name, &id, error) ||
        (!id && !campaigns_refuse_unknown_name(call->database, name, error)))
        return NULL;
    call->refusal = 409;
    return name;
}

static bool act(Call *call, Action action, Error *error) {
    const char *name = find_campaign(call, error);
    return name && submissions_act(call->database, name, action, error) &&
           show_campaign(call, error);
}

bool pause_campaign(Call *call, Error *error) {
    return act(call, ACTION_PAUSE, error);
}

bool resume_campaign(Call *call, Error *error) {
    return act(call, ACTION_RESUME, error);
}

bool cancel_campaign(Call *call, Error *error) {
    return act(call, ACTION_CANCEL, error);
}

bool delete_campaign(Call *call, Error *error) {
    const char *name = find_campaign(call, error);
    return name && submissions_delete(call->database, name, error) &&
           call_reply(call, 200, json_pack("{ss}", "deleted", name));
}

bool list_rows(Call *call, Error *error) {
    int64_t target = 0, limit;
    const char *after = call_option(call, "after");
    if (!call_limit(call, &limit, error) ||
        !read_count("the target", json_text_at(call->path, "target"), 0, INT64_MAX, &target, error))
        return false;
    json_auto_t *rounds = status_target(call->database, call_name(call), target, error);
    if (!rounds)
        return false;
    json_t *rows = status_rows(call->database, target, after ? after : "", limit + 1, error);
    json_t *page = page_by_key(rows, limit, "config_key");
    json_object_update(page, rounds);
    return call_reply(call, 200, page);
}
