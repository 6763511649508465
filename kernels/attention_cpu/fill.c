#include "synthetic_attention.h"

enum { HEAD_DIM = 128 };

void add_structure(float *elements, int heads, int length, int is_key) {
    for (int head = 0; head < heads; head++)
        for (int position = 0; position < length; position++)
            for (int channel = 0; channel < HEAD_DIM; channel++, elements++)
                *elements = synthetic_element(*elements, position, channel, HEAD_DIM, is_key);
}
