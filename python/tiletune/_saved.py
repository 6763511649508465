"""The outputs that a spec saves for its backward kernel, which a caller gets only by asking."""

from tiletune._call import Result, as_result
from tiletune._kernel import Kernel
from tiletune._runtime import Json


class SavedOutputs:
    def __init__(self, kernel: Kernel, key_arguments: dict[str, str]) -> None:
        arguments = {key: argument for argument, key in key_arguments.items()}
        self.outputs = kernel.outputs
        self.switches = {name: arguments[key] for name, key in kernel.saved.items()}
        # A table that was tuned only for training also serves inference.
        self.idle = {arguments[key]: kernel.least_tuned(key) for key in kernel.saved.values()}

    def switched(self, given: Json, is_training: bool) -> Json:
        """A call's arguments, with a value for each switch."""
        switched = dict(given)
        for argument, idle in self.idle.items():
            if not given.get(argument):
                switched[argument] = 1 if is_training else idle
        return switched

    def unwanted(self, given: Json) -> list[str]:
        return [name for name, switch in self.switches.items() if not given.get(switch)]

    def asked_for(self, result: Result, given: Json) -> Result:
        unwanted = self.unwanted(given)
        if not unwanted or result is None:
            return result
        named = zip(self.outputs, result if isinstance(result, tuple) else (result,), strict=True)
        return as_result([output for name, output in named if name not in unwanted])
