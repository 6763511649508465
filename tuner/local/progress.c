#include "tuner/local/progress.h"

#include <stdio.h>
#include <stdlib.h>

#include "core/base/clock.h"
#include "tuner/common/console.h"

static const double TERMINAL_INTERVAL = 0.2, LOG_INTERVAL = 10;

typedef struct {
    uint64_t measured, failed, goal; // the goal is 0 if any target's is unknown
    bool searching;
} Totals;

static Totals add_up(TargetTuner *const *tuners, size_t count) {
    Totals totals = {0};
    bool known = true;
    for (size_t i = 0; i < count; i++) {
        const TargetTuner *tuner = tuners[i];
        totals.measured += tuner->measured;
        totals.failed += tuner->failed;
        totals.goal += tuner->goal > tuner->measured ? tuner->goal : tuner->measured;
        totals.searching |= !tuner->finished && (tuner->searching || !tuner->target.rows);
        known &= tuner->goal != 0;
    }
    totals.goal = known ? totals.goal : 0;
    return totals;
}

Progress progress_start(TargetTuner *const *tuners, size_t count, double deadline) {
    return (Progress){clock_now(), deadline, clock_now(), add_up(tuners, count).measured,
                      .on_terminal = stderr_is_terminal()};
}

static char *summary_line(const Progress *progress, Totals totals) {
    double rate =
        (double)(totals.measured - progress->resumed_from) / (clock_now() - progress->started);
    double left = progress->deadline - clock_now();
    if (totals.goal && rate > 0)
        left = fmin(left, (double)(totals.goal - totals.measured) / rate);
    Text line = {0};
    text_printf(&line, "%llu", (unsigned long long)totals.measured);
    if (totals.goal)
        text_printf(&line, " of %llu", (unsigned long long)totals.goal);
    text_printf(&line, " trials done, %llu failed", (unsigned long long)totals.failed);
    if (!totals.searching) {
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
    AUTO_FREE char *shape = settings_to_text(tuner->target.shape);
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

void progress_show(Progress *progress, TargetTuner *const *tuners, size_t count) {
    if (clock_now() - progress->last_shown <
        (progress->on_terminal ? TERMINAL_INTERVAL : LOG_INTERVAL))
        return;
    progress->last_shown = clock_now();
    AUTO_FREE char *summary = summary_line(progress, add_up(tuners, count));
    if (!progress->on_terminal) {
        fprintf(stderr, "%s\n", summary);
        return;
    }
    // A line that wrapped or scrolled away could not be erased, so all must fit.
    TerminalSize size = terminal_size();
    AUTO_TEXT Text screen = {0};
    add_erasure(progress, &screen);
    for (size_t i = 0; i <= count && i < size.rows - 1; i++, progress->lines_drawn++) {
        AUTO_FREE char *best = i ? best_line(tuners[i - 1]) : NULL;
        AUTO_FREE char *fitted = string_printable(i ? best : summary, size.columns - 1);
        text_printf(&screen, "%s\n", fitted);
    }
    fputs(text_string(&screen), stderr);
}
