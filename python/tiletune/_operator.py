"""A kernel as a `torch.library` operator."""

import hashlib
import keyword
from collections.abc import Collection, Mapping
from numbers import Integral, Real
from typing import Any

import torch
from torch._library.autograd import make_autograd_impl
from torch._library.custom_ops import CustomOpDef
from torch.autograd import forward_ad, profiler
from torch.autograd.graph import increment_version
from torch.compiler import is_compiling

from tiletune._call import Call, Result, as_result, check_layout
from tiletune._errors import NotTuned
from tiletune._gradients import register_gradients
from tiletune._kernel import Choice, Kernel
from tiletune._prepared import Prepared
from tiletune._runtime import Json
from tiletune._saved import SavedOutputs

MOST_CALLS = 512  # that an operator keeps planned; each takes about 50 kB
PLAIN_TENSORS = torch.Tensor, torch.nn.Parameter

_dispatch_modes = torch._C._len_torch_dispatch_stack
_function_modes = torch._C._is_torch_function_mode_enabled
_transforms = torch._C._are_functorch_transforms_active
_tracing = torch._C._is_tracing
_grad_enabled = torch.is_grad_enabled


def argument_names(kernel: Kernel) -> tuple[dict[str, str], dict[str, str]]:
    """Argument → tensor, and argument → shape key. A name that is taken gets an underscore."""
    tensors: dict[str, str] = {}
    keys: dict[str, str] = {}
    for arguments, names in ((tensors, kernel.inputs), (keys, list(kernel.keys))):
        for name in names:
            argument = name
            while keyword.iskeyword(argument) or argument in ("self", *tensors, *keys):
                argument += "_"
            arguments[argument] = name
    return tensors, keys


def operator_name(kernel: Kernel, backward: "Operator | None") -> str:
    """It covers all that the operator does, because PyTorch's compile caches go by name."""
    identity = kernel.description["digest"], kernel.max_error, backward and backward.name
    return f"{kernel.name}_{hashlib.sha256(repr(identity).encode()).hexdigest()[:12]}"


class Operator(CustomOpDef):  # type: ignore[misc]
    """Takes input and inout tensors, and shape keys, by their names in the spec. It returns the
    output, a tuple of several, or None."""

    def __init__(self, kernel: Kernel, backward: "Operator | None") -> None:
        self.kernel = kernel
        self.tensor_arguments, self.key_arguments = argument_names(kernel)
        self.arguments = [*self.tensor_arguments, *self.key_arguments]
        self.why_no_gradient = "updates a tensor in place" if kernel.updated else ""
        self.saved = SavedOutputs(kernel, self.key_arguments)
        self.has_backward = backward is not None
        self.calls: dict[tuple[object, ...], Call] = {}
        super().__init__("tiletune", operator_name(kernel, backward), self.schema(), self.run)
        self.register_kernel(None)(self.run)
        self.register_fake(self.run_fake)
        if not kernel.updated:
            register_gradients(self, backward)
        # A device's own key comes before the general one, which CustomOpDef has taken.
        self.differentiate = make_autograd_impl(self._opoverload, self)
        for key in ("AutogradCPU", "AutogradCUDA", "AutogradMeta"):
            self._lib.impl(self._name, self.run_autograd, key, with_keyset=True)
        if kernel.updated:
            self._lib.impl(
                self._name,
                self.run_updating,
                "ADInplaceOrView",
                with_keyset=True,
                allow_override=True,
            )
        self.__doc__ = f"{kernel.description['description']}\n\n{kernel.name}{self.schema()}"

    @property
    def name(self) -> str:
        """Its name in `torch.ops.tiletune`."""
        return str(self._name)

    @property
    def shapes(self) -> list[Json]:
        """Those that were tuned."""
        return [dict(target["shape"]) for target in self.kernel.table.TABLE["targets"]]

    def __deepcopy__(self, memo: object) -> "Operator":
        return self  # as a function is, so that a model that holds one can be copied

    def schema(self) -> str:
        arguments = [
            f"Tensor{f'(a{place}!)' if name in self.kernel.updated else ''}? {argument}=None"
            for place, (argument, name) in enumerate(self.tensor_arguments.items())
        ]
        arguments += [
            f"{'str' if isinstance(self.kernel.keys[key], str) else 'Scalar'}? {argument}=None"
            for argument, key in self.key_arguments.items()
        ]
        outputs = ", ".join(["Tensor"] * len(self.kernel.outputs))
        return f"({', '.join(arguments)}) -> ({outputs})"

    def by_name(self, values: tuple[Any, ...], given: Json) -> Json:
        named = dict(zip(self.arguments, values, strict=False))
        if len(values) > len(named) or any(name in given for name in named):
            raise TypeError(f"{self.kernel.name} takes each of {', '.join(self.arguments)} once")
        return {**named, **given}

    def split(self, given: Mapping[str, Any]) -> tuple[dict[str, torch.Tensor], Json]:
        """The tensors and the shape keys, by their names in the spec."""
        tensors: dict[str, torch.Tensor] = {}
        keys: Json = {}
        for argument, value in given.items():
            if argument not in self.arguments:
                raise TypeError(
                    f'{self.kernel.name} has no argument "{argument}"; it takes '
                    f"{', '.join(self.arguments)}, and returns "
                    f"{', '.join(self.kernel.outputs) or 'nothing'}"
                )
            if value is None:
                continue
            if isinstance(value, torch.Tensor) != (argument in self.tensor_arguments):
                wanted = "a tensor" if argument in self.tensor_arguments else "a number or a string"
                raise TypeError(f"{self.kernel.name}: {argument} must be {wanted}")
            if argument in self.tensor_arguments:
                tensors[self.tensor_arguments[argument]] = value
            elif isinstance(value, str):
                keys[self.key_arguments[argument]] = value
            else:
                is_whole = isinstance(value, Integral | torch.SymInt | torch.SymBool)
                keys[self.key_arguments[argument]] = int(value) if is_whole else float(value)
        return tensors, keys

    def choose(self, *values: Any, **given: Any) -> Choice:
        """The shape and the row of a call with these arguments. It launches nothing."""
        tensors, keys = self.split(self.switched(self.by_name(values, given)))
        self.kernel.common_device(tensors)
        return self.kernel.choose(self.kernel.infer(tensors, keys)[0], tensors)[0]

    def prepare(self, *values: Any, **given: Any) -> Prepared:
        """Runs the set-up of a call with these arguments, and gives a function for the rest."""
        return Prepared(self, self.by_name(values, given))

    def switched(self, given: Json) -> Json:
        """Switches on the outputs that the backward kernel reads, if it may run."""
        is_training = (
            self.has_backward
            and torch.is_grad_enabled()
            and any(isinstance(one, torch.Tensor) and one.requires_grad for one in given.values())
        )
        return self.saved.switched(given, is_training)

    def __call__(self, *values: Any, **given: Any) -> Any:
        """Repeated calls skip PyTorch's dispatcher, if it would do nothing but pass them on."""
        if values:
            given = self.by_name(values, given)
        if (
            is_compiling()
            or _dispatch_modes()
            or _function_modes()
            or _transforms()
            or _tracing()
            or profiler._is_profiler_enabled
            or forward_ad._current_level >= 0
        ):
            return self.dispatch(given)
        description: list[object] = [*given]
        tensors = []
        for value in given.values():
            if type(value) in PLAIN_TENSORS:
                if value.requires_grad and _grad_enabled() or value.layout is not torch.strided:
                    return self.dispatch(given)
                description += (
                    value.shape,
                    value.stride(),
                    value.dtype,
                    value.device,
                    value.is_neg(),
                )
                tensors.append(value)
            elif value is None or isinstance(value, (int, float, str, Real)):
                description.append(value)
            else:
                return self.dispatch(given)
        call = self.calls.get(key := tuple(description))
        if call is None:
            if any(tensor.is_meta for tensor in tensors):
                return self.dispatch(given)
            call = self.plan(key, self.switched(given), self.saved.unwanted(given))
        for place in call.updated:
            increment_version(tensors[place])
        return call(tensors)

    def plan(self, key: tuple[object, ...], given: Json, unwanted: Collection[str] = ()) -> Call:
        tensors, keys = self.split(given)
        call = Call(self.kernel, tensors, keys, unwanted=unwanted)
        if len(self.calls) >= MOST_CALLS:
            self.calls = dict(list(self.calls.items())[MOST_CALLS // 2 :])
        self.calls[key] = call
        return call

    def dispatch(self, asked: Json) -> Any:
        given = self.switched(asked)
        if not is_compiling():
            _, keys = self.split(given)
            # The dispatcher takes none of NumPy's numbers. A symbolic one must stay as it is.
            given |= {
                argument: keys[key]
                for argument, key in self.key_arguments.items()
                if isinstance(given.get(argument), Real)
            }
        # Here too, so that torch.compile lets this error through as it is.
        self.refuse_derivatives(given, self.why_no_gradient)
        return self.saved.asked_for(self._opoverload(**given), asked)

    def refuse_derivatives(self, given: Mapping[str, Any], why_no_gradient: str) -> None:
        """PyTorch would drop these two kinds of derivative without a word."""
        for argument, value in given.items():
            if not isinstance(value, torch.Tensor):
                continue
            if why_no_gradient and value.requires_grad and torch.is_grad_enabled():
                raise NotTuned(
                    f"{self.kernel.name} {why_no_gradient}, so it has no gradient, but "
                    f"{argument} requires one; call it under torch.no_grad()"
                )
            if forward_ad._current_level >= 0 and forward_ad.unpack_dual(value).tangent is not None:
                raise NotTuned(f"{self.kernel.name} has no forward derivative")

    def run_autograd(self, keyset: Any, *values: Any) -> Any:
        """A call through `torch.ops` first arrives here."""
        self.refuse_derivatives(self.by_name(values, {}), self.why_no_gradient)
        return self.differentiate(keyset, *values)

    def run_updating(self, keyset: Any, *values: Any) -> Any:
        """Marks the inout tensors as changed. In 2.11, PyTorch's own fails if one is left out."""
        for argument, value in self.by_name(values, {}).items():
            if value is not None and self.tensor_arguments.get(argument) in self.kernel.updated:
                increment_version(value)
        with torch._C._AutoDispatchBelowADInplaceOrView():
            return self._opoverload.redispatch(
                keyset & torch._C._after_ADInplaceOrView_keyset, *values
            )

    def run(self, *values: Any) -> Result:
        """What the dispatcher calls. It leaves out the last arguments if they are None."""
        description: list[object] = []
        tensors = []
        for value in values:
            if not isinstance(value, torch.Tensor):
                description.append(value)
            elif value.layout is not torch.strided:
                check_layout(self.kernel, self.split(self.by_name(values, {}))[0])
            else:
                description += value.shape, value.stride(), value.dtype, value.device
                tensors.append(value)
        key = (Operator, *description)
        return (self.calls.get(key) or self.plan(key, self.by_name(values, {})))(tensors)

    def run_fake(self, *values: Any) -> Result:
        tensors, keys = self.split(self.by_name(values, {}))
        device = self.kernel.common_device(tensors)
        _, outputs = self.kernel.infer(tensors, keys)
        return as_result([output.allocate(torch.empty, device) for output in outputs])
