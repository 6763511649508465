// A compiler's log, made short enough for a trial's message.
#pragma once

// Printable, cut at lines, and with the first error. Says how many lines were left out. The caller
// frees it.
char *compiler_log_shorten(const char *log);
