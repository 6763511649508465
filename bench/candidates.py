"""A few configurations of a built-in, of which a benchmark reports the fastest."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

from cli import Settings, as_option, from_option
from decode_graphs import Step, microseconds
from launcher import Launches, Program, Tensors, compiled


def programs_of(
    kernel: str, shape: Settings, configs: Sequence[str], tensors: Tensors
) -> list[Program]:
    """Each configuration lists what differs from the spec's default."""
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda config: compiled(kernel, as_option(shape), config, "kernel"), configs))
    return [Program(kernel, shape, from_option(config), tensors) for config in configs]


def step_of(program: Program) -> Step:
    """It binds at each call, so that the launches go to the stream that is being captured."""
    return lambda _: Launches(program.plan, program.module, program.tensors)()


def fastest(programs: Sequence[Program], runs: int) -> int:
    """Its place, from graphs of that many runs. Time it again, or its luck counts as speed."""
    times = microseconds([step_of(program) for program in programs], runs, rounds=5)
    return times.index(min(times))
