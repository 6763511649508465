// What the compiler has said of the configurations so far, and what it will likely say of others.
#pragma once

#include "search/inputs.h"
#include "search/value_tallies.h"

// A zeroed one is empty.
typedef struct {
    ValueTallies log_registers, log_spills;
} CompilerReports;

void compiler_reports_add(CompilerReports *reports, const Spec *spec, Point point, Outcome outcome);
void compiler_reports_copy(CompilerReports *copy, const CompilerReports *reports, const Spec *spec);
void compiler_reports_free(CompilerReports *reports);
// Sets the registers and the spills, unless there has been no report. `compiled` has a bit for each
// parameter that changes the binary.
void compiler_reports_predict(const CompilerReports *reports, const Spec *spec, uint64_t compiled,
                              Point point, LaunchFacts *facts);
