// The CUDA driver's numbers for a tensor map's elements, which runners and exported libraries use.
#pragma once

#include "core/device/element.h"

// Each is cuda.h's constant of the same name after "CU_TENSOR_MAP_DATA_TYPE_".
#define TENSOR_MAP_TYPES(X)                                                                        \
    X(UINT8, 0)                                                                                    \
    X(UINT16, 1)                                                                                   \
    X(UINT32, 2)                                                                                   \
    X(INT32, 3) X(UINT64, 4) X(INT64, 5) X(FLOAT16, 6) X(FLOAT32, 7) X(FLOAT64, 8) X(BFLOAT16, 9)

#define DECLARE_TENSOR_MAP_TYPE(name, value) TENSOR_MAP_##name = (value),
enum { TENSOR_MAP_TYPES(DECLARE_TENSOR_MAP_TYPE) };

static inline int tensor_map_type(ElementType type) {
    switch (type) {
    case TYPE_F64: return TENSOR_MAP_FLOAT64;
    case TYPE_F32: return TENSOR_MAP_FLOAT32;
    case TYPE_F16: return TENSOR_MAP_FLOAT16;
    case TYPE_BF16: return TENSOR_MAP_BFLOAT16;
    case TYPE_I16:
    case TYPE_U16: return TENSOR_MAP_UINT16;
    case TYPE_I32: return TENSOR_MAP_INT32;
    case TYPE_C32:
    case TYPE_U32: return TENSOR_MAP_UINT32;
    case TYPE_I64: return TENSOR_MAP_INT64;
    case TYPE_C64:
    case TYPE_U64: return TENSOR_MAP_UINT64;
    default: return TENSOR_MAP_UINT8;
    }
}
