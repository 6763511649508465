// The private database of the current home.
#pragma once

#include "tests/support/harness.h"

void run_sql(const char *statements);
pid_t database_process(void);            // 0 if it is not running
void signal_database(int signal_number); // which must be running
