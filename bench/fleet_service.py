"""A real server and real workers, in temporary homes, for the fleet's benchmarks."""

import json
import os
import subprocess
import tempfile
import time
import urllib.request
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any

from cli import Row, program, tiletune


def get_json(url: str, token: str) -> Any:
    request = urllib.request.Request(url, headers={"Authorization": f"Bearer {token}"})
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as response:
        return json.load(response)


@contextmanager
def running(
    *arguments: str | int | Path, log: Path, home: str
) -> Iterator[subprocess.Popen[bytes]]:
    with log.open("wb") as errors:
        command = [program(), *map(str, arguments)]
        process = subprocess.Popen(
            command, stdout=errors, stderr=errors, env={**os.environ, "TILETUNE_HOME": home}
        )
    try:
        yield process
    finally:
        process.terminate()
        process.wait()


@dataclass
class Service:
    home: Path
    process: subprocess.Popen[bytes]
    url: str
    endpoint: str
    read_token: str
    program: str

    def select(self) -> None:
        """Commands act on the service that was last started or selected."""
        os.environ["TILETUNE_HOME"] = str(self.home)
        os.environ["TILETUNE_PROGRAM"] = self.program

    def get(self, path: str) -> Any:
        return get_json(f"{self.url}/api/v1/{path}", self.read_token)

    def peak_megabytes(self) -> float:
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(status.split("VmHWM:")[1].split()[0]) * 1024 / 1e6

    def loop_seconds(self) -> float:
        """The processor time that the coordinator's own thread has had."""
        pid = self.process.pid
        return int(Path(f"/proc/{pid}/task/{pid}/schedstat").read_text().split()[0]) / 1e9

    @contextmanager
    def machine(self, count: int, key: str, *options: str | int) -> Iterator[None]:
        """One `worker` with an empty home of its own, once `count` workers are connected."""
        connect = ["--connect", self.endpoint, "--key", str(self.home / f"{key}.key")]
        with tempfile.TemporaryDirectory(prefix="tiletune-worker-") as home:
            Path(home).chmod(0o755)
            log = Path(home) / "log"
            with running("worker", *connect, *options, log=log, home=home) as process:
                while len(tiletune("workers")) != count:
                    if process.poll() is not None:
                        raise RuntimeError(log.read_text())
                    time.sleep(0.5)
                yield

    def workers(self, count: int) -> AbstractContextManager[None]:
        return self.machine(count, "pool", "--replay", count)

    def submit(self, kernel: Path | str, *options: str | int) -> str:
        command = [program(), "submit", str(kernel), *map(str, options)]
        return subprocess.run(command, check=True, capture_output=True, text=True).stdout.strip()

    def warm_up(self, recording: Path) -> None:
        """Has every worker read the recording, as real ones would on machines of their own."""
        name = self.submit(recording, "--strategy", "random", "--pace", 1000)
        while self.get(f"campaigns/{name}")["progress"].get("workers") != len(tiletune("workers")):
            time.sleep(1)
        subprocess.run([program(), "delete", name], check=True, capture_output=True)

    def campaign(self, kernel: Path | str, *options: str | int) -> Row:
        """Its status at the end, with "seconds" from its submission. It reuses no measurement."""
        name = self.submit(kernel, "--strategy", "random", "--no-transfer", *options)
        while not (status := self.get(f"campaigns/{name}"))["ended_at"]:
            time.sleep(0.25)
        if status["state"] != "done":
            raise RuntimeError(f"{name} ended as {status['state']}: {status['message']}")
        began, ended = (datetime.fromisoformat(status[key]) for key in ("submitted_at", "ended_at"))
        return {**status, "seconds": (ended - began).total_seconds()}


@contextmanager
def service() -> Iterator[Service]:
    with tempfile.TemporaryDirectory(prefix="tiletune-fleet-") as folder:
        home = Path(folder)
        for name in ("TILETUNE_DB", "TILETUNE_SERVER"):
            os.environ.pop(name, None)
        os.environ["TILETUNE_HOME"] = folder
        log = home / "serve.log"
        options = ["--http", "127.0.0.1:0", "--listen", "tcp://127.0.0.1:*"]
        with running("serve", *options, log=log, home=folder) as process:
            while not (lines := [x for x in log.read_text().splitlines() if '"serving"' in x]):
                if process.poll() is not None:
                    raise RuntimeError(log.read_text())
                time.sleep(0.1)
            serving = json.loads(lines[0])
            for name, *flags in (["pool"], ["compilers", "--compile-only"]):
                grant = [program(), "grant", "pool", name, "-o", str(home / f"{name}.key"), *flags]
                subprocess.run(grant, check=True, capture_output=True)
            token = subprocess.run(
                [program(), "grant", "read", "bench"], check=True, capture_output=True, text=True
            ).stdout.strip()
            yield Service(home, process, serving["http"], serving["listen"][0], token, program())
