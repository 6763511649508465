// What `tune` and `submit` share: the options that describe a campaign and its budget.
#pragma once

#include "core/campaign/settings.h"
#include "search/strategies.h"
#include "tuner/cli/arguments.h"
#include "tuner/cli/timeout_options.h"

// clang-format off
#define CAMPAIGN_OPTIONS                                                                           \
    {"--name", "NAME", .help = "the campaign's name; the same name resumes"},                      \
    {"--shape", "K=V,...", "tune this shape instead of the spec's; may be repeated",               \
     .repeats = true},                                                                             \
    {"--shapes", "FILE", "tune the shapes in this CSV or JSON file; may be repeated",              \
     .repeats = true},                                                                             \
    {"--inputs", "FILE", .help = "fill the tensors that this safetensors or .npz file names"},     \
    {"--strategy", "NAME", .help = STRATEGY_HELP, .choices = strategy_names},                     \
    {"--trials", "N", .help = "configurations for each shape and device model, in all"},           \
    {"--time", "DURATION", .help = "how long this run may take, as in 90s or 10m"},                \
    {"--patience", "N", .help = "end a shape's search after N trials without a gain"},             \
    {"--give-up-after", "N", .help = "failures with nothing working (default 50; 0: never)"},      \
    {"--frontier", .help = "search the whole speed-error frontier, not one budget"},               \
    {"--no-transfer", .help = "ignore what other shapes and campaigns measured"},                     \
    {"--seed", "N", .help = "of the search and the inputs (default 0)"},                           \
    {"--max-error", "E", .help = "the error budget (default: the spec's)"},                        \
    {"--timing", "MODE",                                                                           \
     .help = "cold (a GPU's default), warm (a CPU's), rotating (a model's), cold-graph or "     \
             "warm-graph",                                                                         \
     .choices = timing_mode_names},                                                                \
    {"--objective", "NAME", .help = "what to minimise: time (the default) or energy",              \
     .choices = objective_names},                                                                  \
    {"--max-slowdown", "PERCENT",                                                                  \
     .help = "how much slower than the fastest a winner by energy may be (default 50)"},           \
    TIMEOUT_OPTIONS
// clang-format on

// All but the shapes, which cannot be read without a spec.
bool read_campaign_settings(const Arguments *arguments, CampaignSettings *settings, Error *error);

// Free what these fill in whether or not they succeed.

// Loads the kernel that the first operand names. The name stays NULL if none is given.
bool read_campaign(const Arguments *arguments, Campaign *campaign, Given *given, Error *error);
// What only a fleet has keeps its default. The spec may be NULL.
bool read_budget(const Arguments *arguments, const Spec *spec, SubmitOptions *submit_options,
                 Error *error);
