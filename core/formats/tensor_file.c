#include "core/formats/tensor_file.h"

#include <ctype.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "core/base/files.h"
#include "core/base/json.h"
#include "core/formats/npz.h"

#define NO_KNOWN_FORMAT "neither .npy, .npz nor safetensors"

enum {
    SHORTEST_FILE = 16,
    LONGEST_NPY_HEADER = 64 << 10,
    LONGEST_HEADER = 16 << 20,
    DEEPEST_HEADER = 8
};

static uint64_t little_endian(const unsigned char *bytes, size_t length) {
    uint64_t value = 0;
    while (length--)
        value = value << 8 | bytes[length];
    return value;
}

static bool add_dimension(TensorFile *tensor, long long size, Error *error) {
    if (tensor->shape.rank == MOST_DIMENSIONS)
        return fail(error, ERROR_INPUT, "it has more than %d dimensions", MOST_DIMENSIONS);
    if (size < 1 || __builtin_mul_overflow(tensor->elements, size, &tensor->elements))
        return fail(error, ERROR_INPUT, "its shape is empty or impossible");
    tensor->shape.sizes[tensor->shape.rank++] = size;
    return true;
}

typedef struct {
    const unsigned char *bytes;
    size_t length;
} Span;

static Span whole_file(const TensorFile *tensor) {
    return (Span){tensor->file, tensor->file_size};
}

static bool locate_data(TensorFile *tensor, Span within, uint64_t offset, Error *error) {
    if (offset > within.length ||
        tensor->elements > (within.length - offset) / (size_t)type_size(tensor->type))
        return fail(error, ERROR_INPUT, "it ends before its data does");
    tensor->data = within.bytes + offset;
    return true;
}

// The text after `'key':` in an .npy header, which is a Python dictionary.
static const char *npy_field(const char *header, const char *key) {
    const char *found = strstr(header, key);
    return found ? found + strlen(key) + strspn(found + strlen(key), "'\": ") : "";
}

// In Fortran order the first index varies fastest. The copy gives the same digest as a C-order
// file.
static bool copy_in_c_order(TensorFile *tensor, Error *error) {
    size_t size = (size_t)type_size(tensor->type), rank = tensor->shape.rank;
    unsigned char *copy = malloc(tensor->elements * size);
    if (!copy)
        return fail(error, ERROR_INPUT, "there is no memory to put it in C order");
    size_t strides[MOST_DIMENSIONS], index[MOST_DIMENSIONS] = {0}, from = 0;
    for (size_t axis = 0; axis < rank; axis++)
        strides[axis] = axis ? strides[axis - 1] * (size_t)tensor->shape.sizes[axis - 1] : size;
    for (size_t i = 0; i < tensor->elements; i++) {
        memcpy(copy + i * size, tensor->data + from, size);
        for (size_t axis = rank; axis-- > 0; index[axis] = 0) {
            from += strides[axis];
            if (++index[axis] < (size_t)tensor->shape.sizes[axis])
                break;
            from -= index[axis] * strides[axis];
        }
    }
    free(tensor->copy);
    tensor->data = tensor->copy = copy;
    return true;
}

static bool is_npy(const unsigned char *bytes, size_t length) {
    return length >= SHORTEST_FILE && memcmp(bytes, "\x93NUMPY", 6) == 0;
}

static bool read_npy(TensorFile *tensor, Span npy, Error *error) {
    static const char *const codes[] = {"f8", "f4", "f2", "",   "", "", "i1", "i2",  "i4", "i8",
                                        "u1", "u2", "u4", "u8", "", "", "c8", "c16", NULL};
    size_t start = npy.bytes[6] == 1 ? 10 : 12;
    uint64_t length = little_endian(npy.bytes + 8, start - 8);
    if (length > npy.length - start)
        return fail(error, ERROR_INPUT, "it ends before its header does");
    if (length > LONGEST_NPY_HEADER)
        return fail(error, ERROR_INPUT, "its header is longer than %d KiB",
                    LONGEST_NPY_HEADER >> 10);
    AUTO_ARENA Arena arena = {0};
    const char *header = arena_copy(&arena, (const char *)npy.bytes + start, length);

    const char *field = npy_field(header, "descr");
    const char *code = arena_copy(&arena, field, strcspn(field, "'\""));
    int type = strlen(code) >= 3 && *code != '>' ? names_find(codes, code + 1) : -1;
    if (string_equal(code, "|b1"))
        type = TYPE_U8;
    if (type < 0)
        return fail(error, ERROR_INPUT, "its type \"%.20s\" is not a little-endian number", code);
    tensor->type = (ElementType)type;
    bool is_fortran = string_starts_with(npy_field(header, "fortran_order"), "True");
    if (!is_fortran && !string_starts_with(npy_field(header, "fortran_order"), "False"))
        return fail(error, ERROR_INPUT, "its header has no fortran_order");

    const char *next = npy_field(header, "shape");
    if (*next++ != '(')
        return fail(error, ERROR_INPUT, "its header has no shape");
    while (*next != ')') {
        char *end;
        if (!add_dimension(tensor, strtoll(next, &end, 10), error))
            return false;
        next = end + strspn(end, ", ");
    }
    return locate_data(tensor, npy, start + length, error) &&
           (!is_fortran || copy_in_c_order(tensor, error));
}

// An object with an entry for each tensor. `otherwise` is the message for a file of another kind.
static json_t *safetensors_header(const TensorFile *tensor, const char *otherwise, Error *error) {
    uint64_t length = little_endian(tensor->file, 8);
    const char *text = (const char *)tensor->file + 8;
    bool fits = length <= tensor->file_size - 8;
    if (fits && *text == '{' && length > LONGEST_HEADER) {
        error_set(error, ERROR_INPUT, "its header is longer than %d MiB", LONGEST_HEADER >> 20);
        return NULL;
    }
    json_auto_t *header =
        fits && length <= LONGEST_HEADER && json_nests_within(text, length, DEEPEST_HEADER)
            ? json_loadb(text, length, 0, NULL)
            : NULL;
    json_object_del(header, "__metadata__");
    if (json_is_object(header))
        return json_incref(header);
    const char *packed = packed_kind(tensor->file, tensor->file_size);
    error_set(error, ERROR_INPUT, "%s", otherwise);
    if (packed)
        error_set(error, ERROR_INPUT, "%s, but %s; unpack it", otherwise, packed);
    return NULL;
}

static const char *choose_name(const json_t *header, const char *key, Error *error) {
    AUTO_FREE const char **names = json_names(header);
    if (!key && json_object_size(header) != 1) {
        error_set(error, ERROR_INPUT, "it holds %zu tensors; choose one with \"key\"",
                  json_object_size(header));
        return NULL;
    }
    if (!key || json_object_get(header, key))
        return key ? key : names[0];
    error_unknown_name(error, "tensor", key, names);
    return NULL;
}

static bool read_npz(TensorFile *tensor, const char *key, Error *error) {
    json_auto_t *names = npz_list(tensor->file, tensor->file_size, error);
    const char *name = names ? choose_name(names, key, error) : NULL;
    size_t length;
    if (!name ||
        !(tensor->copy = npz_extract(tensor->file, tensor->file_size, name, &length, error)))
        return false;
    return (is_npy(tensor->copy, length) ? read_npy(tensor, (Span){tensor->copy, length}, error)
                                         : fail(error, ERROR_INPUT, "it is not .npy")) ||
           fail_within(error, "array \"%s\"", name);
}

static bool read_safetensors(TensorFile *tensor, const char *key, Error *error) {
    static const char *const codes[] = {"F64",  "F32", "F16", "BF16", "F8_E4M3", "F8_E5M2", "I8",
                                        "I16",  "I32", "I64", "U8",   "U16",     "U32",     "U64",
                                        "BOOL", "C32", "C64", "C128", NULL};
    json_auto_t *header = safetensors_header(tensor, "it is " NO_KNOWN_FORMAT, error);
    const json_t *entry = header ? json_object_get(header, choose_name(header, key, error)) : NULL;
    if (!entry)
        return false;
    const char *code = json_text_at(entry, "dtype");
    int type = string_equal(code, "BOOL") ? TYPE_U8 : names_find(codes, code);
    if (type < 0)
        return fail_unknown(error, "type", code, codes);
    tensor->type = (ElementType)type;
    const json_t *shape = json_object_get(entry, "shape");
    for (size_t i = 0; i < json_array_size(shape); i++)
        if (!add_dimension(tensor, json_integer_value(json_array_get(shape, i)), error))
            return false;
    const json_t *offsets = json_object_get(entry, "data_offsets");
    json_int_t begin = json_integer_value(json_array_get(offsets, 0));
    json_int_t end = json_integer_value(json_array_get(offsets, 1));
    if (begin < 0 || end < begin ||
        (uint64_t)(end - begin) / (size_t)type_size(tensor->type) != tensor->elements)
        return fail(error, ERROR_INPUT, "its offsets do not match its shape");
    return locate_data(tensor, whole_file(tensor),
                       8 + little_endian(tensor->file, 8) + (uint64_t)begin, error);
}

static bool map_file(TensorFile *tensor, const char *path, bool is_raw, Error *error) {
    *tensor = (TensorFile){0};
    struct stat status;
    AUTO_CLOSE int file = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC); // or a FIFO would block
    if (file < 0 || fstat(file, &status) != 0)
        return fail_errno(error, ERROR_INPUT, "could not open tensor file \"%s\"", path);
    if (!S_ISREG(status.st_mode) || status.st_size < (is_raw ? 1 : SHORTEST_FILE))
        return fail(error, ERROR_INPUT, "tensor file \"%s\": it is %s", path,
                    is_raw ? "empty, or not a file" : NO_KNOWN_FORMAT);
    void *mapped = mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_PRIVATE, file, 0);
    if (mapped == MAP_FAILED)
        return fail_errno(error, ERROR_ENVIRONMENT, "could not map tensor file \"%s\"", path);
    tensor->file = tensor->mapping = mapped;
    tensor->file_size = (size_t)status.st_size;
    return true;
}

json_t *tensor_file_list(const char *path, Error *error) {
    TensorFile file;
    if (!map_file(&file, path, false, error))
        return NULL;
    json_t *header = is_zip_archive(file.file, file.file_size)
                         ? npz_list(file.file, file.file_size, error)
                         : safetensors_header(&file, "it is neither .npz nor safetensors", error);
    tensor_file_close(&file);
    if (!header)
        error_prefix(error, "tensor file \"%s\"", path);
    return header;
}

// Closes it on failure.
static bool read_any(TensorFile *tensor, const char *key, Error *error) {
    tensor->elements = 1;
    bool read =
        tensor->file_size < SHORTEST_FILE ? fail(error, ERROR_INPUT, "it is " NO_KNOWN_FORMAT)
        : is_npy(tensor->file, tensor->file_size) ? read_npy(tensor, whole_file(tensor), error)
        : is_zip_archive(tensor->file, tensor->file_size) ? read_npz(tensor, key, error)
                                                          : read_safetensors(tensor, key, error);
    if (!read)
        tensor_file_close(tensor);
    return read;
}

bool tensor_file_parse(TensorFile *tensor, const unsigned char *bytes, size_t length,
                       const char *key, Error *error) {
    *tensor = (TensorFile){bytes, .file_size = length};
    return read_any(tensor, key, error);
}

bool tensor_file_open(TensorFile *tensor, const char *path, const char *key, Error *error) {
    return map_file(tensor, path, false, error) &&
           (read_any(tensor, key, error) || fail_within(error, "tensor file \"%s\"", path));
}

bool tensor_file_open_fill(TensorFile *tensor, const char *path, const Fill *fill, Error *error) {
    if (!fill->is_raw)
        return tensor_file_open(tensor, path, fill->key, error);
    if (!map_file(tensor, path, true, error))
        return false;
    size_t size = (size_t)type_size(fill->raw_type), bytes = tensor->file_size;
    tensor->type = fill->raw_type;
    tensor->elements = 1;
    if (bytes % size == 0)
        return add_dimension(tensor, (long long)(bytes / size), error) &&
               locate_data(tensor, whole_file(tensor), 0, error);
    tensor_file_close(tensor);
    return fail(error, ERROR_INPUT, "tensor file \"%s\": its %zu bytes are no whole number of %s",
                path, bytes, type_names[fill->raw_type]);
}

void tensor_file_close(TensorFile *tensor) {
    if (tensor->mapping)
        munmap(tensor->mapping, tensor->file_size);
    free(tensor->copy);
    *tensor = (TensorFile){0};
}

Digest tensor_file_digest(const TensorFile *tensor) {
    Digest data = hash_bytes(tensor->data, tensor->elements * (size_t)type_size(tensor->type));
    json_auto_t *parts =
        json_pack("[sos]", type_names[tensor->type],
                  sizes_to_json(tensor->shape.sizes, tensor->shape.rank), data.hex);
    return hash_json(parts);
}

// Fills `count` elements from the `available` that begin at `first`, starting over as they run out.
static void cycle(const TensorFile *tensor, size_t first, size_t available, ElementType type,
                  char *elements, size_t count) {
    size_t size = (size_t)type_size(tensor->type), width = (size_t)type_size(type);
    const unsigned char *data = tensor->data + first * size;
    for (size_t done = 0; done < count; done += available) {
        size_t run = count - done < available ? count - done : available;
        if (done || type == tensor->type) { // a later run repeats the first
            memcpy(elements + done * width, done ? (const void *)elements : data, run * width);
            continue;
        }
        for (size_t i = 0; i < run; i++) {
            double aligned[2] = {0};
            memcpy(aligned, data + i * size, size);
            element_convert(elements + i * width, type, aligned, tensor->type, 0);
        }
    }
}

void tensor_file_convert(const TensorFile *tensor, ElementType type, void *elements,
                         const Extent *shape) {
    size_t last = shape->rank - 1, rows = 1, columns = (size_t)shape->sizes[last];
    for (size_t axis = 0; axis < last; axis++)
        rows *= (size_t)shape->sizes[axis];
    if (tensor->shape.rank != shape->rank) {
        cycle(tensor, 0, tensor->elements, type, elements, rows * columns);
        return;
    }
    const int64_t *own = tensor->shape.sizes;
    for (size_t row = 0; row < rows; row++) {
        size_t first = 0, stride = (size_t)own[last], rest = row;
        for (size_t axis = last; axis-- > 0; rest /= (size_t)shape->sizes[axis]) {
            first += rest % (size_t)shape->sizes[axis] % (size_t)own[axis] * stride;
            stride *= (size_t)own[axis];
        }
        cycle(tensor, first, (size_t)own[last], type,
              (char *)elements + row * columns * (size_t)type_size(type), columns);
    }
}
