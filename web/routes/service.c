#include "core/base/version.h"
#include "db/status.h"
#include "web/routes/openapi.h"
#include "web/routes/routes.h"

bool show_health(Call *call, Error *error) {
    return status_ping(call->database, error) &&
           call_reply(call, 200, json_pack("{ss}", "status", "ok"));
}

bool show_description(Call *call, Error *error) {
    (void)error;
    return call_reply(call, 200, openapi_document(call->hooks.strategy_names));
}

bool show_session(Call *call, Error *error) {
    static const char *const access_names[] = {"none", "read", "write"};
    Caller caller = call->caller;
    json_auto_t *coordinators = status_coordinators(call->database, error);
    return coordinators &&
           call_reply(call, 200,
                      json_pack("{ss sb sb sb ss}", "access", access_names[caller.access],
                                "signed_in", caller.shows_token && caller.access, "rejected",
                                caller.shows_token && !caller.access, "fleet",
                                caller.access && json_array_size(coordinators) > 0, "version",
                                TILETUNE_VERSION));
}

bool open_events(Call *call, Error *error) {
    (void)error;
    call->response = (ApiResponse){200, .is_stream = true};
    return true;
}

bool list_workers(Call *call, Error *error) {
    Paging paging;
    json_auto_t *coordinators =
        call_paging(call, &paging, error) ? status_coordinators(call->database, error) : NULL;
    if (!coordinators)
        return false;
    json_t *workers = json_array(), *coordinator, *worker;
    size_t i, j;
    json_array_foreach (coordinators, i, coordinator) {
        json_array_foreach (json_object_get(coordinator, "workers"), j, worker) {
            json_object_set(worker, "coordinator", json_object_get(coordinator, "name"));
            json_array_append(workers, worker);
        }
    }
    return call_reply(call, 200, page_by_position(workers, paging));
}
