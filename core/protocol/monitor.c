#include "core/protocol/monitor.h"

#include <stdint.h>
#include <zmq.h>

bool monitor_take_event(void *monitor, MonitorEvent *event) {
    struct __attribute__((packed)) {
        uint16_t kind;
        int32_t value;
    } frame;
    if (zmq_recv(monitor, &frame, sizeof frame, ZMQ_DONTWAIT) != sizeof frame)
        return false;
    *event = (MonitorEvent){frame.kind, frame.value};
    zmq_recv(monitor, &frame, 0, 0); // the endpoint's name
    return true;
}
