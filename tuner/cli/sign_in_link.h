// Handing the dashboard's link, which holds a token, to its user and to nobody else.
#pragma once

#include "core/base/home.h"

// Prints the link, and opens it in a browser if that is wanted and there is one. A page that leads
// to it may be left in `scratch`, which the caller closes.
bool sign_in_link_offer(const char *url, const char *token, bool wants_browser, Scratch *scratch,
                        Error *error);
