// Mean power from readings of an energy counter that moves only now and then. Dividing two readings
// by the time between them could be wrong by a whole tick, so the window starts and ends at moments
// when the counter is seen to move. It reads no clock.
#pragma once

#include "core/trial/metric.h"

// The counter took this value at some time between the two.
typedef struct {
    double earliest, latest, joules;
} Tick;

typedef struct {
    double starts;    // no window begins before this time
    double seconds;   // the shortest window
    double tolerance; // it grows until the interval is within this share of the power

    // Zero at first.
    bool has_reading, has_first;
    double last_asked, last_joules;
    Tick first;
    MetricValue watts; // once it is done. The interval holds for any times of the two ticks
} PowerMeter;

// Takes a reading that was made between two times. Returns whether the window is complete.
bool power_meter_add(PowerMeter *meter, double asked, double answered, double joules);
