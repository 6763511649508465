// The API, apart from any transport: web/openapi.json describes it. Whoever calls this has already
// decided that the request is allowed.
#pragma once

#include "web/routes/request.h"

// A failure is a response too. The connection must be in no transaction, and is left in none.
ApiResponse api_answer(Database *database, const ApiRequest *request);
// Whether the answer may be large, and slow to make.
bool api_is_download(const char *method, const char *target);
ApiResponse api_refusal(int status, const Error *error);
// Sets the error for a body over the limit, and returns false.
bool api_refuse_large_body(Error *error);
