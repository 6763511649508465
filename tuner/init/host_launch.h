// The source's own launch of a kernel: kernel<T><<<grid, block, shared>>>(arguments).
#pragma once

#include "core/spec/spec.h"
#include "tuner/init/host_values.h"

// A tree is NULL if it was not understood. All is zero if the source has no such launch.
typedef struct {
    HostCode code;
    const Frame *frame;
    const Token *name, *template_arguments, *arguments; // the last two are "<" and "("
    const Token *selector, *selected; // it runs if this variable has this value; or NULL
    const Syntax *grid[3], *block[3], *shared;
} HostLaunch;

HostLaunch host_launch_read(Unit *unit, const Global *kernel);
// What it passes at this position of one of its lists.
const Syntax *host_launch_integer(HostLaunch *launch, const Token *list, size_t index);
HostBuffer host_launch_buffer(HostLaunch *launch, size_t index);

// Calls `visit` for each input of a tree, which may be NULL.
void each_input(Unit *unit, const Syntax *syntax, void (*visit)(Input *, void *), void *context);
bool depends_on(Unit *unit, const Syntax *syntax, const Input *input);
