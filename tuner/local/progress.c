#include "tuner/local/progress.h"

#include <stdio.h>
#include <stdlib.h>

#include "core/base/clock.h"
#include "tuner/common/console.h"
#include "tuner/local/run_progress.h"

static const double TERMINAL_INTERVAL = 0.2, LOG_INTERVAL = 10;

Progress progress_start(double deadline) {
    return (Progress){clock_now(), deadline, clock_now(), .on_terminal = stderr_is_terminal()};
}

static char *summary_line(const Progress *progress, const CampaignRun *run) {
    RunTotals totals = run_totals(run);
    double rate = (double)run_trials(run) / (clock_now() - progress->started);
    double left = progress->deadline - clock_now();
    if (totals.has_goal && rate > 0)
        left = fmin(left, (double)(totals.goal - totals.measured) / rate);
    Text line = {0};
    text_printf(&line, "%llu", (unsigned long long)totals.measured);
    if (totals.has_goal)
        text_printf(&line, " of %llu", (unsigned long long)totals.goal);
    text_printf(&line, " trials done, %llu failed", (unsigned long long)totals.failed);
    if (totals.shapes > MOST_SHAPES_AT_ONCE)
        text_printf(&line, ", %zu of %zu shapes done", totals.shapes_done, totals.shapes);
    if (!totals.is_searching) {
        text_add(&line, "; checking and timing the finalists");
        return text_take(&line);
    }
    text_printf(&line, ", %.1f/s", rate);
    AUTO_FREE char *duration = duration_text(left);
    if (isfinite(left))
        text_printf(&line, ", %s left", duration);
    return text_take(&line);
}

static char *best_line(const TargetTuner *tuner) {
    AUTO_FREE char *shape = shape_to_text(tuner->target.shape);
    if (!tuner->best_config)
        return string_printf("  %s: no best yet", shape);
    AUTO_FREE char *config = settings_to_text(tuner->best_config);
    return string_printf("  %s: best %.4g ms, %s", shape, tuner->best_ms, config);
}

static void add_erasure(Progress *progress, Text *screen) {
    if (progress->lines_drawn)
        text_printf(screen, "\r\033[%dA\033[J", progress->lines_drawn);
    progress->lines_drawn = 0;
}

void progress_erase(Progress *progress) {
    AUTO_TEXT Text screen = {0};
    add_erasure(progress, &screen);
    fputs(text_string(&screen), stderr);
}

// Returns whether there was room.
static bool add_line(Progress *progress, Text *screen, TerminalSize size, const char *line) {
    if ((size_t)progress->lines_drawn + 1 >= size.rows)
        return false;
    AUTO_FREE char *fitted = string_printable(line, size.columns - 1);
    text_printf(screen, "%s\n", fitted);
    progress->lines_drawn++;
    return true;
}

void progress_show(Progress *progress, const CampaignRun *run) {
    if (clock_now() - progress->last_shown <
        (progress->on_terminal ? TERMINAL_INTERVAL : LOG_INTERVAL))
        return;
    progress->last_shown = clock_now();
    AUTO_FREE char *summary = summary_line(progress, run);
    if (!progress->on_terminal) {
        fprintf(stderr, "%s\n", summary);
        return;
    }
    // A line that wrapped or scrolled away could not be erased, so all must fit.
    TerminalSize size = terminal_size();
    AUTO_TEXT Text screen = {0};
    add_erasure(progress, &screen);
    bool has_room = add_line(progress, &screen, size, summary);
    for (size_t i = 0; i < run->device_run_count; i++) {
        for (size_t j = 0; has_room && j < run->device_runs[i]->tuner_count; j++) {
            AUTO_FREE char *best = best_line(run->device_runs[i]->tuners[j]);
            has_room = add_line(progress, &screen, size, best);
        }
    }
    fputs(text_string(&screen), stderr);
}
