// The launch that does most of a configuration's work, as far as that shows without running it.
#pragma once

#include "core/space/combinations.h"
#include "core/trial/launch_facts.h"

// Its planned facts: those of the launch with the most shared memory, or else the most threads.
// They are unknown if the kernel launches itself, has no grid, or has a formula that fails.
LaunchFacts main_launch_facts(const Space *space, Point point);
