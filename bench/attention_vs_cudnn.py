"""Times the winners of an attention campaign beside cuDNN, and checks all of them against float64.

tiletune tune attention --name first --time 60s
python3 bench/attention_vs_cudnn.py first
"""

import argparse

import torch
from cli import Row, Settings, as_option, tiletune
from launcher import Program, Tensors, campaign_inputs
from timing import Contestant, interleaved
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.functional import scaled_dot_product_attention


def cudnn(inputs: Tensors, shape: Settings) -> torch.Tensor:
    q, k, v = (inputs[name].view(shape["batch"], -1, shape["length"], 128) for name in "qkv")
    with sdpa_kernel(SDPBackend.CUDNN_ATTENTION):
        return scaled_dot_product_attention(
            q, k, v, is_causal=bool(shape["causal"]), enable_gqa=True
        ).flatten(0, 1)


def error_of_last_head(output: torch.Tensor, inputs: Tensors, shape: Settings) -> float:
    q, k, v = (inputs[name][-1].double() for name in "qkv")
    scores = q @ k.T / 128**0.5
    if shape["causal"]:
        scores.masked_fill_(torch.ones_like(scores, dtype=torch.bool).triu(1), -torch.inf)
    exact = scores.softmax(-1) @ v
    return float((output[-1].double() - exact).norm() / exact.norm())


def compare(shape: Settings, configs: dict[str, Settings], synthetic: bool) -> None:
    drawn = campaign_inputs("attention", shape, has_fill=synthetic)
    inputs = {name: drawn[name] for name in "qkv"}
    programs = [Program("attention", shape, config, inputs) for config in configs.values()]
    contestants: list[Contestant] = [lambda: cudnn(inputs, shape), *programs]
    in_turn = interleaved(contestants, rounds=150)
    sustained = interleaved(contestants, rounds=5, burst=80)
    outputs = [cudnn(inputs, shape), *(program.tensors["o"] for program in programs)]
    flops = 4 * inputs["q"].numel() * shape["length"] / (2 if shape["causal"] else 1)

    print(f"  {'synthetic' if synthetic else 'Gaussian'} inputs")
    for index, name in enumerate(["cuDNN", *configs]):
        print(
            f"    {name:9} {in_turn[index]:7.3f} ms {flops / in_turn[index] / 1e9:5.0f} TFLOP/s"
            f" {in_turn[0] / in_turn[index]:5.2f}x cuDNN;"
            f" sustained {sustained[index]:7.3f} ms {sustained[0] / sustained[index]:5.2f}x;"
            f" error {error_of_last_head(outputs[index], inputs, shape):.1e}"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("campaign")
    rows: list[Row] = tiletune("results", parser.parse_args().campaign)
    print(torch.cuda.get_device_name(), "cuDNN", torch.backends.cudnn.version())
    for shape in {as_option(row["shape"]): row["shape"] for row in rows}.values():
        # Results come best first.
        valid = [row["config"] for row in rows if row["shape"] == shape and row["status"] == "ok"]
        fp16 = next(config for config in valid if config["LOW"] == "none")
        print(f"{as_option(shape)}\n  all FP16: {as_option(fp16)}\n  winner: {as_option(valid[0])}")
        compare(shape, {"all FP16": fp16}, synthetic=False)
        compare(shape, {"all FP16": fp16, "winner": valid[0]}, synthetic=True)


if __name__ == "__main__":
    main()
