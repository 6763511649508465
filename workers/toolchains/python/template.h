// A Python process that has imported a kernel's module, and only makes copies of itself. So a
// campaign pays for slow imports once, however many compilers it has. The first compiler leaves it
// behind; tiletune_forks.py is the other end.
#pragma once

#include <stdbool.h>
#include <sys/types.h>

typedef enum { TEMPLATE_UNASKED, TEMPLATE_AWAITED, TEMPLATE_READY, TEMPLATE_GONE } TemplateState;

// A zeroed one is unasked.
typedef struct {
    TemplateState state;
    int control;   // if it is awaited or ready
    pid_t process; // if it is ready
} Template;

// The socket to pass to a new compiler, or -1. Only the first one asks it for a template.
int template_invite(Template *template);
bool template_is_awaited(Template *template);
// The id of a new child that has this channel and log, or -1 if there is no template.
pid_t template_copy(Template *template, int channel, int log);
void template_close(Template *template);
