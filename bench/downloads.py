"""What downloads of a large campaign's results cost the server, and its health checks."""

import argparse
import subprocess
import time
import urllib.request
from pathlib import Path

from cli import fill_database
from fleet_service import Service, service

MOST_MEGABYTES = 100
SLOWEST_HEALTH_MS = 100
# What stands once in each row of a format.
ROW_MARKS = {"json": b'"finalist": ', "csv": b",Made-up device,", "t4": b'"invalidity": '}


def health_ms(fleet: Service) -> float:
    """Over a new connection, as a load balancer asks."""
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    start = time.perf_counter()
    with opener.open(f"{fleet.url}/healthz") as response:
        response.read()
    return 1e3 * (time.perf_counter() - start)


def start_download(fleet: Service, kind: str, output: Path) -> subprocess.Popen[bytes]:
    header = fleet.home / "header"
    if not header.exists():
        header.write_text(f"Authorization: Bearer {fleet.read_token}")
    url = f"{fleet.url}/api/v1/campaigns/big/results?format={kind}"
    return subprocess.Popen(
        ["curl", "-fsS", "--noproxy", "*", "-H", f"@{header}", "-o", output, url]
    )


def count_rows(path: Path, kind: str) -> int:
    with path.open("rb") as lines:
        return sum(ROW_MARKS[kind] in line for line in lines)


def measure(fleet: Service, kind: str, at_once: int, rows: int, idle: float) -> bool:
    outputs = [fleet.home / f"download-{number}" for number in range(at_once)]
    start = time.perf_counter()
    downloads = [start_download(fleet, kind, output) for output in outputs]
    checks = [health_ms(fleet)]
    while any(download.poll() is None for download in downloads):
        time.sleep(0.02)
        checks.append(health_ms(fleet))
    seconds = time.perf_counter() - start
    if any(download.returncode for download in downloads):
        raise RuntimeError("a download failed")
    counts = {count_rows(output, kind) for output in outputs}
    if counts != {rows}:
        raise RuntimeError(f"the downloads have {counts} rows, not {rows}")
    added = fleet.peak_megabytes() - idle
    checks.sort()
    print(
        f"| {kind} | {outputs[0].stat().st_size / 1e6:.0f} MB | {seconds:.1f} s | {added:.0f} MB"
        f" | {checks[len(checks) // 2]:.1f} ms | {checks[-1]:.0f} ms | {len(checks)} |",
        flush=True,
    )
    return added < MOST_MEGABYTES and checks[-1] <= SLOWEST_HEALTH_MS


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=100_000)
    parser.add_argument("--at-once", type=int, default=8)
    parser.add_argument("--format", choices=list(ROW_MARKS), action="append")
    options = parser.parse_args()
    with service() as fleet:
        fill_database(options.rows, 0)
        health_ms(fleet)
        idle = fleet.peak_megabytes()
        print(f"{options.at_once} downloads at once, of {options.rows:,} rows each\n")
        print("| Format | Each | All took | Memory added | Median check | Slowest | Checks |")
        print("|---|---|---|---|---|---|---|")
        met = [
            measure(fleet, kind, options.at_once, options.rows, idle)
            for kind in options.format or ROW_MARKS
        ]
    if not all(met):
        raise SystemExit(f"Missed: under {MOST_MEGABYTES} MB, and within {SLOWEST_HEALTH_MS} ms.")


if __name__ == "__main__":
    main()
