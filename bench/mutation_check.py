"""Says whether a mutant is over budget, with its own inputs and answers in float64.

Of tiletune it uses only the binary and the list of launches that `tiletune compile` gives.
"""

import ctypes
import math
import multiprocessing
import signal
from collections.abc import Callable, Iterator
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, NamedTuple

import torch
from cli import Settings
from launcher import DTYPES, SCALARS, Launches, Tensors, load_module
from mutation_planting import Subject

INPUTS = 4  # for each shape; they take turns in the same buffers
RACE_CALLS = 32
GUARD_BYTES = 4096
GARBAGE = 0xFF  # as bytes of a float, a NaN
FINITE = 0x7B  # around what is written, since a NaN that is added to stays the same
SENTINEL = 1e29  # answers this large must be matched exactly, and set no scale
HANG_SECONDS = 5

Plan = dict[str, Any]


class Problem(NamedTuple):
    """The calls to make on one shape."""

    inputs: list[Tensors]
    answers: list[Tensors]
    budgets: dict[str, float]  # by tensor


class Job(NamedTuple):
    binary: Path
    plans: dict[int, Plan]  # by the index of the problem, in the order to try them
    calls: int  # on each problem


class Fault(NamedTuple):
    problem: int
    reason: str


def budget_of(described: dict[str, Any], shape: Settings, otherwise: float = 0) -> float:
    """The `max_error` of a spec or a tensor. Expressions have Python's syntax."""
    return float(eval(str(described.get("max_error", otherwise)), dict(shape)))


def make_problem(subject: Subject, spec: dict[str, Any], shape: Settings, plan: Plan) -> Problem:
    budget = budget_of(spec, shape)
    budgets = {name: budget_of(one, shape, budget) for name, one in spec["tensors"].items()}
    problem = Problem([], [], budgets)
    for _ in range(INPUTS):
        drawn, inputs = subject.draw(shape), {}
        for name, tensor in plan["tensors"].items():
            if spec["tensors"][name]["role"] in ("input", "inout"):
                dtype = DTYPES[tensor["type"]]
                draw = torch.randn if dtype.is_floating_point else torch.zeros
                inputs[name] = (drawn[name] if name in drawn else draw(tensor["shape"])).to(dtype)
        wide = {
            name: x.double() if x.is_floating_point() else x.long() for name, x in inputs.items()
        }
        problem.inputs.append(inputs)
        problem.answers.append(subject.answer(shape, wide))
    return problem


def error_of(output: torch.Tensor, answer: torch.Tensor) -> float:
    """Relative, in the 2-norm. It is infinite if an integer, an infinity or a sentinel differs."""
    exact = (answer.abs() >= SENTINEL) | (not output.is_floating_point())
    if not torch.equal(output[exact], answer[exact].to(output.dtype)):
        return math.inf
    distance = (output[~exact].double() - answer[~exact]).norm()
    return float(distance / answer[~exact].double().norm()) if distance != 0 else 0


def host_launches(plan: Plan, library: ctypes.CDLL, tensors: Tensors) -> Callable[[], None]:
    def argument(described: dict[str, Any]) -> Any:
        if "struct" in described:
            values = [*map(argument, described["struct"])]
            fields = [(f"field{i}", type(value)) for i, value in enumerate(values)]
            return type("Struct", (ctypes.Structure,), {"_fields_": fields})(*values)
        if "value" in described:
            return SCALARS[described["type"]](described["value"])
        return ctypes.c_void_p(tensors[described["tensor"]].data_ptr())

    def run() -> None:
        for launch in plan["launches"]:
            library[launch["function"]](*map(argument, launch["arguments"]))

    return run


def as_bytes(tensor: torch.Tensor) -> torch.Tensor:
    return tensor.flatten().view(torch.uint8)


def faults_on(problem: Problem, plan: Plan, calls: int, loaded: Any, device: str) -> Iterator[str]:
    rooms, tensors = {}, {}
    only_read = problem.inputs[0].keys() - problem.answers[0].keys()
    guards = {name: GARBAGE if name in only_read else FINITE for name in plan["tensors"]}
    for name, tensor in plan["tensors"].items():
        dtype = DTYPES[tensor["type"]]
        size = math.prod(tensor["shape"]) * dtype.itemsize + 2 * GUARD_BYTES
        rooms[name] = torch.full([size], guards[name], dtype=torch.uint8, device=device)
        inside = rooms[name][GUARD_BYTES:-GUARD_BYTES].fill_(GARBAGE)
        tensors[name] = inside.view(dtype).view(tensor["shape"])
    run = (Launches if device == "cuda" else host_launches)(plan, loaded, tensors)
    for call in range(calls):
        signal.alarm(HANG_SECONDS)
        inputs, answers = problem.inputs[call % INPUTS], problem.answers[call % INPUTS]
        for name, values in inputs.items():
            tensors[name].copy_(values)
        run()
        for name, answer in answers.items():
            error = error_of(tensors[name].cpu(), answer)
            if not error <= problem.budgets[name]:
                yield f"{name} has an error of {error:.2g} in call {call + 1}"
        for name in only_read:
            if not torch.equal(as_bytes(tensors[name].cpu()), as_bytes(inputs[name])):
                yield f"it wrote into {name}"
    for name, room in rooms.items():
        if (torch.cat([room[:GUARD_BYTES].cpu(), room[-GUARD_BYTES:].cpu()]) != guards[name]).any():
            yield f"it wrote outside {name}"


def work(jobs: list[Job], problems: list[Problem], device: str, parent: Connection) -> None:
    """Sends the fault that its own death would mean, and a list of at most one as a job ends."""
    torch.ones(1, device=device).cpu()  # makes the context, which can be slow
    for job in jobs:
        binary = job.binary
        loaded = load_module(binary.read_bytes()) if device == "cuda" else ctypes.CDLL(str(binary))
        faults = []
        for index, plan in job.plans.items():
            parent.send(Fault(index, "it crashed or hung"))
            try:
                reason = next(faults_on(problems[index], plan, job.calls, loaded, device), None)
            except RuntimeError as error:  # the context is lost
                parent.send([Fault(index, str(error).splitlines()[0])])
                return
            signal.alarm(0)
            if reason:
                faults.append(Fault(index, reason))
                break
        parent.send(faults)
        if device == "cpu":  # a mutant may have damaged the process, and a new one costs little
            return


def first_faults(jobs: list[Job], problems: list[Problem], device: str) -> Iterator[Fault | None]:
    """For each job in turn. Mutants run in a child process, which is replaced when it ends."""
    context = multiprocessing.get_context("fork")
    done = 0
    while done < len(jobs):
        reader, writer = context.Pipe(duplex=False)
        child = context.Process(target=work, args=(jobs[done:], problems, device, writer))
        child.start()
        writer.close()
        message = None
        try:
            while True:
                message = reader.recv()
                if isinstance(message, list):
                    done += 1
                    yield message[0] if message else None
        except EOFError:
            child.join()
        if message is None or (isinstance(message, Fault) and child.exitcode == 1):
            raise RuntimeError(f"the check itself failed, on {jobs[done].binary}")
        if isinstance(message, Fault):
            done += 1
            yield message
