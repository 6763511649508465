// What the API answers. A test compares the routes with web/openapi.json.
#pragma once

#include "web/routes/call.h"

typedef struct {
    const char *method, *path; // a segment in braces stands for any
    Handler *handle;
    const char *const *options; // the query's parameters; may be NULL
} Route;

extern const Route routes[]; // ends with a zeroed one
bool route_is_download(const Route *route);

Handler list_campaigns, show_campaign, submit_campaign, delete_campaign;
Handler pause_campaign, resume_campaign, cancel_campaign, show_package, list_rows;
Handler list_releases, show_release, add_release;
Handler list_formats, export_campaign, export_release, export_results;
Handler find_missing_files, get_piece, put_piece;
Handler show_health, show_description, show_session, open_events, list_kernels, list_workers,
    show_metrics;
Handler list_overviews, show_overview, show_roofline, show_comparison, list_best;
Handler show_winner, show_history, list_points, show_importance, show_heatmap, list_failures;
Handler list_trials, show_trial, show_set, export_set;

// What routes need of each other.

// Stores a built-in kernel's files, and gives its descriptor.
json_t *upload_builtin(Database *database, const char *name, Error *error);
