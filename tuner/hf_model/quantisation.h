// How a checkpoint stores its weights, whichever tool quantised it. What is not understood is
// never taken for unquantised.
#pragma once

#include "core/formats/document.h"
#include "tuner/hf_model/module_rules.h"
#include "tuner/hf_model/weight_formats.h"

typedef struct {
    Document side_file;
    WeightFormats formats;
    int usual; // of a linear layer that no rule names
    ModuleRules kept, named;
    const char *cache; // the format of cached keys and values, named as a WeightFormat is
} Quantisation;

// `config` is the language model's, and may be nested in its document. Close it either way.
bool quantisation_read(Quantisation *quantisation, Node config);
// `otherwise` is the format of a module that no rule names.
int quantisation_of(const Quantisation *quantisation, const char *module, int otherwise);
// The format of most products, for operations that have no weights of their own.
int quantisation_main(const Quantisation *quantisation);
void quantisation_close(Quantisation *quantisation);
