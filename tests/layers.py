"""Prints each #include that goes against layers.txt, and each cycle of includes among modules."""

import re
import sys
from pathlib import Path

RULES = Path(__file__).with_suffix(".txt")


def read_rules():
    """Each folder, with all that it may include. A rule can only name the folders above it."""
    reach = {}
    for line in RULES.read_text().splitlines():
        if line and not line.startswith("#"):
            folder, names = line.split(":")
            reach[folder] = {folder}.union(*(reach[name] for name in names.split()))
    return reach


def folder_of(path, reach):
    return next(str(parent) for parent in Path(path).parents if str(parent) in reach)


def reachable(start, modules):
    seen, waiting = set(), [start]
    while waiting:
        fresh = modules.get(waiting.pop(), set()) - seen
        seen |= fresh
        waiting += fresh
    return seen


def cycle_faults(modules):
    """The groups of modules that include one another. A module is a .c file and its header."""
    reach = {module: reachable(module, modules) for module in modules}
    found = {
        " ".join(sorted(str(other) for other in reach[module] if module in reach.get(other, ())))
        for module in modules
        if module in reach[module]
    }
    return [f"a cycle of includes: {group}" for group in sorted(found)]


def main():
    reach = read_rules()
    faults, modules = [], {}
    tops = {folder.split("/")[0] for folder in reach}
    for path in sorted(path for top in tops for path in Path(top).rglob("*.[ch]")):
        if not any(str(parent) in reach for parent in path.parents):
            faults.append(f"{path} is in no folder of {RULES.name}")
            continue
        own, module = folder_of(path, reach), path.with_suffix("")
        for included in re.findall(r'^#include "(\w+/.*)"', path.read_text(), re.MULTILINE):
            if folder_of(included, reach) not in reach[own]:
                faults.append(f"{path}: {own} may not include {included}")
            modules.setdefault(module, set()).update({Path(included).with_suffix("")} - {module})
    faults += cycle_faults(modules)
    print(*faults, sep="\n", end="\n" if faults else "")
    return bool(faults)


if __name__ == "__main__":
    sys.exit(main())
