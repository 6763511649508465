// What a fleet's campaign came to.
#pragma once

#include "tuner/client/client.h"

// A line for each device or shape that it left without a winner.
void write_uncovered(const json_t *campaign, Text *text);
// Prints the winners and the drift of a campaign that has ended, and says what is uncovered. Fails
// with its exit status, unless that is 0.
bool report_outcome(const Arguments *arguments, Client *client, const json_t *campaign,
                    Error *error);
