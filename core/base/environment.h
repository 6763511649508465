// What the process was started with.
#pragma once

// NULL if the variable is unset or empty.
const char *environment_value(const char *name);
// As the system gives it, so it may hold any bytes. The caller frees it.
char *host_name(void);
