"""How fast a coordinator stores trials, how it scales, and what it costs.

Workers answer from a recording, over TCP with CURVE, on the same machine as the coordinator and
PostgreSQL.
"""

import argparse
import os
import re
import statistics
import subprocess
import time
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

from cli import program
from fleet_service import Service, service

WORKERS = 256
PACE = 0.25
REPEATS = 5


def postgres(fleet: Service, tool: str, *arguments: str) -> str:
    command = [tool, "-h", str(fleet.home / "cluster"), "-U", "tiletune", *arguments, "postgres"]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout.strip()


def sql(fleet: Service, statement: str) -> str:
    return postgres(fleet, "psql", "-Atc", statement)


def pgbench_rate(fleet: Service) -> float:
    """Commits a second of one client that inserts a copy of a real measurement in each."""
    sql(fleet, "CREATE TABLE IF NOT EXISTS peer (LIKE measurements INCLUDING ALL)")
    columns = "config, stage, round, status, ms, error, message, details, worker"
    quoted = ", ".join(f"quote_nullable({column})" for column in columns.split(", "))
    values = sql(fleet, f"SELECT concat_ws(', ', {quoted}) FROM measurements LIMIT 1")
    script = fleet.home / "insert.sql"
    script.write_text(
        f"INSERT INTO peer (target_id, config_key, {columns})"
        f" VALUES (1, md5(random()::text), {values.replace(':', ': ')});"
    )
    report = postgres(fleet, "pgbench", "-n", "-c", "1", "-T", "5", "-f", str(script))
    return float(re.findall(r"tps = ([\d.]+)", report)[0])


class Rate(NamedTuple):
    """Trials a second."""

    whole: float  # from the campaign's submission to its end
    steady: float  # from its first commit to its last


def rate(fleet: Service, recording: Path, *options: str | int) -> Rate:
    campaign = fleet.campaign(recording, *options)
    own = f"FROM measurements WHERE target_id = {campaign['targets'][0]['id']}"
    later = f"count(*) FILTER (WHERE created_at > (SELECT min(created_at) {own}))"
    steady = sql(
        fleet, f"SELECT {later} / extract(epoch FROM max(created_at) - min(created_at)) {own}"
    )
    return Rate(campaign["trials"] / campaign["seconds"], float(steady))


def spread(values: list[float]) -> str:
    return f"{statistics.median(values):,.0f} ({min(values):,.0f} to {max(values):,.0f})"


def show(label: str, rates: list[Rate]) -> Rate:
    whole, steady = [each.whole for each in rates], [each.steady for each in rates]
    print(f"{label}: {spread(whole)} trials a second; steadily {spread(steady)}")
    return Rate(statistics.median(whole), statistics.median(steady))


def throughput(recording: Path) -> None:
    with service() as fleet, fleet.workers(WORKERS):
        print("Durability:", sql(fleet, "SHOW fsync"), sql(fleet, "SHOW synchronous_commit"))
        fleet.warm_up(recording)
        pairs = [(rate(fleet, recording), pgbench_rate(fleet)) for _ in range(REPEATS)]
        ours, theirs = show(f"{WORKERS} workers", [p[0] for p in pairs]), [p[1] for p in pairs]
        print(f"pgbench, one client: {spread(theirs)} commits a second")
        peer = statistics.median(theirs)
        print(f"Ratio: {ours.whole / peer:.2f}; steadily {ours.steady / peer:.2f}")


def compare(recording: Path, other: Path, workers: int) -> None:
    """This build and another take turns, each with a service and workers of its own."""
    with ExitStack() as stack:
        fleets: dict[str, Service] = {}
        for label, build in (("This build", program()), ("The other", str(other.resolve()))):
            os.environ["TILETUNE_PROGRAM"] = build
            fleet = fleets[label] = stack.enter_context(service())
            stack.enter_context(fleet.workers(workers))
            fleet.warm_up(recording)
        rates: dict[str, list[Rate]] = {label: [] for label in fleets}
        for _ in range(REPEATS):
            for label, fleet in fleets.items():
                fleet.select()
                rates[label].append(rate(fleet, recording))
        ours, theirs = (show(f"{label}, {workers} workers", rates[label]) for label in fleets)
        print(f"Ratio: {ours.whole / theirs.whole:.2f}; steadily {ours.steady / theirs.steady:.2f}")


def scaling(recording: Path) -> None:
    with service() as fleet:
        with fleet.workers(1):
            alone = rate(fleet, recording, "--pace", str(PACE), "--trials", 120).steady
        print(f"One worker: {alone:.3f} trials a second, steadily")
        with fleet.workers(WORKERS):
            fleet.warm_up(recording)
            for _ in range(3):
                many = rate(fleet, recording, "--pace", str(PACE)).whole
                print(f"{WORKERS} workers: {many:.1f} trials a second, {many / alone:.1f}x")


def memory(recording: Path) -> None:
    with service() as fleet, ExitStack() as machines:
        for count in range(250, 1001, 250):  # all reading the recording at once would need 60 GB
            machines.enter_context(fleet.machine(count, "pool", "--replay", 250))
            fleet.warm_up(recording)
        fleet.campaign(recording, "--pace", str(PACE))
        fleet.campaign(recording)
        busy = sql(fleet, "SELECT count(DISTINCT worker) FROM measurements")
        print(
            f"1,000 workers, of which {busy} stored trials: {fleet.peak_megabytes():.0f} MB at most"
        )


def latency(fleet: Service, recording: Path) -> None:
    full = fleet.get("campaigns")["items"][-1]["name"]
    target = fleet.get(f"campaigns/{full}")["targets"][0]["id"]
    name = fleet.submit(recording, "--strategy", "model", "--time", "1m")
    while fleet.get(f"campaigns/{name}")["trials"] < 300:
        time.sleep(0.1)
    paths = [
        "campaigns",
        f"campaigns/{name}",
        "workers",
        f"campaigns/{full}/targets/{target}/rows",
    ]
    times: dict[str, list[float]] = {path: [] for path in paths}
    began, busy = time.monotonic(), fleet.loop_seconds()
    while time.monotonic() < began + 20 and not fleet.get(f"campaigns/{name}")["ended_at"]:
        for path in paths:
            start = time.perf_counter()
            fleet.get(path)
            times[path].append(1e3 * (time.perf_counter() - start))
            time.sleep(0.02)
    share = (fleet.loop_seconds() - busy) / (time.monotonic() - began)
    print(f"While the model's search keeps the coordinator {share:.0%} busy:")
    for path, ms in times.items():
        print(
            f"  {path}: median {statistics.median(ms):.1f} ms, worst {max(ms):.1f} ms of {len(ms)}"
        )


def growth(recording: Path) -> None:
    """Two services take turns, so that the machine's own drift favours neither."""
    with ExitStack() as stack:
        fleets: dict[int, Service] = {}
        for size in (100_000, 1_000_000):
            fleet = fleets[size] = stack.enter_context(service())
            stack.enter_context(fleet.workers(WORKERS))
            fleet.warm_up(recording)
            stored = 0
            while stored < size:
                stored += fleet.campaign(recording)["trials"]
        rates: dict[int, list[Rate]] = {size: [] for size in fleets}
        for _ in range(REPEATS):
            for size, fleet in fleets.items():
                fleet.select()
                rates[size].append(rate(fleet, recording))
        few, many = (show(f"From {size:,} stored trials", rates[size]) for size in fleets)
        whole, steady = many.whole / few.whole - 1, many.steady / few.steady - 1
        print(f"Change: {whole:+.1%}; steadily {steady:+.1%}")
        latency(fleet, recording)


def main() -> None:
    parts = {part.__name__: part for part in (throughput, scaling, memory, growth)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("recording", type=Path, help="one of 10,000 configurations or more")
    parser.add_argument("--only", choices=parts, action="append")
    parser.add_argument("--against", type=Path, help="only compare rates with this other tiletune")
    parser.add_argument("--workers", type=int, default=WORKERS, help="of each, with --against")
    arguments = parser.parse_args()
    if arguments.against:
        compare(arguments.recording, arguments.against, arguments.workers)
        return
    for name in arguments.only or parts:
        parts[name](arguments.recording)


if __name__ == "__main__":
    main()
