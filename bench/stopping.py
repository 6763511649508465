"""How soon do SIGINT and SIGTERM end a command?

Starts each command in each of its long phases, signals it, and times its end. A phase is made to
last by a compiler or a kernel that sleeps, or by a database or a server that does not answer.
Exits 1 if a command takes over 2 s, or leaves a process behind.
"""

import argparse
import contextlib
import os
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from cli import program
from time_budget import Case, write_kernel

LIMIT_SECONDS = 2
PAUSE = 'if (getenv("{0}")) {{ creat(getenv("{0}"), 0666); sleep(600); }}'
COMPILER = """#!/bin/sh
[ "$1" = --version ] || [ ! -e "{0}/slow" ] || {{ touch "{0}/reached"; exec sleep 600; }}
exec cc -include stdlib.h -include fcntl.h "$@"
"""


class Bench:
    def __init__(self, folder: Path, only: str) -> None:
        self.folder, self.only, self.failed = folder, only, False
        self.reached = folder / "reached"
        (folder / "cc").write_text(COMPILER.format(folder))
        (folder / "cc").chmod(0o755)
        os.environ |= {"TILETUNE_HOME": str(folder / "home"), "CC": str(folder / "cc")}

    def start(self, *arguments: str, **variables: str) -> subprocess.Popen[bytes]:
        return subprocess.Popen(
            [program(), *arguments],
            env=os.environ | variables,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        )

    def run(self, *arguments: str) -> None:
        subprocess.run([program(), *arguments], check=True, stdout=subprocess.DEVNULL)

    def stop(
        self, phase: str, ready: Callable[[], bool] | None, *arguments: str, **variables: str
    ) -> None:
        """Signals the command once `ready`, or else after a second."""
        if self.only not in f"{arguments[0]} {phase}":
            return
        cells = []
        for number in signal.SIGINT, signal.SIGTERM:
            self.reached.unlink(missing_ok=True)
            mark = f"stopping-{time.monotonic_ns()}"
            process = self.start(*arguments, BENCH_MARK=mark, **variables)
            time.sleep(0 if ready else 1)
            gives_up = time.monotonic() + 120
            while ready and not ready() and process.poll() is None:
                if time.monotonic() > gives_up:
                    process.kill()
                time.sleep(0.01)
            if process.poll() is not None:
                sys.exit(f"{arguments[0]} ended with {process.returncode} before {phase}")
            began = time.monotonic()
            process.send_signal(number)
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(10)
            taken = time.monotonic() - began
            process.kill()
            left = leaves_children(mark)
            cells.append(f"{taken:.2f}{' (left a process)' if left else ''}")
            self.failed |= taken > LIMIT_SECONDS or left
        print(f"| `{arguments[0]}` | {phase} | {' | '.join(cells)} |", flush=True)


def leaves_children(mark: str) -> bool:
    """The private PostgreSQL does not count: it is shared, and the next command stops it."""
    for _ in range(50):
        found = False
        for process in Path("/proc").glob("[0-9]*"):
            with contextlib.suppress(OSError):
                found |= (
                    mark.encode() in (process / "environ").read_bytes()
                    and b"postgres" not in (process / "cmdline").read_bytes()
                )
        if not found:
            return False
        time.sleep(0.1)
    return True


@contextlib.contextmanager
def silent_port() -> Iterator[int]:
    with socket.create_server(("127.0.0.1", 0), backlog=256) as listener:
        yield listener.getsockname()[1]


def free_port() -> int:
    with silent_port() as port:
        return port


def running_kernels(bench: Bench, kernel: str, header: str) -> None:
    reached, mark = bench.reached.exists, str(bench.reached)
    for phase, variable in ("a kernel", "IN_KERNEL"), ("the reference", "IN_REFERENCE"):
        bench.stop(phase, reached, "tune", kernel, "--no-transfer", **{variable: mark})
        bench.stop(phase, reached, "check", header, kernel, "--measure", **{variable: mark})
        bench.stop(phase, reached, "rerun", "done", "--config=A=0", **{variable: mark})
    (bench.folder / "slow").touch()
    subprocess.run(["rm", "-r", bench.folder / "home/cache"], check=True)
    library = str(bench.folder / "library")
    for arguments in (
        ["tune", kernel, "--no-transfer"],
        ["compile", kernel],
        ["check", header, kernel, "--measure"],
        ["rerun", "done", "--config=A=0"],
        ["export", "done", "--format=library", "-o", library],
    ):
        bench.stop("a compile", reached, *arguments)
    (bench.folder / "slow").unlink()


def silent_peers(bench: Bench, kernel: str) -> None:
    clients = (
        ["campaigns"],
        ["status", "done", "--wait"],
        ["results", "done"],
        ["export", "done"],
        ["submit", kernel, "--wait"],
        ["release", "v1", "done"],
        ["workers"],
        ["delete", "done"],
    )
    local = (
        ["tune", kernel],
        ["serve", "--http=127.0.0.1:0", "--listen=tcp://127.0.0.1:*"],
        ["dashboard", "--no-browser", "--port=0"],
        ["backup", str(bench.folder / "backup")],
        ["doctor"],
    )
    with silent_port() as port:
        for arguments in (*local, *clients):
            database = f"--db=postgresql://127.0.0.1:{port}/tiletune"
            bench.stop("a silent database", None, *arguments, database)
        (bench.folder / "token").write_text("tiletune_" + "0" * 43)
        for arguments in clients:
            server = f"--server=http://127.0.0.1:{port}"
            bench.stop(
                "a silent server", None, *arguments, server, f"--token-file={bench.folder}/token"
            )


def fleet(bench: Bench, kernel: str) -> None:
    endpoint, key = f"tcp://127.0.0.1:{free_port()}", str(bench.folder / "key")
    bench.run("grant", "pool", "pool", "-o", key)
    serve = ["serve", "--http=127.0.0.1:0", f"--listen={endpoint}"]
    worker = ["worker", f"--connect={endpoint}", f"--key={key}", "--device=cpu", "--unconfined"]
    bench.stop("serving", None, *serve)
    bench.stop("serving", None, "dashboard", "--no-browser", "--port=0")
    bench.stop("no server", None, *worker)
    server = bench.start(*serve)
    try:
        bench.stop("no worker", None, "submit", kernel, "--name=queued", "--wait")
        bench.run("submit", kernel, "--name=queued")
        worker.append("--pass-env=IN_KERNEL")
        bench.stop("a kernel", bench.reached.exists, *worker, IN_KERNEL=str(bench.reached))
    finally:
        server.terminate()
        server.wait()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", help="the commands or phases that contain this")
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it
    only = parser.parse_args().only
    print("| Command | Waiting for | SIGINT, s | SIGTERM, s |\n|---|---|---:|---:|")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        folder.chmod(0o755)  # under root, PostgreSQL runs as another user
        bench = Bench(folder, only)
        case = Case("pausing", 0, PAUSE.format("IN_KERNEL"), PAUSE.format("IN_REFERENCE"))
        kernel, header = str(write_kernel(case, folder)), str(folder / "tuned.h")
        bench.stop("a new database", (folder / "home").exists, "tune", kernel)
        bench.run("tune", kernel, "--name=done", "--trials=1", "-o", header)
        running_kernels(bench, kernel, header)
        silent_peers(bench, kernel)
        fleet(bench, kernel)
        bench.run("campaigns")  # stops the private PostgreSQL, if one was left running
    sys.exit(bench.failed)


if __name__ == "__main__":
    main()
