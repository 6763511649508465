// Whether a failed compile is the machine's doing, and so says nothing of the source.
#pragma once

#include <stdbool.h>
#include <stdint.h>

// The signal from outside that ended a process with this wait status, or 0. A crash is not one. A
// shell that outlives its child reports the signal as an exit status.
int killing_signal(int status);
// How many processes the kernel has killed for lack of memory. A compiler's driver whose own child
// was killed exits as it does on any error.
int64_t out_of_memory_kills(void);
// Whether a compiler's output has an error at a line of the source, or one of ptxas about the
// kernel's resources. A missing header or program, a full disk and a lack of memory give neither.
bool log_blames_source(const char *log);
// Whether a compiler could not write its files there, for lack of space or for a quota.
bool disk_is_full(const char *folder);
