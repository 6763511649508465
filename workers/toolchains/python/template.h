// A Python process that has done slow imports, and only makes copies of itself. A campaign's first
// compiler leaves one behind that has imported the kernel's module; tiletune_forks.py is the other
// end. preloaded.h has another.
#pragma once

#include <sys/types.h>

#include "core/base/text.h"

typedef enum { TEMPLATE_UNASKED, TEMPLATE_AWAITED, TEMPLATE_READY, TEMPLATE_GONE } TemplateState;

// A zeroed one is unasked.
typedef struct {
    TemplateState state;
    int control;   // if it is awaited or ready
    pid_t process; // if it is ready, or if its starter knows it; else 0
} Template;

// The socket to pass to a new compiler, or -1. Only the first one asks it for a template.
int template_invite(Template *template);
bool template_is_awaited(Template *template);
// The id of a new child that has got the request and at most three descriptors, or -1 if there is
// no template.
pid_t template_copy(Template *template, const Text *request, const int *descriptors, size_t count);
void template_close(Template *template);
