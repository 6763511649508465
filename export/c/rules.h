// The rule that says on which shapes and devices a line may be used.
#pragma once

#include "export/c/line.h"
#include "export/c/translate.h"

// Gives the rule as a C condition. The translator knows the line's configuration and exact keys.
// `variant` is that of a default with no entry. In a library, the binary and the launches must be
// the same too. What C cannot express makes the rule false, which leaves a row to its own shape and
// device.
char *rule_for(Translator translator, const Line *line, const Variant *variant, bool for_library);
