#include "core/protocol/monitor.h"

#include <errno.h>
#include <stdint.h>
#include <unistd.h>
#include <zmq.h>

bool monitor_take_event(void *monitor, MonitorEvent *event) {
    struct __attribute__((packed)) {
        uint16_t kind;
        int32_t value;
    } frame;
    if (TEMP_FAILURE_RETRY(zmq_recv(monitor, &frame, sizeof frame, ZMQ_DONTWAIT)) != sizeof frame)
        return false;
    *event = (MonitorEvent){frame.kind, frame.value};
    TEMP_FAILURE_RETRY(zmq_recv(monitor, &frame, 0, 0)); // the endpoint's name
    return true;
}
