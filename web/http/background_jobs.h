// The thread that does what no request asks for: it sends the webhook, and drops abandoned uploads.
#pragma once

#include "core/base/error.h"

typedef struct BackgroundJobs BackgroundJobs;

// `database` is a connection string, and `webhook` may be NULL. Both are copied.
BackgroundJobs *background_jobs_start(const char *database, const char *webhook, Error *error);
void background_jobs_stop(BackgroundJobs *background_jobs); // and frees it; accepts NULL
