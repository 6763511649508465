#include "tuner/client/remote.h"

#include <curl/curl.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "core/base/process.h"
#include "core/base/version.h"
#include "tuner/client/server_access.h"
#include "web/api_reading.h"

enum { LARGEST_ANSWER = 1 << 30, CONNECT_SECONDS = 15, SILENT_SECONDS = 300 };

struct Remote {
    ServerAccess access;
    CURL *curl;
    char fault[CURL_ERROR_SIZE];
    int signals, stop_signal;
    double clock_lead;
};

static size_t take_body(char *bytes, size_t size, size_t count, void *context) {
    Text *body = context;
    if (body->length + size * count > LARGEST_ANSWER)
        return 0;
    text_append(body, bytes, size * count);
    return size * count;
}

static size_t take_header(char *bytes, size_t size, size_t count, void *context) {
    AUTO_FREE char *line = string_printf("%.*s", (int)(size * count), bytes);
    time_t date = strncasecmp(line, "date:", 5) == 0 ? curl_getdate(line + 5, NULL) : -1;
    if (date >= 0)
        ((Remote *)context)->clock_lead = difftime(date, time(NULL));
    return size * count;
}

static int check_signals(void *context, curl_off_t to_get, curl_off_t got, curl_off_t to_send,
                         curl_off_t sent) {
    (void)to_get, (void)got, (void)to_send, (void)sent;
    Remote *remote = context;
    if (remote->signals >= 0 && !remote->stop_signal)
        remote->stop_signal = signals_take(remote->signals);
    return remote->stop_signal != 0;
}

static void configure(Remote *remote) {
    CURL *curl = remote->curl;
    curl_easy_setopt(curl, CURLOPT_USERAGENT, "tiletune/" TILETUNE_VERSION);
    curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, (long)CONNECT_SECONDS);
    curl_easy_setopt(curl, CURLOPT_LOW_SPEED_LIMIT, 1L);
    curl_easy_setopt(curl, CURLOPT_LOW_SPEED_TIME, (long)SILENT_SECONDS);
    curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, remote->fault);
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, take_body);
    curl_easy_setopt(curl, CURLOPT_HEADERFUNCTION, take_header);
    curl_easy_setopt(curl, CURLOPT_HEADERDATA, remote);
    curl_easy_setopt(curl, CURLOPT_XFERINFOFUNCTION, check_signals);
    curl_easy_setopt(curl, CURLOPT_XFERINFODATA, remote);
    curl_easy_setopt(curl, CURLOPT_NOPROGRESS, 0L);
    if (remote->access.on_loopback) // or $http_proxy would carry the token off this machine
        curl_easy_setopt(curl, CURLOPT_PROXY, "");
    if (remote->access.ca_file) {
        curl_easy_setopt(curl, CURLOPT_CAINFO, remote->access.ca_file);
        curl_easy_setopt(curl, CURLOPT_CAPATH, NULL);
    }
}

Remote *remote_open(const char *url, const char *token_file, Error *error) {
    Remote *remote = allocate(1, sizeof *remote);
    remote->signals = -1;
    if (!server_access_read(&remote->access, url, token_file, error) ||
        !((remote->curl = curl_easy_init()) ||
          fail(error, ERROR_ENVIRONMENT, "could not start libcurl"))) {
        remote_close(remote);
        return NULL;
    }
    configure(remote);
    return remote;
}

void remote_close(Remote *remote) {
    if (!remote)
        return;
    curl_easy_cleanup(remote->curl);
    server_access_free(&remote->access);
    free(remote);
}

void remote_heed_signals(Remote *remote, int signals) {
    remote->signals = signals;
}

double remote_clock_lead(const Remote *remote) {
    return remote->clock_lead;
}

static CURLcode perform(Remote *remote, const ApiRequest *request, Text *answer) {
    CURL *curl = remote->curl;
    AUTO_FREE char *url = string_printf("%s%s", remote->access.url, request->target);
    struct curl_slist *headers = NULL;
    if (remote->access.token) {
        AUTO_FREE char *line = string_printf("Authorization: Bearer %s", remote->access.token);
        headers = curl_slist_append(headers, line);
    }
    curl_easy_setopt(curl, CURLOPT_HTTPGET, 1L);
    if (!string_equal(request->method, "GET")) {
        const Text *body = request->body ? request->body : &(Text){0};
        curl_easy_setopt(curl, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)body->length);
        curl_easy_setopt(curl, CURLOPT_POSTFIELDS, text_string(body));
        headers = curl_slist_append(headers, string_equal(request->method, "PUT")
                                                 ? "Content-Type: application/octet-stream"
                                                 : "Content-Type: application/json");
    }
    curl_easy_setopt(curl, CURLOPT_CUSTOMREQUEST, request->method);
    curl_easy_setopt(curl, CURLOPT_URL, url);
    curl_easy_setopt(curl, CURLOPT_PATH_AS_IS, 1L); // a name such as ".." is not a step in the path
    curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, answer);
    *remote->fault = '\0';
    CURLcode code = curl_easy_perform(curl);
    curl_slist_free_all(headers);
    return code;
}

static void explain_failure(const Remote *remote, CURLcode code, Error *error) {
    AUTO_FREE char *cause =
        string_printable(*remote->fault ? remote->fault : curl_easy_strerror(code), SIZE_MAX);
    if (remote->stop_signal)
        error_set(error, (ErrorKind)(ERROR_SIGNAL + remote->stop_signal), "stopped");
    else if (code == CURLE_SSL_CACERT_BADFILE && remote->access.ca_file)
        error_set(error, ERROR_INPUT, "$TILETUNE_CA_FILE: %s", cause);
    else
        error_set(error, ERROR_ENVIRONMENT, "could not reach %s: %s%s", remote->access.url, cause,
                  code == CURLE_PEER_FAILED_VERIFICATION
                      ? "; $TILETUNE_CA_FILE may name the certificate to trust"
                      : "");
}

static void explain_refusal(const Remote *remote, long status, const Text *answer, Error *error) {
    if (status < 400) {
        error_set(error, ERROR_INPUT,
                  "%s redirects (status %ld), which is not followed; give the server's own URL",
                  remote->access.url, status);
        return;
    }
    api_read_error((int)status, answer, error);
    if (status == 401 && !remote->access.token)
        error_set(error, ERROR_INPUT, "%s; set $TILETUNE_TOKEN or give --token-file",
                  error->message);
    else if (status == 401 || status == 403 || status == 413)
        error->kind = ERROR_INPUT; // also when a proxy sends the refusal
}

bool remote_send(Remote *remote, const ApiRequest *request, Text *answer, Error *error) {
    CURLcode code = perform(remote, request, answer);
    long status = 0;
    curl_easy_getinfo(remote->curl, CURLINFO_RESPONSE_CODE, &status);
    if (code == CURLE_OK && status / 100 == 2)
        return true;
    if (code == CURLE_OK)
        explain_refusal(remote, status, answer, error);
    else
        explain_failure(remote, code, error);
    text_free(answer);
    return false;
}
