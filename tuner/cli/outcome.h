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
// The same for the campaigns of a set, as the API gave them.
bool wait_and_print_set(const Arguments *arguments, Client *client, const char *name,
                        const json_t *campaigns, Error *error);
bool print_set_summary(const Arguments *arguments, const json_t *summary, Error *error);
