"""Plants faults in a copy of a kernel, so that one campaign tunes all of its mutants."""

import json
import random
import re
import shutil
from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from cli import ROOT, Settings, from_option, read_spec
from launcher import Tensors

FOLDER = ROOT / "bench/mutation"
CORRECT = "correct"  # the kind of an unmutated configuration, or of a harmless rewrite

Place = tuple[Path, int]  # a file, and the index of a line
Sources = dict[Path, list[str]]

# A kind of fault, a pattern, and what replaces one of its matches.
OPERATORS = [
    ("bounds", r" < (?=[^?]*[;)])", " <= "),
    ("bounds", r" <= ", " < "),
    ("bounds", r"( < \w+);", r"\1 - 1;"),
    ("bounds", r"(for \(\w+ \w+ = \w+);", r"\1 + 1;"),
    ("indices", r"\[([a-z_]+)\]", r"[\1 + 1]"),
    ("indices", r"\[[a-z_]+\]", "[0]"),
    ("indices", r"\b(row|head|i) \* \w+", r"\1"),
    ("indices", r"(?<=\w) / (?=[A-Z_]{2}|heads)", " % "),
    ("dropped terms", r" [+*]= ", " = "),
    ("dropped terms", r" [-+*] [\w.]+(\[\w+\])*(?=[;,)\]])", ""),
    ("dropped terms", r"(?<=  )[a-z][\w>.\[\]-]* [+*]?= [^;]*;$", ";"),
    ("wrong operators", r" - ", " + "),
    ("wrong operators", r" \+ ", " - "),
    ("wrong operators", r" > ", " < "),
    ("stale state", r"(?<=  )(float|double|int|int32_t) \w+(\[\w+\])* = [{0}]+;", r"static \g<0>"),
    ("stale state", r"memset\(.*\);", ";"),
]


def no_inputs(shape: Settings) -> Tensors:
    return {}


class Subject(NamedTuple):
    """A kernel to mutate. Its written faults are in FOLDER/NAME.faults."""

    name: str
    spec: Path
    files: list[str]  # that faults may be planted in, from the spec's folder
    shape: Settings  # to tune, as changes to the spec's first
    other_shapes: list[Settings]  # for the independent check, as changes to that
    answer: Callable[[Settings, Tensors], Tensors]  # from inputs in float64 or int64
    draw: Callable[[Settings], Tensors] = no_inputs  # those that are not standard normal
    sampled: int = 0  # mutants to draw from OPERATORS
    unused: tuple[str, ...] = ()  # functions that the default configuration never calls


class Mutant(NamedTuple):
    kind: str
    description: str
    config: Settings  # changes to the spec's default
    lines: dict[Place, str]


def locate(sources: Sources, text: str) -> Place:
    places = [(path, i) for path in sources for i, line in enumerate(sources[path]) if text in line]
    if len(places) != 1:
        raise ValueError(f'"{text}" is in {len(places)} lines of the kernel, and must be in one')
    return places[0]


def written_mutants(subject: Subject, sources: Sources) -> list[Mutant]:
    """Reads a list of faults, after the unmutated default.

    A fault is a line "KIND: DESCRIPTION", and then pairs of lines "- OLD" and "+ NEW". A line
    "= CONFIG" adds that configuration unmutated, and the faults after it are planted in it.
    """
    mutants = [Mutant(CORRECT, "the default", {}, {})]
    old = ""
    for line in filter(None, (FOLDER / f"{subject.name}.faults").read_text().splitlines()):
        text, last = line[2:], mutants[-1]
        if line[0] == "=":
            mutants.append(Mutant(CORRECT, text, from_option(text), {}))
        elif line[0] == "-":
            old = text
        elif line[0] == "+":
            path, index = place = locate(sources, old)
            last.lines[place] = last.lines.get(place, sources[path][index]).replace(old, text, 1)
        else:
            kind, description = line.split(": ", 1)
            mutants.append(Mutant(kind, description, last.config, {}))
    return mutants


def possible_mutants(subject: Subject, sources: Sources) -> Iterator[Mutant]:
    """Every operator at every match within the body of a function."""
    for path, lines in sources.items():
        heading = ""
        for index, line in enumerate(lines):
            code = line.split("//")[0].rstrip()
            heading = code if code[:1].isalpha() else heading
            in_function = code.startswith(" ") and "(" in heading
            if not in_function or any(f" {name}(" in heading for name in subject.unused):
                continue
            for kind, pattern, replacement in OPERATORS:
                for match in re.finditer(pattern, code):
                    changed = (
                        code[: match.start()] + match.expand(replacement) + code[match.end() :]
                    )
                    description = f"{path.name}:{index + 1} becomes `{changed.strip()}`"
                    yield Mutant(kind, description, {}, {(path, index): changed})


def full_shapes(subject: Subject, spec: dict[str, Any]) -> list[Settings]:
    """The tuned shape, and then the others."""
    tuned = spec["shapes"][0] | subject.shape
    return [tuned | changes for changes in [{}, *subject.other_shapes]]


def write_sources(sources: Sources, mutants: list[Mutant]) -> None:
    branches: dict[Place, list[str]] = defaultdict(list)
    for number, mutant in enumerate(mutants):
        for place, line in mutant.lines.items():
            branches[place] += [f"#{'elif' if branches[place] else 'if'} MUTANT == {number}", line]
    for path, lines in sources.items():
        with path.open("w") as file:
            for index, line in enumerate(lines):
                own = branches[path, index]
                print(*([*own, "#else", line, "#endif"] if own else [line]), sep="\n", file=file)


def write_spec(path: Path, subject: Subject, mutants: list[Mutant]) -> None:
    """Each mutant is the only valid configuration of a shape, and so its only finalist.

    It is a parameter too, so that one mutant's failure says nothing of another's configuration.
    """
    spec = read_spec(path)
    configs = [spec["default"] | one.config | {"MUTANT": i} for i, one in enumerate(mutants)]
    spec["shapes"] = [full_shapes(subject, spec)[0] | {"mutant": 0}]
    spec["exact_keys"] = [*spec.get("exact_keys", []), "mutant"]
    spec["default"], spec["parameters"] = configs[0], {}
    spec.pop("shortlist", None)
    for name in configs[0]:
        values = [config[name] for config in configs]
        spec["parameters"][name] = list(dict.fromkeys(values))
        if len(set(values)) > 1:
            spec.setdefault("constraints", []).append(f"{name} == {values}[mutant]")
    if "architectures" in spec:
        spec["architectures"] = {"sm_90a": {}}
    path.write_text(json.dumps(spec, indent=2))


def plant(subject: Subject, seed: int, folder: Path) -> tuple[Path, list[Mutant]]:
    """Returns the spec of the copy, and its mutants in the order of their numbers."""
    shutil.copytree(ROOT / "kernels/include", folder / "include", dirs_exist_ok=True)
    copy = shutil.copytree(subject.spec.parent, folder / "kernel", dirs_exist_ok=True)
    sources = {copy / name: (copy / name).read_text().splitlines() for name in subject.files}
    possible = list(possible_mutants(subject, sources)) if subject.sampled else []
    mutants = written_mutants(subject, sources)
    mutants += random.Random(f"{seed} {subject.name}").sample(possible, subject.sampled)
    write_sources(sources, mutants)
    write_spec(copy / subject.spec.name, subject, mutants)
    return copy / subject.spec.name, mutants
