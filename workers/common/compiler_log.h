// A compiler's log, made short enough for a trial's message.
#pragma once

// Printable, cut at lines, and with the first error. Says how many lines were left out. The caller
// frees it.
char *compiler_log_shorten(const char *log);
// The start of the line that has the first error, or else of the log.
const char *compiler_log_first_error(const char *log);
