#include "web/caretaker.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>

#include "core/clock.h"
#include "core/log.h"
#include "db/endings.h"
#include "db/files.h"
#include "web/webhook.h"

static const double ROUND_SECONDS = 0.2, NAP_SECONDS = 0.02, SWEEP_SECONDS = 3600;

struct Caretaker {
    char *address, *url;
    pthread_t thread;
    atomic_bool stopping;
    Database *database; // NULL while it is away
    Webhook webhook;
    double next_sweep;
};

static bool connect_if_need_be(Caretaker *caretaker, Error *error) {
    if (caretaker->database)
        return true;
    caretaker->database = database_open(caretaker->address, error);
    return caretaker->database && (!caretaker->url || endings_attend(caretaker->database, error));
}

static bool do_round(Caretaker *caretaker, Error *error) {
    if (!connect_if_need_be(caretaker, error) ||
        !(caretaker->url ? webhook_deliver(&caretaker->webhook, caretaker->database, error)
                         : endings_forget_unattended(caretaker->database, error)))
        return false;
    if (clock_now() < caretaker->next_sweep)
        return true;
    caretaker->next_sweep = clock_now() + SWEEP_SECONDS;
    return files_drop_abandoned(caretaker->database, error);
}

static void *take_care(void *context) {
    Caretaker *caretaker = context;
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, NULL); // libcurl's TLS can raise SIGPIPE
    Error error;
    for (bool was_good = true; !caretaker->stopping;) {
        bool good = do_round(caretaker, &error);
        if (!good) {
            if (was_good)
                log_event(LOG_ERROR, "caretaker_stalled",
                          json_pack("{so}", "message", json_printable(error.message)));
            database_close(caretaker->database);
            caretaker->database = NULL;
        }
        was_good = good;
        for (double until = clock_now() + ROUND_SECONDS;
             clock_now() < until && !caretaker->stopping;)
            clock_sleep(NAP_SECONDS);
    }
    if (caretaker->database && !caretaker->url)
        endings_forget_unattended(caretaker->database, &error);
    return NULL;
}

static void free_caretaker(Caretaker *caretaker) {
    database_close(caretaker->database);
    json_decref(caretaker->webhook.retries);
    free(caretaker->address);
    free(caretaker->url);
    free(caretaker);
}

Caretaker *caretaker_start(const char *database, const char *webhook, Error *error) {
    Caretaker *caretaker = allocate(1, sizeof *caretaker);
    caretaker->address = string_copy(database);
    caretaker->url = webhook ? string_copy(webhook) : NULL;
    caretaker->webhook = (Webhook){.url = caretaker->url, .stopping = &caretaker->stopping};
    if (connect_if_need_be(caretaker, error)) {
        errno = pthread_create(&caretaker->thread, NULL, take_care, caretaker);
        if (!errno)
            return caretaker;
        error_from_errno(error, ERROR_ENVIRONMENT, "could not start a thread");
    }
    free_caretaker(caretaker);
    return NULL;
}

void caretaker_stop(Caretaker *caretaker) {
    if (!caretaker)
        return;
    caretaker->stopping = true;
    pthread_join(caretaker->thread, NULL);
    free_caretaker(caretaker);
}
