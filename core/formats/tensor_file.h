// Tensors in .npy, .npz and safetensors files, told apart by their content.
#pragma once

#include "core/base/hash.h"
#include "core/spec/spec.h"

typedef struct {
    const unsigned char *file;
    size_t file_size;
    void *mapping;             // the file, if it was mapped
    unsigned char *copy;       // if the data had to be unpacked or reordered
    const unsigned char *data; // in C order, within the file or the copy, and perhaps not aligned
    ElementType type;
    Extent shape; // a scalar has rank 0
    size_t elements;
} TensorFile;

// The names of an .npz or safetensors file's tensors, as the keys of an object.
json_t *tensor_file_list(const char *path, Error *error);
// `key` chooses among the tensors of such a file; NULL will do if it holds only one.
bool tensor_file_open(TensorFile *tensor, const char *path, const char *key, Error *error);
// The same for bytes that stay the caller's.
bool tensor_file_parse(TensorFile *tensor, const unsigned char *bytes, size_t length,
                       const char *key, Error *error);
// Opens the file of a fill, which may be raw.
bool tensor_file_open_fill(TensorFile *tensor, const char *path, const Fill *fill, Error *error);
void tensor_file_close(TensorFile *tensor); // harmless on a zeroed one, or after a failed open
// Covers type, values and shape, since the shape decides how values are repeated or cut.
Digest tensor_file_digest(const TensorFile *tensor);
// Writes a tensor of this type and shape, whose rank is at least 1. The file's is repeated or cut
// along each dimension; if the ranks differ, as one flat list.
void tensor_file_convert(const TensorFile *tensor, ElementType type, void *elements,
                         const Extent *shape);
