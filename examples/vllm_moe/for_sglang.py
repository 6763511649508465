"""Adds to a folder from `tiletune export --format vllm` the same tables as SGLang looks for them.

SGLang has a folder for each version of Triton, writes a space in a block's shape, and does not take
all H200s for one.
"""

import argparse
import json
import re
import shutil
from pathlib import Path


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    provenance = folder / "tiletune-provenance.json"
    if not provenance.is_file():
        parser.error(f"{provenance} is missing; `tiletune export --format vllm` writes it")
    for device in json.loads(provenance.read_bytes())["devices"]:
        version = re.search(r"triton ([\d.]+)", device["compiler"])
        if not version:
            parser.error(f"{provenance} is not of a Triton kernel")
        name = device["name"].replace(" ", "_")
        vllm_name = "NVIDIA_H200" if "H200" in name.split("_") else name
        target = folder / "configs" / f"triton_{version[1].replace('.', '_')}"
        target.mkdir(parents=True, exist_ok=True)
        for table in sorted(folder.glob(f"E=*,device_name={vllm_name}[,.]*")):
            own_name = re.sub(r"\[(\d+),", r"[\1, ", table.name.replace(vllm_name, name))
            print(shutil.copyfile(table, target / own_name))


if __name__ == "__main__":
    main()
