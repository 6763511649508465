"""The `tiletune` command of the wheel."""

import os
import signal
import sys

from tiletune._program import environment, program


def main() -> None:
    for ignored in (signal.SIGPIPE, signal.SIGXFSZ):  # by Python, and the program would inherit it
        signal.signal(ignored, signal.SIG_DFL)
    os.execve(program(), [str(program()), *sys.argv[1:]], environment())


if __name__ == "__main__":
    main()
