// What `tune` does alike for a kernel and for a model, before and after the runs.
#pragma once

#include "tuner/cli/arguments.h"
#include "tuner/local/local_run.h"

// Sets the run's settings, budget and limits. It leaves zero in the limits that were not given.
// The spec may be NULL.
bool tuning_read_limits(const Arguments *arguments, const Spec *spec, LocalRun *run, Error *error);
// Completes the limits for the run's devices, and checks the campaign's shapes on each.
bool tuning_check_devices(const Campaign *campaign, LocalRun *run, Error *error);

// Says which targets have no winner, and returns how many.
size_t tuning_report_gaps(const Results *results);
// These succeed if the number after the name is 0.
bool tuning_refuse_stop(const char *name, int stop_signal, Error *error);
bool tuning_refuse_gaps(const char *name, size_t gaps, size_t targets, Error *error);
// Writes the header, if --output asks for one.
bool tuning_export(const Arguments *arguments, const char *name, Error *error);
