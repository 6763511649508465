#include "search/compiler_reports.h"

#include <math.h>

void compiler_reports_add(CompilerReports *reports, const Spec *spec, Point point,
                          Outcome outcome) {
    if (!(outcome.registers > 0))
        return;
    value_tallies_add(&reports->log_registers, spec, point, log(outcome.registers));
    value_tallies_add(&reports->log_spills, spec, point, log1p(outcome.spill_bytes));
}

void compiler_reports_copy(CompilerReports *copy, const CompilerReports *reports,
                           const Spec *spec) {
    value_tallies_copy(&copy->log_registers, &reports->log_registers, spec);
    value_tallies_copy(&copy->log_spills, &reports->log_spills, spec);
}

void compiler_reports_free(CompilerReports *reports) {
    value_tallies_free(&reports->log_registers);
    value_tallies_free(&reports->log_spills);
}

static double predict(const ValueTallies *logs, const Spec *spec, uint64_t compiled, Point point) {
    return value_tallies_mean(logs) + value_tallies_excess(logs, spec, compiled, point);
}

void compiler_reports_predict(const CompilerReports *reports, const Spec *spec, uint64_t compiled,
                              Point point, LaunchFacts *facts) {
    static const double MOST_REGISTERS = 255, MOST_LOG_SPILLS = 12;
    if (reports->log_registers.all.count == 0)
        return;
    double registers = exp(predict(&reports->log_registers, spec, compiled, point));
    facts->registers = (float)fmax(fmin(registers, MOST_REGISTERS), 1);
    double spills = predict(&reports->log_spills, spec, compiled, point);
    facts->spill_bytes = (float)expm1(fmin(fmax(spills, 0), MOST_LOG_SPILLS));
}
