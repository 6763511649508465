// Small files of other tuners' results, in which ` stands for ".
#pragma once

#include "tests/support/harness.h"

// A Kernel Tuner cache of the kernel "mul<2>" on an A100, with the parameters a and b. `rest`
// follows the brace that opens its entries.
const char *cache_text(const char *rest);
// T4 results. `rest` follows the bracket that opens them.
const char *t4_text(const char *metadata, const char *rest);
const char *write_gzip(const char *name, const char *text, size_t repeats);
