#include "workers/runner/power_meter.h"

// Ticks are not evenly spaced, and a window of five must not wait for a sixth.
static const double NEARLY = 0.9;
// A window this many times as long as was asked is accepted with any interval.
static const double MOST_GROWTH = 4;

static double width_of(Tick tick) {
    return tick.latest - tick.earliest;
}

// A pause of the reading thread blurs a tick, and starting again is then quicker than outgrowing
// it.
static bool is_better_start(const PowerMeter *meter, Tick tick) {
    return !meter->has_first || tick.joules < meter->first.joules ||
           (width_of(meter->first) > 2 * meter->tolerance * meter->seconds &&
            width_of(tick) < width_of(meter->first) / MOST_GROWTH);
}

bool power_meter_add(PowerMeter *meter, double asked, double answered, double joules) {
    Tick tick = {meter->last_asked, answered, joules};
    bool has_moved = meter->has_reading && joules != meter->last_joules;
    meter->has_reading = true;
    meter->last_asked = asked;
    meter->last_joules = joules;
    if (!has_moved || tick.earliest < meter->starts)
        return false;
    if (is_better_start(meter, tick)) {
        meter->has_first = true;
        meter->first = tick;
        return false;
    }
    double shortest = tick.earliest - meter->first.latest,
           longest = tick.latest - meter->first.earliest;
    double seconds = (shortest + longest) / 2, used = joules - meter->first.joules;
    if (shortest <= 0 || seconds < NEARLY * meter->seconds ||
        (longest - shortest > 2 * meter->tolerance * seconds &&
         seconds < MOST_GROWTH * meter->seconds))
        return false;
    meter->watts = (MetricValue){used / seconds, used / longest, used / shortest};
    return true;
}
