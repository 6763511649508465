// What an expression of host code stands for. Variables, parameters and one-line functions are
// followed back to their inputs.
#pragma once

#include "tuner/init/syntax.h"
#include "tuner/init/variables.h"

typedef struct {
    Unit *unit;
    Input *inputs;
} HostCode;

// The frame of the function that holds this token, with the first call of it, and so on outwards.
const Frame *host_frame(HostCode *host, const Token *token);
// Each of these takes the tokens of one expression, and gives NULL if it is not understood.
const Syntax *host_integer(HostCode *host, const Frame *frame, const Token *from, const Token *to);
// One axis of a dim3, or of an integer that stands for one.
const Syntax *host_axis(HostCode *host, const Frame *frame, const Token *from, const Token *to,
                        size_t axis);
// Whether the tokens name a type that is known.
bool host_type(HostCode *host, const Frame *frame, const Token *from, CType *type);

typedef struct {
    const Syntax *bytes; // that cudaMalloc got, or NULL
    bool is_zeroed;      // by cudaMemset
    CType type;          // as the pointer was declared
} HostBuffer;

HostBuffer host_buffer(HostCode *host, const Frame *frame, const Token *from, const Token *to);
