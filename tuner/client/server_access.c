#include "tuner/client/server_access.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <curl/curl.h>
#include <stdlib.h>
#include <string.h>

#include "core/base/environment.h"
#include "core/base/files.h"
#include "core/formats/text_file.h"

enum { LONGEST_TOKEN = 512 };

// NULL if the URL has no such part. The caller frees it.
static char *part_of(CURLU *url, CURLUPart part) {
    char *found = NULL;
    char *copy = curl_url_get(url, part, &found, 0) == CURLUE_OK ? string_copy(found) : NULL;
    curl_free(found);
    return copy;
}

static bool is_loopback(const char *host) {
    struct in_addr address;
    return strcasecmp(host, "localhost") == 0 || string_equal(host, "[::1]") ||
           (inet_pton(AF_INET, host, &address) == 1 && ntohl(address.s_addr) >> 24 == 127);
}

static bool read_url(ServerAccess *access, CURLU *parsed, const char *url, Error *error) {
    if (strchr(url, '@'))
        return fail(error, ERROR_INPUT,
                    "a server's URL takes no user or password; set $TILETUNE_TOKEN or give "
                    "--token-file");
    bool valid = !strpbrk(url, "?#") &&
                 (strncasecmp(url, "http://", 7) == 0 || strncasecmp(url, "https://", 8) == 0) &&
                 curl_url_set(parsed, CURLUPART_URL, url, 0) == CURLUE_OK;
    AUTO_FREE char *host = valid ? part_of(parsed, CURLUPART_HOST) : NULL;
    access->url = host ? part_of(parsed, CURLUPART_URL) : NULL;
    if (!access->url)
        return fail(error, ERROR_INPUT,
                    "\"%s\" is not a server's URL, such as https://tuning.example.com:8443", url);
    for (size_t length = strlen(access->url); access->url[length - 1] == '/';)
        access->url[--length] = '\0';
    access->on_loopback = is_loopback(host);
    return true;
}

static bool read_token(ServerAccess *access, const char *path, Error *error) {
    AUTO_TEXT Text text = {0};
    if (path && !text_file_read(path, "token file", LARGEST_FILE, &text, error))
        return false;
    const char *start = path ? text_string(&text) : environment_value("TILETUNE_TOKEN");
    if (!start)
        return true;
    start += strspn(start, " \t\r\n");
    size_t length = 0;
    while (isgraph((unsigned char)start[length]))
        length++;
    const char *rest = start + length + strspn(start + length, " \t\r\n");
    if (!length || length > LONGEST_TOKEN || *rest)
        return fail(error, ERROR_INPUT,
                    "%s must hold one token and nothing else, as `tiletune grant read` or "
                    "`tiletune grant write` gave it",
                    path ? path : "$TILETUNE_TOKEN");
    access->token = string_printf("%.*s", (int)length, start);
    return true;
}

bool server_access_read(ServerAccess *access, const char *url, const char *token_file,
                        Error *error) {
    *access = (ServerAccess){.ca_file = environment_value("TILETUNE_CA_FILE")};
    CURLU *parsed = curl_url();
    bool read = read_url(access, parsed, url, error) && read_token(access, token_file, error);
    curl_url_cleanup(parsed);
    return read &&
           (!access->token || access->on_loopback || string_starts_with(access->url, "https:") ||
            fail(error, ERROR_INPUT,
                 "a token is never sent over plain http beyond this machine, as to %s; "
                 "use https",
                 access->url));
}

void server_access_free(ServerAccess *access) {
    free(access->url);
    free(access->token);
}
