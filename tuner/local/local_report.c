#include "tuner/local/local_report.h"

#include "core/base/clock.h"
#include "db/campaigns.h"
#include "tuner/local/run_progress.h"

static const double PUBLISH_SECONDS = 1;

static void publish(const CampaignRun *run, const char *state, double rate) {
    Error ignored;
    if (!run->setup.budget.required) // a run that only measures for an export is not reported
        campaigns_report_run(run->setup.database, run->setup.campaign, state,
                             report_progress(run, rate),
                             run->failure.kind ? run->failure.message : "", &ignored);
}

void local_report_update(LocalReport *report, const CampaignRun *run) {
    double elapsed = clock_now() - report->published_at;
    if (elapsed < PUBLISH_SECONDS)
        return;
    uint64_t trials = run_trials(run);
    if (report->published_at > 0)
        report->rate = smooth_rate(report->rate, report->trials, trials, elapsed);
    report->published_at += elapsed;
    report->trials = trials;
    publish(run, "running", report->rate);
}

void local_report_end(const CampaignRun *run, bool was_stopped) {
    publish(run, run->failure.kind ? "failed" : was_stopped ? "stopped" : "done", 0);
}
