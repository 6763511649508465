"""The fleet of the soak: two servers, three machines, a webhook and a supply of campaigns."""

import json
import os
import socket
import subprocess
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

from cli import Row, program
from vector_kernel import write_vector_kernel

LOST_AFTER_SECONDS = 2
PATIENCE_SECONDS = 180
RECORDED_SPACE, RECORDED_TRIALS, COMPILED_TRIALS = 400, 300, 8


def wait_until(what: str, holds: Callable[[], object]) -> None:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not holds():
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {PATIENCE_SECONDS} s in vain for {what}")
        time.sleep(0.01)


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


def write_recording(path: Path) -> None:
    """X takes X + 1 ms."""
    values = list(range(RECORDED_SPACE))
    recording = {
        "device_name": "Made",
        "kernel_name": "made",
        "problem_size": [1],
        "tune_params_keys": ["X"],
        "tune_params": {"X": values},
        "cache": {str(x): {"X": x, "time": x + 1.0} for x in values},
    }
    path.write_text(json.dumps(recording))


def write_kernel(folder: Path) -> None:
    folder.mkdir()
    write_vector_kernel(
        folder,
        "usleep(1000 + 100 * X)",
        "",
        name="copy",
        shapes=[{"n": 64}],
        parameters={"X": list(range(COMPILED_TRIALS))},
        default={"X": 0},
    )


@dataclass
class Unit:
    """A command that is started again whenever it ends, as systemd would."""

    name: str
    arguments: list[str]
    home: Path
    log: Path
    process: subprocess.Popen[bytes] | None = None
    read: int = 0  # bytes of the log
    statuses: list[int] = field(default_factory=list)

    def keep_running(self) -> None:
        if self.process and self.process.poll() is None:
            return
        if self.process:
            self.statuses.append(self.process.returncode)
        with self.log.open("ab") as log:
            self.process = subprocess.Popen(
                [program(), *self.arguments],
                stdout=log,
                stderr=log,
                env={**os.environ, "TILETUNE_HOME": str(self.home)},
            )

    def new_events(self) -> list[Row]:
        with self.log.open("rb") as log:
            log.seek(self.read)
            whole = log.read().rpartition(b"\n")[0]
        self.read += len(whole)
        return [json.loads(line) for line in whole.splitlines() if line.startswith(b"{")]

    def stop(self) -> None:
        if self.process:
            self.process.terminate()
            self.process.wait()


class Fleet:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.home = folder / "home"
        for name in ("TILETUNE_DB", "TILETUNE_SERVER"):
            os.environ.pop(name, None)
        os.environ.update(TILETUNE_HOME=str(self.home), no_proxy="127.0.0.1")
        self.acknowledged: list[Row] = []  # what workers were told is stored
        self.endings: list[Row] = []  # what the webhook got
        self.campaigns: dict[str, str] = {}  # a name, and its kind
        self.is_supplied = True
        self.webhook = self.start_webhook()
        write_recording(folder / "recorded")
        write_kernel(folder / "compiled")
        key = folder / "pool.key"
        self.command("grant", "pool", "pool", "-o", str(key))
        endpoints = [f"tcp://127.0.0.1:{free_port()}" for _ in range(2)]
        serve = ["serve", "--http", "127.0.0.1:0", "--lost-after", f"{LOST_AFTER_SECONDS}s"]
        serve += ["--slow-above", "0", "--webhook", f"http://127.0.0.1:{self.webhook.server_port}"]
        self.servers = [
            Unit(f"s{i}", [*serve, "--listen", endpoint], self.home, folder / f"s{i}.log")
            for i, endpoint in enumerate(endpoints)
        ]
        offers = [["--replay", "2"], ["--replay", "2"], ["--device", "cpu", "--unconfined"]]
        self.machines = []
        for i, offer in enumerate(offers):
            work = ["worker", "--name", f"m{i}", "--key", str(key), "--verbose", *offer]
            work += ["--connect", endpoints[i % 2], "--connect", endpoints[1 - i % 2]]
            self.machines.append(Unit(f"m{i}", work, folder / f"m{i}", folder / f"m{i}.log"))
        self.supplier = threading.Thread(target=self.supply)
        self.supplier.start()

    def start_webhook(self) -> ThreadingHTTPServer:
        endings = self.endings

        class Receiver(BaseHTTPRequestHandler):
            def do_POST(self) -> None:
                length = int(self.headers.get("Content-Length", 0))
                body = self.rfile.read(length)
                if body and len(body) == length:  # or its sender was killed
                    endings.append(json.loads(body)["campaign"])
                    self.send_response(204)
                    self.end_headers()

            def log_message(self, *_: Any) -> None:
                pass

        server = ThreadingHTTPServer(("127.0.0.1", 0), Receiver)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        return server

    def command(self, *arguments: str) -> None:
        """Tries again after status 3, which a database that was just killed causes."""

        def attempt() -> bool:
            run = subprocess.run([program(), *arguments], capture_output=True, text=True)
            if run.returncode not in (0, 3):
                raise RuntimeError(f"{arguments[0]} exited with {run.returncode}: {run.stderr}")
            return run.returncode == 0

        wait_until(f"`{arguments[0]}` to succeed", attempt)

    def submit(self, name: str, *options: str) -> None:
        kind = self.campaigns[name]
        trials = RECORDED_TRIALS if kind == "recorded" else COMPILED_TRIALS
        budget = ["--strategy", "random", "--trials", str(trials)]
        budget += ["--seed", name.split("-")[1]]  # or it would reuse the others' measurements
        self.command("submit", str(self.folder / kind), "--name", name, *budget, *options)

    def unfinished(self) -> set[str]:
        return set(self.campaigns) - {ending["name"] for ending in self.endings}

    def supply(self) -> None:
        while self.is_supplied:
            active = [self.campaigns[name] for name in self.unfinished()]
            for kind, options in (("recorded", ["--pace", "0.02"]), ("compiled", [])):
                if active.count(kind) < 2:
                    name = f"{kind}-{len(self.campaigns)}"
                    self.campaigns[name] = kind
                    self.submit(name, *options)
            time.sleep(0.2)

    def tend(self) -> int:
        """Restarts what has ended. Returns how many results have been acknowledged so far."""
        for unit in self.servers + self.machines:
            unit.keep_running()
        for machine in self.machines:
            self.acknowledged += [x for x in machine.new_events() if x["event"] == "stored"]
        return len(self.acknowledged)

    def query(self, statement: str) -> Any:
        """The rows, as objects."""
        command = ["psql", "-h", str(self.home / "cluster"), "-U", "tiletune", "postgres", "-Atc"]
        command.append(f"SELECT coalesce(json_agg(found), '[]') FROM ({statement}) AS found")
        return json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)

    def end_supply(self) -> None:
        self.is_supplied = False
        self.supplier.join()

    def stop(self) -> None:
        self.end_supply()
        for unit in self.machines + self.servers:
            unit.stop()
        self.webhook.shutdown()
