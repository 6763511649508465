"""Describes each distinct launch once, and counts the others."""

import functools
import logging
import os
import threading
from collections.abc import Sequence
from dataclasses import dataclass, field
from types import ModuleType
from typing import Any

import torch

from .arguments import Json, encode, key_text
from .buffers import LEAST_ADDRESS, Buffers
from .function_copy import FunctionCopy, copy_of, digest
from .kernel import Kernel
from .origins import origins_of, triton_version
from .records import MOST_CALLS, Records
from .references import NotCapturable, decorator_of
from .space import Space

MOST_CALLS_OF_KEY = 16  # a seed or a step number would otherwise make every launch distinct
MOST_BUFFERS = 47

log = logging.getLogger("tiletune")


@dataclass
class Launch:
    kernel: Kernel
    args: Sequence[Any]
    kwargs: Json
    listed: Sequence[Any] = ()  # the autotuner's configurations after pruning

    @functools.cached_property
    def named(self) -> Json:
        return self.kernel.named(self.args, self.kwargs)


@dataclass
class Pending:
    """A call whose inputs were described before it ran."""

    places: dict[object, int]
    layout: object
    call: Json = field(default_factory=dict)


def is_in_graph() -> bool:
    return bool(torch.cuda.is_initialized() and torch.cuda.is_current_stream_capturing())


def kernel_record(kernel: Kernel) -> Json:
    names = []
    for source in kernel.copy.sources:
        names.append((source.function.__globals__, source.function.__name__))
        values = (one for one in source.references.values() if not decorator_of(one.value))
        names += [(one.scope, one.name) for one in values if not isinstance(one.value, ModuleType)]
    effects = kernel.effects
    return {
        "name": kernel.name,
        "module": kernel.module,
        "fingerprint": kernel.fingerprint,
        "autotuned": kernel.tuner is not None,
        "interpreted": kernel.is_interpreted,
        "triton": triton_version(),
        "source": kernel.copy.file,
        "allocates": effects.mentions("make_tensor_descriptor"),
        "has_atomics": effects.mentions("atomic"),
        "has_dot": effects.mentions("dot"),
        "narrows_to": [name for name in ("float16", "bfloat16") if name in effects.words],
        "origins": origins_of(names),
    }


class Recorder:
    """No fault in here may reach the program: the kernel is listed as not captured instead."""

    def __init__(self, folder: str, with_data: bool) -> None:
        self.folder, self.with_data = folder, with_data
        self.forget()
        os.register_at_fork(after_in_child=self.forget)

    def forget(self) -> None:
        self.__dict__.pop("records", None)
        self.lock = threading.RLock()
        self.places: dict[tuple[Kernel, str], dict[object, int]] = {}
        self.described: set[str] = set()
        self.skipped: set[tuple[str, str]] = set()
        self.failed: set[tuple[Kernel, str]] = set()

    @functools.cached_property
    def records(self) -> Records:
        return Records(self.folder)

    def skip(self, kernel: Kernel, why: Exception, is_passing: bool = False) -> None:
        """A passing reason is dropped if the kernel is captured after all."""
        reason = str(why) if isinstance(why, NotCapturable) else f"{type(why).__name__}: {why}"
        name = f"{kernel.module}.{kernel.name}"
        if (name, reason) not in self.skipped:
            self.skipped.add((name, reason))
            try:
                self.records.add("skipped", {"name": name, "reason": reason, "passing": is_passing})
            except OSError as error:
                log.warning("tiletune: could not record %s: %s", name, error)

    def before(self, launch: Launch) -> Pending | None:
        """Counts a known call. For a new one, returns what `after` needs."""
        kernel, group = launch.kernel, None
        try:
            with self.lock:
                key = kernel.key(launch.named)
                group = kernel, key_text(key)
                places, layout = self.places.setdefault(group, {}), kernel.layout(launch.named)
                if layout in places or len(places) == MOST_CALLS_OF_KEY:
                    self.records.counts[places.get(layout, next(reversed(places.values())))] += 1
                elif is_in_graph():
                    why = NotCapturable("it ran only while a CUDA graph was being captured")
                    self.skip(kernel, why, is_passing=True)
                elif group not in self.failed and (call := self.describe(launch)):
                    return Pending(places, layout, call | {"key": key, "layout": layout})
        except Exception as error:
            self.skip(kernel, error)
            if group:
                self.failed.add(group)
        return None

    def after(self, launch: Launch, pending: Pending, chosen: int) -> int | None:
        """The call has run with that configuration. Returns the place of its count."""
        try:
            with self.lock:
                place = self.records.add_call(pending.call | {"chosen": chosen})
                pending.places[pending.layout] = place
                self.records.counts[place] += 1
                return place
        except Exception as error:
            self.skip(launch.kernel, error)
            return None

    def describe(self, launch: Launch) -> Json | None:
        """None if the launch does nothing."""
        kernel, named = launch.kernel, launch.named
        if self.records.call_count >= MOST_CALLS:
            raise NotCapturable(f"the process made more than {MOST_CALLS} distinct launches")
        copies = [kernel.copy]
        configs = kernel.parameters(launch.listed) if kernel.tuner else [kernel.own_options(named)]
        symbols = kernel.values(launch.listed) if kernel.tuner else {}
        space = Space(kernel, configs, symbols, named, launch.kwargs["grid"])

        def encode_constant(value: object) -> Any:
            def refuse(tensor: object) -> None:
                raise NotCapturable("a heuristic or a configuration gives a tensor")

            return encode(value, refuse, copies)

        call = space.launches(encode_constant)
        if 0 in space.evaluate({}, set())[0]:
            self.skip(kernel, NotCapturable("its grid was empty"), is_passing=True)
            return None
        call |= self.describe_arguments(launch, space, copies)
        call |= space.pruned(launch.listed, launch.args, launch.kwargs)
        hooks = [config.pre_hook and copy_of(config.pre_hook) for config in launch.listed] or [None]
        call["hooks"] = [hook and hook.file for hook in hooks]
        call["symbols"] = {text: encode_constant(value) for text, value in symbols.items()}
        copies += filter(None, hooks)
        for copy in copies:
            self.records.save(copy.file, copy.text.encode())
        call["files"] = list(dict.fromkeys(copy.file for copy in copies))
        call |= {"configs": configs, "values": space.values}

        keys = kernel.tuner.keys if kernel.tuner else None
        call["kernel"] = digest(repr((kernel.module, kernel.fingerprint, keys, list(configs[0]))))
        if call["kernel"] not in self.described:
            self.records.add("kernel", kernel_record(kernel) | {"id": call["kernel"]})
            self.described.add(call["kernel"])
        return call

    def describe_arguments(self, launch: Launch, space: Space, copies: list[FunctionCopy]) -> Json:
        kernel, effects = launch.kernel, launch.kernel.effects
        zeroed = set(getattr(kernel.tuner, "reset_to_zero", ()))
        follows = effects.mentions("pointer_type", "pi32_t")
        uses = effects.reads, effects.writes, zeroed, space.partial
        buffers = Buffers(*uses, follows, self.with_data, self.records.save)
        arguments = {}
        for name, value in launch.named.items():
            if follows and type(value) is int and value >= LEAST_ADDRESS:
                raise NotCapturable(f'"{name}" is an address')
            if name not in space.values or name in space.fixed:
                arguments[name] = encode(value, functools.partial(buffers.add, name), copies)
        described = buffers.finish()
        if len(described) > MOST_BUFFERS:
            raise NotCapturable(f"it takes more than {MOST_BUFFERS} tensors")
        if not any(buffer["written"] for buffer in described.values()):
            raise NotCapturable("it writes to none of its tensors")
        return {"arguments": arguments, "buffers": described}
