#pragma once

// Defines `name` as the NUL-terminated content of a file, given by its path in the repository. The
// Makefile finds this dependency by reading the source, so `path` must be one string literal.
#define EMBED_TEXT(name, path)                                                                     \
    __asm__(".pushsection .rodata\n" #name ": .incbin \"" path "\"\n.byte 0\n.popsection");        \
    extern const char(name)[] __attribute__((visibility("hidden")))
