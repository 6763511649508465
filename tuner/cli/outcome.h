// Prints how a fleet's campaign ended.
#pragma once

#include "tuner/cli/arguments.h"
#include "tuner/client/client.h"

// A line for each device or shape that it left without a winner.
void write_uncovered(const json_t *campaign, Text *text);
// --wait: follows a campaign to its end, prints its winners and drift, and says what is uncovered.
// Fails with the campaign's exit status, unless that is 0.
bool wait_and_print_outcome(const Arguments *arguments, Client *client, json_t *submitted,
                            Error *error);
