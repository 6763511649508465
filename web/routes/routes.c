#include "web/routes/routes.h"

#include "web/routes/call_campaign.h"

#define PAGING "after", "limit"
#define EXPORTING "format", "max_error", "prefix", "size_key"
#define CAMPAIGN API_ROOT "/campaigns/{name}"
#define TARGET CAMPAIGN "/targets/{target}"
#define PIECE API_ROOT "/files/{digest}/pieces/{piece}"

const Route routes[] = {
    {"GET", "/healthz", show_health, NULL},
    {"GET", "/metrics", show_metrics, NULL},
    {"GET", API_ROOT "/openapi.json", show_description, NULL},
    {"GET", API_ROOT "/session", show_session, NULL},
    {"GET", API_ROOT "/events", open_events, NULL},

    {"GET", API_ROOT "/campaigns", list_campaigns, NAMES(PAGING)},
    {"POST", API_ROOT "/campaigns", submit_campaign, NULL},
    {"GET", CAMPAIGN, show_campaign, NULL},
    {"DELETE", CAMPAIGN, delete_campaign, NULL},
    {"POST", CAMPAIGN "/pause", pause_campaign, NULL},
    {"POST", CAMPAIGN "/resume", resume_campaign, NULL},
    {"POST", CAMPAIGN "/cancel", cancel_campaign, NULL},
    {"GET", CAMPAIGN "/package", show_package, NULL},
    {"GET", TARGET "/rows", list_rows, NAMES(PAGING)},
    {"GET", CAMPAIGN "/export", export_campaign, NAMES(EXPORTING, "allow_replayed")},
    {"GET", CAMPAIGN "/results", export_results, NAMES("format")},

    {"GET", API_ROOT "/overview", list_overviews, NAMES("search", "state", PAGING)},
    {"GET", CAMPAIGN "/overview", show_overview, NULL},
    {"GET", CAMPAIGN "/roofline", show_roofline, NAMES("max_error")},
    {"GET", CAMPAIGN "/trials/{trial}", show_trial, NULL},
    {"GET", TARGET "/winner", show_winner, NAMES("max_error")},
    {"GET", TARGET "/history", show_history, NAMES("max_error")},
    {"GET", TARGET "/points", list_points, NAMES("max_error", FILTER_OPTIONS, "limit")},
    {"GET", TARGET "/importance", show_importance, NAMES("max_error")},
    {"GET", TARGET "/heatmap", show_heatmap, NAMES("max_error", FILTER_OPTIONS, "x", "y")},
    {"GET", TARGET "/failures", list_failures, NAMES("max_error")},
    {"GET", TARGET "/trials", list_trials,
     NAMES("max_error", FILTER_OPTIONS, "sort", "order", "offset", "limit")},
    {"GET", API_ROOT "/sets/{name}", show_set, NULL},
    {"GET", API_ROOT "/sets/{name}/export", export_set, NAMES("format")},
    {"GET", API_ROOT "/compare", show_comparison,
     NAMES("a", "b", "a_device", "b_device", "max_error")},
    {"GET", API_ROOT "/best", list_best, NAMES("kernel", "device", "shape", "max_error", PAGING)},

    {"GET", API_ROOT "/releases", list_releases, NAMES(PAGING)},
    {"POST", API_ROOT "/releases", add_release, NULL},
    {"GET", API_ROOT "/releases/{name}", show_release, NULL},
    {"GET", API_ROOT "/releases/{name}/export", export_release, NAMES(EXPORTING)},

    {"GET", API_ROOT "/workers", list_workers, NAMES(PAGING)},
    {"GET", API_ROOT "/kernels", list_kernels, NULL},
    {"GET", API_ROOT "/formats", list_formats, NULL},
    {"POST", API_ROOT "/files/missing", find_missing_files, NULL},
    {"GET", PIECE, get_piece, NULL},
    {"PUT", PIECE, put_piece, NAMES("bytes")},
    {0}};

bool route_is_download(const Route *route) {
    return route->handle == export_results || route->handle == export_campaign ||
           route->handle == export_release || route->handle == export_set;
}
