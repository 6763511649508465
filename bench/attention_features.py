"""Times each of attention's features, and checks it against its definition in PyTorch's float64.

The kernel's own reference calls the same mods as the kernel, so this is the check of those too.
"""

import argparse
import sys
from concurrent.futures import ThreadPoolExecutor

import torch
from attention_definition import one_head
from attention_peers import describe_machine, error
from cli import Settings, as_option, tiletune
from launcher import Program, Tensors, campaign_inputs
from timing import interleaved

PLAIN: Settings = {"batch": 1, "heads": 32, "kv_heads": 8, "length": 8192, "causal": 1}
FEATURES: list[Settings] = [
    {},
    {"dtype": "bf16"},
    {"int8_cache": 1},
    {"length": 2000, "kv_length": 8192},
    {"window": 1024},
    {"sequences": 8},
    {"sequences": 8, "length": 4000, "kv_length": 8192},
    {"score_mod": "soft_cap"},
    {"score_mod": "alibi"},
    {"mask_mod": "prefix", "causal": 0},
    {"mask_mod": "chunked", "mask_by_head": 1},
]
CHECKED_HEADS = 2
LARGEST_ERRORS = {"f16": 1.2e-3, "bf16": 3.2e-3}


def definition(inputs: Tensors, shape: Settings) -> torch.Tensor:
    return torch.cat([one_head(inputs, shape, head)[0] for head in range(CHECKED_HEADS)])


def precompile(feature: Settings) -> None:
    for program in ("fill", "kernel"):
        tiletune(
            "compile", "attention", "--shape", as_option(PLAIN | feature), "--program", program
        )


def main() -> None:
    argparse.ArgumentParser(description=__doc__).parse_args()
    with ThreadPoolExecutor() as pool:
        list(pool.map(precompile, FEATURES))
    programs, errors = [], []
    for feature in FEATURES:
        inputs = campaign_inputs("attention", PLAIN | feature, has_fill=True)
        programs.append(Program("attention", PLAIN | feature, {}, inputs))
        programs[-1]()
        errors.append(error(programs[-1].tensors["o"], definition(inputs, PLAIN | feature)))

    describe_machine()
    print("| Change to", as_option(PLAIN), "| ms | Error |\n|---|---|---|")
    for feature, ms, found in zip(FEATURES, interleaved(programs, 50), errors, strict=True):
        print(f"| {as_option(feature) or 'none'} | {ms:.3f} | {found:.1e} |")
    for feature, found in zip(FEATURES, errors, strict=True):
        if not found < LARGEST_ERRORS[feature.get("dtype", "f16")]:
            sys.exit(f"attention_features.py: {as_option(feature)} differs from its definition")


if __name__ == "__main__":
    main()
