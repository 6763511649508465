// An .npy, .npz or safetensors file. What is accepted lies within the file, and converts to any
// type.
#include <sodium.h>

#include "core/formats/tensor_file.h"
#include "tests/fuzz/target.h"

static void read_tensor(const uint8_t *bytes, size_t length, const char *key) {
    TensorFile file;
    Error error;
    if (!tensor_file_parse(&file, bytes, length, key, &error)) {
        require_refusal(&error);
        return;
    }
    size_t elements = 1;
    for (size_t i = 0; i < file.shape.rank; i++)
        elements *= (size_t)file.shape.sizes[i];
    require(elements && elements == file.elements, "the shape gives the number of elements");
    require(file.copy || (file.data >= bytes && elements * (size_t)type_size(file.type) <=
                                                    length - (size_t)(file.data - bytes)),
            "the data lies within the file");
    tensor_file_digest(&file);
    for (int type = 0; type_names[type]; type++) {
        Extent shape = {{2, 3, 1, 2, 1, 2}, 1 + (length + (size_t)type) % MOST_DIMENSIONS};
        double converted[2 * 3 * 2 * 2][2];
        tensor_file_convert(&file, (ElementType)type, converted, &shape);
    }
    tensor_file_close(&file);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length) {
    require(sodium_init() >= 0, "libsodium starts");
    read_tensor(bytes, length, NULL);
    read_tensor(bytes, length, "q");
    return 0;
}
