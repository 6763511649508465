// Shared by the files that translate the parts of a T1 file.
#pragma once

#include "core/formats/spec/reader.h"

typedef struct {
    Reader reader; // its spec holds only the space, and checks each expression where it stands
    Node kernel;   // the KernelSpecification
    bool is_kernel_tuners; // and not KTT's
    json_t *sizes;         // for each item of ProblemSize, the expression that stands for it
    json_t *tensors, *launch;
    double max_error; // 0 until a reference gives one
    Advice advice;
} Translation;

// values.c
// The node as the spec's expression, or NULL. Without MAY_USE_PARAMETERS, max(NAME) and min(NAME)
// range over a parameter's values.
json_t *t1_expression(Translation *t1, Node node, unsigned allowed);
// The same for a Generator's, which is written for vectors of that many lanes.
json_t *t1_generator(Translation *t1, Node node, size_t lanes);
// Appends a number or an expression, in brackets unless it is one word.
void text_add_operand(Text *text, const json_t *expression);
// The path from the T1 file's folder to the file that the node names, or NULL.
json_t *t1_find_file(Node node);

// geometry.c
bool t1_read_problem_size(Translation *t1, json_t *shape);
bool t1_read_geometry(Translation *t1);

// arguments.c
bool t1_read_arguments(Translation *t1);

// problem_size.c
void t1_follow_problem_size(Translation *t1, const json_t *shape, json_t *native);

// advice.c
bool t1_read_advice(Translation *t1, Node root);
