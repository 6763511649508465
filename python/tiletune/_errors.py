"""The package's exceptions."""

BAD_INPUT = 2


class Error(RuntimeError):
    """`status` is the program's exit status: 1 for a failed result, 2 for bad input, 3 for a
    problem with the machine."""

    def __init__(self, message: str, status: int = BAD_INPUT) -> None:
        super().__init__(message)
        self.status = status


class NotTuned(Error):
    """An operator has nothing for these tensors."""
