"""A real server with workers, and the campaigns that the tests look at."""

import json
import random
import shutil
import socket
from contextlib import contextmanager
from urllib.parse import quote

from page import until
from service import ROOT, command, fill_database, running, service, tiletune

RECORDING = ROOT / "tests/fixtures/recordings/attention-H100.json.gz"
GRADED = ROOT / "tests/fixtures/graded"
PORTS = iter(random.sample(range(20000, 32000), 1000))
HTML_NAME = '<img id=injected src=x onerror=alert(1)> a+b&c="d"?#\'%'


def path_of(campaign):
    return f"campaigns/{quote(campaign, safe='')}"


class Site:
    """Its campaigns: `recorded` and `few` replay H100 trials, HTML_NAME really ran GRADED and was
    released as `v1`, and `big` is made up, with a GPU's details."""

    def __init__(self, fleet):
        self.fleet, self.url, self.get = fleet, fleet.url, fleet.get
        for name, trials in ("recorded", 300), ("few", 5):
            fleet.submit(RECORDING, "--name", name, "--strategy", "random", "--trials", trials)
        fleet.submit(GRADED, "--name", HTML_NAME, "--strategy", "exhaustive")
        for name in "recorded", "few", HTML_NAME:
            self.await_state(name, "done")
        command("release", "v1", HTML_NAME)
        fill_database(2000, 0)
        self.write_token = self.grant("write", "writer")

    def grant(self, kind, name):
        return command("grant", kind, name).strip()

    def tune_graded(self, name, reference=None, footprint=None, **parameters):
        """One shape of GRADED, with other values for its parameters."""
        folder = shutil.copytree(GRADED, self.fleet.home / name)
        default = {key: values[0] for key, values in parameters.items()}
        changes = {"name": name, "parameters": parameters, "default": default}
        changes |= {"reference": reference} if reference else {}
        changes |= {"footprint": footprint} if footprint else {}
        spec = folder / "kernel.json"
        spec.write_text(json.dumps(json.loads(spec.read_text()) | changes))
        self.fleet.submit(folder, "--name", name, "--shape", "n=1")
        until(lambda: self.get(path_of(name))["ended_at"], seconds=180)

    def await_state(self, name, state):
        until(lambda: self.get(path_of(name))["state"] == state, seconds=180)

    def results(self, name, *options):
        return json.loads(command("results", name, "--format", "json", *options))

    def workers(self):
        return tiletune("workers")

    @contextmanager
    def slow_campaign(self, name):
        """One that runs until the block is left."""
        self.fleet.submit(RECORDING, "--name", name, "--strategy", "random", "--pace", 0.2)
        try:
            yield
        finally:
            command("delete", name)

    @contextmanager
    def other_server(self, port, *arguments):
        """Another `serve` or `dashboard` on the same database. Gives its URL."""
        home = self.fleet.home
        with running(*arguments, log=home / "other.log", home=str(home)):
            until(lambda: is_open(port))
            yield f"http://127.0.0.1:{port}"


def is_open(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def free_port():
    """Below the range from which the system gives ports to other tests' connections."""
    return next(port for port in PORTS if not is_open(port))


@contextmanager
def start_site():
    with (
        service() as fleet,
        fleet.workers(1),
        fleet.machine(2, "pool", "--device", "cpu", "--unconfined"),
    ):
        yield Site(fleet)
