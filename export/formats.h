// The ways to write a campaign out. Each appends to `text`, and gives the same bytes for the same
// results. docs/results.md and docs/header.md describe them.
#pragma once

#include "core/campaign.h"

// Every configuration.
void write_results_table(const Results *results, Text *text);
void write_results_json(const Results *results, Text *text);
void write_results_csv(const Results *results, Text *text);
void write_results_t4(const Results *results, Text *text);
void write_results_cache(const Results *results, Text *text); // there must be exactly one target
json_t *row_to_json(const Target *target, const Row *row);

// The winner of each target, under the campaign's budget.
void write_winners_table(const Results *results, Text *text);
void write_winners_json(const Results *results, Text *text);

// The whole frontier of each target.
void write_frontier_table(const Results *results, Text *text);

// The frontier of each target, up to the campaign's budget. At least one row must meet it.
void write_header(const Results *results, Text *text);
