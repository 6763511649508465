#pragma once

#include "tests/support/harness.h"

// Waits until the stderr of a run that was started holds this text.
void wait_until_said(Run run, const char *text);
