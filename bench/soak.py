"""Kills and stops a working fleet's processes at random, then checks that no result was lost or
doubled.

The seed fixes which kind of process gets which signal, and the pauses. Only processes that this
script started, and their descendants, are signalled.
"""

import argparse
import os
import random
import shutil
import signal
import tempfile
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

from cli import Row
from soak_fleet import (
    COMPILED_TRIALS,
    LOST_AFTER_SECONDS,
    RECORDED_TRIALS,
    Fleet,
    Unit,
    wait_until,
)

VICTIMS = {
    "worker": 30,
    "runner": 24,
    "machine": 12,
    "coordinator": 20,
    "session": 9,
    "database": 5,
}
SIGNALS = {signal.SIGKILL: 55, signal.SIGTERM: 20, signal.SIGSTOP: 25}
EVENTS_WITHOUT_PROGRESS = 4  # at most, so that the faults hit a fleet that is at work


def children(parent: int) -> list[int]:
    with suppress(OSError):
        lists = Path(f"/proc/{parent}/task").glob("*/children")
        return [int(child) for path in lists for child in path.read_text().split()]
    return []


def title(process: int) -> bytes:
    with suppress(OSError):
        return Path(f"/proc/{process}/cmdline").read_bytes()
    return b""


def running(units: list[Unit]) -> list[int]:
    return [unit.process.pid for unit in units if unit.process and unit.process.poll() is None]


def postmaster(fleet: Fleet) -> list[int]:
    """A killed one leaves its id in the file, so the process must also be in this cluster."""
    cluster = fleet.home / "cluster"
    for path in cluster.glob("*/postmaster.pid"):
        with suppress(OSError, ValueError, IndexError):
            process = int(path.read_text().split()[0])
            if Path(f"/proc/{process}/cwd").resolve(strict=True).is_relative_to(cluster):
                return [process]
    return []


def candidates(fleet: Fleet, victim: str) -> list[int]:
    if victim == "coordinator":
        return running(fleet.servers)
    if victim == "machine":
        return running(fleet.machines)
    if victim == "database":
        return postmaster(fleet)
    if victim == "session":
        return [
            x for parent in postmaster(fleet) for x in children(parent) if b"[local]" in title(x)
        ]
    workers = [x for m in running(fleet.machines) for x in children(m) if b"\0worker" in title(x)]
    if victim == "worker":
        return workers
    return [x for worker in workers for x in children(worker) if b"\0runner" in title(x)]


class Saboteur:
    def __init__(self, fleet: Fleet, seed: int) -> None:
        self.fleet = fleet
        self.random = random.Random(seed)
        self.frozen: list[tuple[float, int]] = []  # when to continue it, and its pidfd
        self.counts: Counter[tuple[str, signal.Signals]] = Counter()

    def tend(self, thaw_all: bool = False) -> int:
        for entry in [x for x in self.frozen if thaw_all or x[0] <= time.monotonic()]:
            with suppress(ProcessLookupError):
                signal.pidfd_send_signal(entry[1], signal.SIGCONT)
            os.close(entry[1])
            self.frozen.remove(entry)
        return self.fleet.tend()

    def send(self, victim: str, number: signal.Signals, choice: float, seconds: float) -> bool:
        self.tend()
        found = candidates(self.fleet, victim)
        if not found:
            return False
        try:
            handle = os.pidfd_open(found[int(choice * len(found))])
        except ProcessLookupError:
            return False
        self.frozen.append((time.monotonic() + seconds * (number == signal.SIGSTOP), handle))
        with suppress(ProcessLookupError):
            signal.pidfd_send_signal(handle, number)
            return True
        return False

    def strike(self) -> None:
        (victim,) = self.random.choices(list(VICTIMS), list(VICTIMS.values()))
        (number,) = self.random.choices(list(SIGNALS), list(SIGNALS.values()))
        if victim == "database" and number == signal.SIGTERM:
            number = signal.SIGINT  # after SIGTERM it would wait for its clients to leave
        choice, pause = self.random.random(), self.random.uniform(0, 0.1)
        # Most stops are short, and some last long enough for the process to be given up.
        seconds = 1.5 * LOST_AFTER_SECONDS * self.random.random() ** 3
        time.sleep(pause)
        wait_until(f"a {victim}", lambda: self.send(victim, number, choice, seconds))
        self.counts[victim, number] += 1

    def wait_for_progress(self) -> None:
        before = self.tend()
        wait_until("a result", lambda: self.tend() > before)

    def wait_for_endings(self) -> None:
        wait_until("the campaigns' ends", lambda: self.tend() and not self.fleet.unfinished())


def read_measurements(fleet: Fleet) -> list[Row]:
    rows: list[Row] = fleet.query(
        "SELECT name, (config ->> 'X')::integer AS x, stage, round, status, ms, message, worker,"
        "    details ? 'killed' AS killed"
        " FROM measurements JOIN targets ON targets.id = target_id"
        " JOIN campaigns ON campaigns.id = campaign_id"
    )
    return rows


def find_lost_or_doubled(fleet: Fleet) -> list[str]:
    rows = read_measurements(fleet)
    keys = Counter((row["name"], row["x"], row["stage"], row["round"]) for row in rows)
    faults = [f"stored {count} times: {key}" for key, count in keys.items() if count > 1]
    searched = {(row["name"], row["x"]): row for row in rows if row["stage"] == "search"}
    # A server that takes a campaign over measures a killed trial again, and sets the old one aside.
    told = [x for x in fleet.acknowledged if x["stage"] == "search" and x["status"] == "ok"]
    for key, count in Counter((x["campaign"], x["config"]["X"]) for x in told).items():
        if count > 1:
            faults.append(f"acknowledged {count} times: {key}")
    for event in told:
        row = searched.get((event["campaign"], event["config"]["X"]))
        if not row or row["status"] != "ok" or not row["worker"].startswith(event["worker"]):
            faults.append(f"acknowledged {event}, but stored {row}")
    sizes = Counter(name for name, _ in searched)
    counted = fleet.query(
        "SELECT name, sum(trials) AS trials FROM campaigns"
        " LEFT JOIN targets ON campaigns.id = campaign_id GROUP BY name"
    )
    counters = {row["name"]: row["trials"] for row in counted}
    for name, kind in fleet.campaigns.items():
        budget = RECORDED_TRIALS if kind == "recorded" else COMPILED_TRIALS
        if not sizes[name] == counters.get(name) == budget:
            faults.append(f"{name}: {sizes[name]} trials, counted as {counters.get(name)}")
    for row in rows:
        is_recorded = fleet.campaigns[row["name"]] == "recorded"
        if not row["killed"] and (
            row["status"] != "ok" or (is_recorded and row["ms"] != row["x"] + 1)
        ):
            faults.append(f"a wrong result: {row}")
    return faults


def resume_the_killed(fleet: Fleet, saboteur: Saboteur) -> tuple[int, list[str]]:
    """A trial that chance hit three times is stored as a crash, until its campaign is resumed."""
    killed = [row["name"] for row in read_measurements(fleet) if row["killed"]]
    fleet.endings[:] = [ending for ending in fleet.endings if ending["name"] not in killed]
    for name in set(killed):
        fleet.submit(name)
    active = "SELECT FROM submissions WHERE ended_at IS NULL"
    wait_until("the resumed campaigns", lambda: saboteur.tend() and not fleet.query(active))
    saboteur.wait_for_endings()
    faults = [f"still killed: {row}" for row in read_measurements(fleet) if row["killed"]]
    failed = fleet.query(
        "SELECT campaign_id, state, message FROM submissions WHERE state <> 'done'"
    )
    return len(killed), faults + [f"not done: {row}" for row in failed]


def find_crashes(fleet: Fleet) -> list[str]:
    """Status 3 is that of a server whose database was killed as it started."""
    expected = (0, 3, -signal.SIGKILL, -signal.SIGTERM, 128 + signal.SIGTERM)
    return [
        f"{unit.name} ended with status {status}"
        for unit in fleet.servers + fleet.machines
        for status in unit.statuses
        if status not in expected
    ]


def find_survivors(fleet: Fleet) -> list[int]:
    """The processes that have one of the machines' homes."""
    marks = [f"TILETUNE_HOME={machine.home}\0".encode() for machine in fleet.machines]
    found = []
    for path in Path("/proc").glob("[0-9]*/environ"):
        with suppress(OSError):
            environment = path.read_bytes()
            if any(mark in environment for mark in marks):
                found.append(int(path.parent.name))
    return found


def soak(fleet: Fleet, events: int, seed: int) -> list[str]:
    saboteur = Saboteur(fleet, seed)
    start = time.monotonic()
    try:
        for event in range(events):
            if event % EVENTS_WITHOUT_PROGRESS == 0:
                saboteur.wait_for_progress()
            if event and event % 100 == 0:
                print(f"{event} events in {time.monotonic() - start:.0f} s", flush=True)
            saboteur.strike()
    finally:
        saboteur.tend(thaw_all=True)
    fleet.end_supply()
    saboteur.wait_for_endings()
    faults = find_lost_or_doubled(fleet)
    killed, unresumed = resume_the_killed(fleet, saboteur)
    for victim in VICTIMS:
        sent = [
            f"{n} {kind.name}"
            for (who, kind), n in sorted(saboteur.counts.items())
            if who == victim
        ]
        print(f"{victim}: {', '.join(sent)}")
    print(
        f"{events} events in {time.monotonic() - start:.0f} s; {len(fleet.campaigns)} campaigns,"
        f" all told to the webhook; {len(fleet.acknowledged)} acknowledged results;"
        f" {killed} trials killed for good and measured again on resuming"
    )
    return sorted({*faults, *unresumed, *find_lost_or_doubled(fleet), *find_crashes(fleet)})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--events", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    folder = Path(tempfile.mkdtemp(prefix="tiletune-soak-")).resolve()
    print(f"The logs are in {folder}, and stay there after a failure.", flush=True)
    fleet = Fleet(folder)
    try:
        faults = soak(fleet, options.events, options.seed)
    finally:
        fleet.stop()
    wait_until("the workers of killed commands to end", lambda: not find_survivors(fleet))
    if faults:
        raise SystemExit("\n".join(faults))
    shutil.rmtree(folder)
    print("Nothing was lost or doubled.")


if __name__ == "__main__":
    main()
