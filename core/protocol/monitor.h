// Reads what a ZeroMQ socket's monitor reports.
#pragma once

#include <stdbool.h>

typedef struct {
    int kind;  // a ZMQ_EVENT_ constant
    int value; // a descriptor or an error code, by its kind
} MonitorEvent;

// False if no event is waiting.
bool monitor_take_event(void *monitor, MonitorEvent *event);
