// Any bytes as a JSON string.
#pragma once

#include <jansson.h>

#include "core/base/text.h"

json_t *base64_encode(const Text *content);
Text base64_decode(const json_t *encoded); // the caller frees it
