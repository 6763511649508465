#include "web/http/webhook.h"

#include <curl/curl.h>
#include <math.h>

#include "core/base/clock.h"
#include "core/base/log.h"
#include "core/base/version.h"
#include "db/webhook_queue.h"

enum { TIMEOUT_SECONDS = 10, FIRST_DELAY = 1, LONGEST_DELAY = 600 };

bool webhook_check_url(const char *url, Error *error) {
    CURLU *parsed = curl_url();
    bool sound = (string_starts_with(url, "http://") || string_starts_with(url, "https://")) &&
                 curl_url_set(parsed, CURLUPART_URL, url, 0) == CURLUE_OK;
    curl_url_cleanup(parsed);
    return sound || fail(error, ERROR_INPUT, "--webhook must be an http:// or https:// URL");
}

static size_t discard(char *bytes, size_t size, size_t count, void *unused) {
    (void)bytes, (void)unused;
    return size * count;
}

static int should_stop(void *webhook, curl_off_t to_get, curl_off_t got, curl_off_t to_send,
                       curl_off_t sent) {
    (void)to_get, (void)got, (void)to_send, (void)sent;
    return *((const Webhook *)webhook)->stopping;
}

// The URL stays out of the error, since it often holds a secret.
static bool post(const Webhook *webhook, const json_t *campaign, Error *error) {
    json_auto_t *json = json_pack("{ss sO}", "event", "campaign_ended", "campaign", campaign);
    AUTO_FREE char *body = json_to_line(json);
    struct curl_slist *headers = curl_slist_append(NULL, "Content-Type: application/json");
    headers = curl_slist_append(headers, "Expect:");
    CURL *curl = curl_easy_init();
    curl_easy_setopt(curl, CURLOPT_URL, webhook->url);
    curl_easy_setopt(curl, CURLOPT_POSTFIELDS, body);
    curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers);
    curl_easy_setopt(curl, CURLOPT_USERAGENT, "tiletune/" TILETUNE_VERSION);
    curl_easy_setopt(curl, CURLOPT_TIMEOUT, (long)TIMEOUT_SECONDS);
    curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, discard);
    curl_easy_setopt(curl, CURLOPT_XFERINFOFUNCTION, should_stop);
    curl_easy_setopt(curl, CURLOPT_XFERINFODATA, webhook);
    curl_easy_setopt(curl, CURLOPT_NOPROGRESS, 0L);
    CURLcode outcome = curl_easy_perform(curl);
    long status = 0;
    curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &status);
    curl_easy_cleanup(curl);
    curl_slist_free_all(headers);
    return status / 100 == 2 ||
           (status ? fail(error, ERROR_ENVIRONMENT, "it answered with status %ld", status)
                   : fail(error, ERROR_ENVIRONMENT, "%s", curl_easy_strerror(outcome)));
}

// Gives whether it was delivered, and otherwise puts the next try off.
static bool attempt(const Webhook *webhook, const json_t *campaign, json_t *retry) {
    Error error;
    const char *name = json_text_at(campaign, "name");
    if (post(webhook, campaign, &error)) {
        log_event(LOG_INFO, "webhook_sent", json_pack("{ss}", "campaign", name));
        return true;
    }
    double delay = fmin(fmax(2 * json_number_at(retry, "delay"), FIRST_DELAY), LONGEST_DELAY);
    json_object_update_new(retry, json_pack("{sf sf}", "delay", delay, "due", clock_now() + delay));
    log_event(LOG_WARNING, "webhook_failed",
              json_pack("{ss ss sf}", "campaign", name, "message", error.message, "retry_seconds",
                        delay));
    return false;
}

static bool deliver(const Webhook *webhook, Database *database, json_t *ending, json_t *retry,
                    Error *error) {
    json_auto_t *campaign = webhook_queue_take(database, ending, error);
    bool delivered = json_is_object(campaign) && attempt(webhook, campaign, retry);
    return campaign && webhook_queue_release(database, ending, delivered, error);
}

bool webhook_deliver(Webhook *webhook, Database *database, Error *error) {
    if (!webhook_queue_keep_all(database, error))
        return false;
    json_auto_t *expired = webhook_queue_expire(database, error);
    json_auto_t *queued = expired ? webhook_queue_list(database, error) : NULL;
    size_t index;
    json_t *item;
    json_array_foreach (expired, index, item)
        log_event(LOG_ERROR, "webhook_abandoned", json_pack("{sO}", "campaign", item));
    if (!queued)
        return false;
    json_auto_t *earlier = webhook->retries;
    webhook->retries = json_object();
    json_array_foreach (queued, index, item) {
        AUTO_FREE char *key = json_to_line(item);
        json_t *retry = json_object_get(earlier, key);
        retry = retry ? json_incref(retry) : json_pack("{sf sf}", "delay", 0.0, "due", 0.0);
        json_object_set_new(webhook->retries, key, retry);
        if (!*webhook->stopping && json_number_at(retry, "due") <= clock_now() &&
            !deliver(webhook, database, item, retry, error))
            return false;
    }
    return true;
}
