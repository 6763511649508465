// What the server and its clients agree on.
#pragma once

#define API_ROOT "/api/v1"

enum { USUAL_PAGE = 100, LARGEST_PAGE = 1000 }; // in items
