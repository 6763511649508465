// Workers of one device type time the same configuration, the calibration job, now and then. One
// that is clearly slower than another, or shares its device, twice in a row is flagged: its times
// since its last good reading are set aside, and it gets no other work until a reading is good
// again.
#pragma once

#include "tuner/coordinator/state.h"

// A lease of the calibration job if one is due, or else one without configurations.
Lease calibration_next_lease(const Coordinator *coordinator, RemoteWorker *worker);
void calibration_take_reading(const Coordinator *coordinator, RemoteWorker *worker,
                              const TrialList *trials);
// Brings the worker's next reading forward if these trials say that its device was shared.
void calibration_overhear(const Coordinator *coordinator, RemoteWorker *worker,
                          const TrialList *trials);
// Acts on new readings. Every result so far must have been committed.
void calibration_judge(Coordinator *coordinator);
