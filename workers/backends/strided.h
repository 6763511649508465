// Moving a tensor between its dense form and a strided one. It is compiled for both the host and
// the GPU, after core/device/element.h.
#pragma once

#ifndef __CUDACC__
#include "core/device/element.h"
#endif

enum { STRIDED_DIMENSIONS = 6 };

typedef enum { MOVE_SCATTER, MOVE_GATHER, MOVE_BLANK } MoveKind;

// Its unit is a word of 1, 2, 4 or 8 bytes, which may hold several elements or part of one. The
// last stride is 1.
typedef struct {
    MoveKind kind;
    void *dense, *strided;
    int word_bytes, rank;
    Bits sizes[STRIDED_DIMENSIONS + 1], strides[STRIDED_DIMENSIONS + 1];
    Bits words;
    Bits blank; // what MOVE_BLANK stores in each strided word
} Move;

// Where the word with this dense index lies.
PORTABLE Bits move_place(const Move *move, Bits index) {
    Bits place = 0;
    for (int axis = move->rank - 1; axis > 0; index /= move->sizes[axis--])
        place += index % move->sizes[axis] * move->strides[axis];
    return place + index * move->strides[0];
}

#define MOVE_AS(Word)                                                                              \
    if (move->kind == MOVE_GATHER)                                                                 \
        ((Word *)move->dense)[index] = ((Word *)move->strided)[place];                             \
    else                                                                                           \
        ((Word *)move->strided)[place] =                                                           \
            move->kind == MOVE_BLANK ? (Word)move->blank : ((Word *)move->dense)[index]

PORTABLE void move_word(const Move *move, Bits index, Bits place) {
    switch (move->word_bytes) {
    case 1: MOVE_AS(unsigned char); break;
    case 2: MOVE_AS(unsigned short); break;
    case 4: MOVE_AS(unsigned); break;
    default: MOVE_AS(Bits);
    }
}
