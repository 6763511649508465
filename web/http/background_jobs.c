#include "web/http/background_jobs.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>

#include "core/base/clock.h"
#include "core/base/log.h"
#include "db/files.h"
#include "db/webhook_queue.h"
#include "web/http/webhook.h"

static const double ROUND_SECONDS = 0.2, NAP_SECONDS = 0.02, SWEEP_SECONDS = 3600;

struct BackgroundJobs {
    char *address, *url;
    pthread_t thread;
    atomic_bool stopping;
    Database *database; // NULL while it is away
    Webhook webhook;
    double next_sweep;
};

static bool connect_if_need_be(BackgroundJobs *background_jobs, Error *error) {
    if (background_jobs->database)
        return true;
    background_jobs->database = database_open(background_jobs->address, error);
    return background_jobs->database &&
           (!background_jobs->url || webhook_queue_attend(background_jobs->database, error));
}

static bool do_round(BackgroundJobs *background_jobs, Error *error) {
    if (!connect_if_need_be(background_jobs, error) ||
        !(background_jobs->url
              ? webhook_deliver(&background_jobs->webhook, background_jobs->database, error)
              : webhook_queue_forget_unattended(background_jobs->database, error)))
        return false;
    if (clock_now() < background_jobs->next_sweep)
        return true;
    background_jobs->next_sweep = clock_now() + SWEEP_SECONDS;
    return files_drop_abandoned(background_jobs->database, error);
}

static void *take_care(void *context) {
    BackgroundJobs *background_jobs = context;
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, NULL); // libcurl's TLS can raise SIGPIPE
    Error error;
    for (bool was_good = true; !background_jobs->stopping;) {
        bool good = do_round(background_jobs, &error);
        if (!good) {
            if (was_good)
                log_event(LOG_ERROR, "caretaker_stalled",
                          json_pack("{so}", "message", json_printable(error.message)));
            database_close(background_jobs->database);
            background_jobs->database = NULL;
        }
        was_good = good;
        for (double until = clock_now() + ROUND_SECONDS;
             clock_now() < until && !background_jobs->stopping;)
            clock_sleep(NAP_SECONDS);
    }
    if (background_jobs->database && !background_jobs->url)
        webhook_queue_forget_unattended(background_jobs->database, &error);
    return NULL;
}

static void free_background_jobs(BackgroundJobs *background_jobs) {
    database_close(background_jobs->database);
    json_decref(background_jobs->webhook.retries);
    free(background_jobs->address);
    free(background_jobs->url);
    free(background_jobs);
}

BackgroundJobs *background_jobs_start(const char *database, const char *webhook, Error *error) {
    BackgroundJobs *background_jobs = allocate(1, sizeof *background_jobs);
    background_jobs->address = string_copy(database);
    background_jobs->url = webhook ? string_copy(webhook) : NULL;
    background_jobs->webhook =
        (Webhook){.url = background_jobs->url, .stopping = &background_jobs->stopping};
    if (connect_if_need_be(background_jobs, error)) {
        errno = pthread_create(&background_jobs->thread, NULL, take_care, background_jobs);
        if (!errno)
            return background_jobs;
        error_from_errno(error, ERROR_ENVIRONMENT, "could not start a thread");
    }
    free_background_jobs(background_jobs);
    return NULL;
}

void background_jobs_stop(BackgroundJobs *background_jobs) {
    if (!background_jobs)
        return;
    background_jobs->stopping = true;
    pthread_join(background_jobs->thread, NULL);
    free_background_jobs(background_jobs);
}
