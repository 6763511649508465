// Requests to a server, through libcurl. Redirects are never followed, and a token never travels in
// the clear beyond this machine.
#pragma once

#include "web/routes/api.h"

typedef struct Remote Remote;

// Connects only when asked to send. The token is in `token_file`, or if that is NULL in
// $TILETUNE_TOKEN, if there is one.
Remote *remote_open(const char *url, const char *token_file, Error *error);
void remote_close(Remote *remote); // accepts NULL

// Fails on any answer but a success, and then leaves `answer` empty.
bool remote_send(Remote *remote, const ApiRequest *request, Text *answer, Error *error);
// From now on a request ends early, with ERROR_SIGNAL, if signals_take has one for this descriptor.
void remote_heed_signals(Remote *remote, int signals);
// The seconds by which the server's clock was ahead of this machine's, at its last answer.
double remote_clock_lead(const Remote *remote);
