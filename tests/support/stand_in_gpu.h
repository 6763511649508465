#pragma once

#define STAND_IN_KERNEL "tests/fixtures/stand_in_gpu"

// Until the test ends, tiletune finds one GPU, through the driver and NVML of that folder. It runs
// only that kernel, whose times and power are made up.
void use_stand_in_gpu(void);
