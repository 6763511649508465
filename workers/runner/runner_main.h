// The child process that touches the device. It reads a set-up and then jobs from its supervisor,
// and may be killed at any moment; workers/common/runner_messages.h has the messages.
#pragma once

#include "core/base/error.h"

bool runner_main(Error *error);
