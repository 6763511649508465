// An operation of the catalogue: an expression for its calls, or an object that says more.
// docs/models.md describes both. These fail at the operation's place in the catalogue.
#pragma once

#include "tuner/hf_model/scope.h"

// `kinds` is an object of the operations that kernels may list.
bool operation_check(Node operation, const json_t *kinds);

// The name under which kernels list it: its own, or that of the operation that it is like.
const char *operation_kind(Node operation);
bool operation_is_done_once(Node operation); // as the model is loaded, and in no pass
bool operation_count_calls(Node operation, Scope *scope, int64_t *calls);
// The numbers of the layers that call it. The value is no list if the operation does not say.
bool operation_list_layers(Node operation, Scope *scope, Value *layers);
// Fills an empty scope with the facts as the operation sees them. It must not outlive `outer`.
bool operation_bind(Node operation, Scope *outer, Scope *own);
