#include "tuner/client/follow.h"

#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "core/base/clock.h"
#include "core/base/files.h"
#include "core/base/process.h"
#include "tuner/client/campaign_text.h"
#include "tuner/common/console.h"

static const double SHORTEST_PAUSE = 0.05, LONGEST_PAUSE = 1, LOG_INTERVAL = 10;
static const double REST_PER_LOOK = 4; // a campaign of many shapes is costly to describe
// A coordinator ends a campaign at its deadline, and until then updates it every second.
static const double SILENCE_SECONDS = 30;
static const double LONGEST_ABSENCE = 600; // of the server, for a campaign that has no deadline

typedef struct {
    Client *client;
    json_t *campaign; // as last seen
    int signals;
    double started, last_answer, last_shown;
    double last_look; // the seconds that it took
    bool away, on_terminal, line_drawn;
    Digest shown; // of the state and what it waited for
} Follower;

static void erase_line(Follower *follower) {
    if (follower->line_drawn)
        fputs("\r\033[K", stderr);
    follower->line_drawn = false;
}

static void show_progress(Follower *follower) {
    const char *state = json_text_at(follower->campaign, "state");
    AUTO_FREE char *news = string_printf(
        "%s %s", state, string_equal(state, "queued") ? campaign_wait(follower->campaign) : "");
    Digest digest = hash_bytes(news, strlen(news));
    AUTO_FREE char *line = campaign_progress_line(follower->campaign);
    if (follower->on_terminal) {
        AUTO_FREE char *fitted = string_printable(line, terminal_size().columns - 1);
        fprintf(stderr, "\r%s\033[K", fitted);
        follower->line_drawn = true;
    } else if (!string_equal(digest.hex, follower->shown.hex) ||
               clock_now() - follower->last_shown >= LOG_INTERVAL) {
        say("%s", line);
        follower->last_shown = clock_now();
        follower->shown = digest;
    }
}

// By the server's clock. NaN if the campaign has no such time.
static double seconds_since(const Follower *follower, const char *key) {
    struct tm when = {0};
    if (!strptime(json_text_at(follower->campaign, key), "%Y-%m-%dT%H:%M:%S", &when))
        return NAN;
    const Remote *remote = follower->client->remote;
    return difftime(time(NULL), timegm(&when)) + (remote ? remote_clock_lead(remote) : 0);
}

static bool check_deadline(const Follower *follower, Error *error) {
    double overdue = seconds_since(follower, "deadline");
    if (!(overdue > SILENCE_SECONDS && seconds_since(follower, "updated_at") > SILENCE_SECONDS))
        return true;
    AUTO_FREE char *ago = duration_text(overdue);
    const char *cause = "no coordinator is alive to end it; is `tiletune serve` running?";
    if (follower->away)
        cause = "no coordinator can be reached";
    else if (string_equal(json_text_at(follower->campaign, "state"), "paused"))
        cause = "it is paused";
    return fail(error, ERROR_FAILED, "the deadline of campaign \"%s\" passed %s ago, and %s",
                json_text_at(follower->campaign, "name"), ago, cause);
}

static bool pause_or_stop(const Follower *follower, Error *error) {
    double seconds = fmin(LONGEST_PAUSE, SHORTEST_PAUSE + (clock_now() - follower->started) / 50);
    seconds = fmax(seconds, fmin(REST_PER_LOOK * follower->last_look, LOG_INTERVAL));
    poll(&(struct pollfd){.fd = follower->signals, .events = POLLIN}, 1, (int)(1000 * seconds));
    int stop = signals_take(follower->signals);
    return !stop || fail(error, (ErrorKind)(ERROR_SIGNAL + stop), "stopped");
}

static bool bear_absence(Follower *follower, const Error *cause, Error *error) {
    bool has_deadline = *json_text_at(follower->campaign, "deadline");
    if (cause->kind != ERROR_ENVIRONMENT ||
        (!has_deadline && clock_now() - follower->last_answer > LONGEST_ABSENCE))
        return fail(error, cause->kind, "%s", cause->message);
    erase_line(follower);
    if (!follower->away)
        say("Still waiting, though %s", cause->message);
    follower->away = true;
    return true;
}

static bool look_again(Follower *follower, Error *error) {
    Error cause;
    double began = clock_now();
    json_t *fresh = client_call_on(follower->client, "GET", "campaigns",
                                   json_text_at(follower->campaign, "name"), "", &cause);
    if (!fresh)
        return bear_absence(follower, &cause, error);
    if (follower->away)
        say("In touch again.");
    follower->away = false;
    follower->last_answer = clock_now();
    follower->last_look = follower->last_answer - began;
    json_decref(follower->campaign);
    follower->campaign = fresh;
    return true;
}

static bool wait_for_end(Follower *follower, Error *error) {
    while (!campaign_has_ended(follower->campaign)) {
        if (!follower->away)
            show_progress(follower);
        if (!check_deadline(follower, error) || !pause_or_stop(follower, error) ||
            !look_again(follower, error))
            return false;
    }
    return true;
}

static bool check_can_follow(const json_t *campaign, Error *error) {
    const char *name = json_text_at(campaign, "name");
    if (campaign_is_imported(campaign))
        return fail(error, ERROR_INPUT, "--wait: campaign \"%s\" was imported, and never runs",
                    name);
    if (string_equal(json_text_at(campaign, "state"), "local"))
        return fail(error, ERROR_INPUT, "--wait: campaign \"%s\" is `tune`'s, not a fleet's", name);
    return true;
}

json_t *follow_campaign(Client *client, json_t *campaign, Error *error) {
    const char *name = json_text_at(campaign, "name");
    if (!check_can_follow(campaign, error))
        return NULL;
    AUTO_CLOSE int signals = signals_open();
    if (client->remote)
        remote_heed_signals(client->remote, signals);
    Follower follower = {client,      json_incref(campaign), signals,
                         clock_now(), clock_now(),           .on_terminal = stderr_is_terminal()};
    bool ended = wait_for_end(&follower, error);
    erase_line(&follower);
    if (!ended && error->kind >= ERROR_SIGNAL)
        error_set(error, error->kind,
                  "stopped waiting; campaign \"%s\" goes on. `tiletune status --wait` follows it "
                  "again, and `tiletune cancel` ends it",
                  name);
    json_auto_t *last_seen = follower.campaign;
    return ended ? json_incref(last_seen) : NULL;
}
