"""Runs tiletune: single commands, and a server with workers in temporary homes."""

import json
import os
import subprocess
import tempfile
import urllib.request
from contextlib import contextmanager
from pathlib import Path

from page import until

ROOT = Path(__file__).resolve().parents[2]
PROGRAM = Path(os.environ.get("TILETUNE_PROGRAM", ROOT / "build/tiletune")).resolve()
STARTING_SECONDS = 180


def command(*arguments):
    done = subprocess.run([PROGRAM, *map(str, arguments)], capture_output=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.decode()


def tiletune(*arguments):
    return json.loads(command(*arguments, "--json"))


def fill_database(trials, others):
    """Stores made-up trials: so many in the campaign "big", and so many in others."""
    fill = PROGRAM.with_name("fill-database")
    subprocess.run([fill, str(trials), str(others)], cwd=ROOT, check=True)


def sql(fleet, statement):
    address = f"host={fleet.home}/cluster user=tiletune dbname=postgres"
    return subprocess.check_output(["psql", address, "-Atc", statement], text=True).strip()


@contextmanager
def running(*arguments, log, home):
    """Gives a function that waits for a condition, and fails if the process ends first."""
    with log.open("wb") as output:
        process = subprocess.Popen(
            [PROGRAM, *map(str, arguments)],
            stdout=output,
            stderr=output,
            env=os.environ | {"TILETUNE_HOME": str(home)},
        )

    def wait_until(condition):
        until(lambda: process.poll() is not None or condition(), seconds=STARTING_SECONDS)
        assert process.poll() is None, log.read_text()

    try:
        yield wait_until
    finally:
        process.terminate()
        process.wait()


class Service:
    def __init__(self, home, serving):
        self.home, self.url, self.endpoint = home, serving["http"], serving["listen"][0]
        self.read_token = command("grant", "read", "browser").strip()

    def get(self, path):
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        headers = {"Authorization": f"Bearer {self.read_token}"}
        request = urllib.request.Request(f"{self.url}/api/v1/{path}", headers=headers)
        with direct.open(request) as response:
            return json.load(response)

    def submit(self, kernel, *options):
        return command("submit", kernel, *options).strip()

    @contextmanager
    def machine(self, count, key, *options):
        """One `worker` with an empty home of its own, once `count` workers are connected."""
        connect = "--connect", self.endpoint, "--key", self.home / f"{key}.key"
        with tempfile.TemporaryDirectory(prefix="tiletune-worker-") as folder:
            home = Path(folder)
            home.chmod(0o755)
            with running("worker", *connect, *options, log=home / "log", home=home) as wait_until:
                wait_until(lambda: len(tiletune("workers")) == count)
                yield

    def workers(self, count):
        return self.machine(count, "pool", "--replay", count)


@contextmanager
def service():
    """A server in a new home, on which later commands act."""
    with tempfile.TemporaryDirectory(prefix="tiletune-fleet-") as folder:
        for name in "TILETUNE_DB", "TILETUNE_SERVER":
            os.environ.pop(name, None)
        os.environ["TILETUNE_HOME"] = folder
        home = Path(folder)
        log = home / "serve.log"

        def serving():
            return [line for line in log.read_text().splitlines() if '"serving"' in line]

        options = "--http", "127.0.0.1:0", "--listen", "tcp://127.0.0.1:*"
        with running("serve", *options, log=log, home=home) as wait_until:
            wait_until(serving)
            command("grant", "pool", "pool", "-o", home / "pool.key")
            yield Service(home, json.loads(serving()[0]))
