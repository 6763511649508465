"""Time and peak memory of each command and dashboard view, at 1,000 and at 10,000 shapes.

    make all build/fill-database
    pip install selenium
    python3 bench/many_shapes.py

Each size has a home of its own. `tune --time 5s` reaches a few shapes, and the others then get
made-up trials, which all later commands read. Memory is the largest resident size of the command or
of the dashboard's server, without PostgreSQL. Last, a fleet is given the larger list, while small
campaigns are submitted beside it.
"""

import argparse
import json
import os
import re
import subprocess
import tempfile
import time
import urllib.request
from collections.abc import Iterator
from pathlib import Path

from cli import ROOT, fill_database, program
from fleet_service import Service, service

KERNEL = ROOT / "bench/blocked_product"
Cost = tuple[float, float]  # seconds and megabytes


def write_shapes(folder: Path, count: int) -> Path:
    path = folder / "shapes.csv"
    rows = (f"{1 + i // 100},{16 + 8 * (i % 10)},{16 + 8 * (i // 10 % 10)}\n" for i in range(count))
    path.write_text("m,n,k\n" + "".join(rows))
    return path


def measure(*arguments: str | Path, statuses: tuple[int, ...] = (0,)) -> Cost:
    with tempfile.TemporaryFile() as log:
        began = time.monotonic()
        child = subprocess.Popen([program(), *arguments], stdout=subprocess.DEVNULL, stderr=log)
        _, status, usage = os.wait4(child.pid, 0)
        seconds = time.monotonic() - began
        child.returncode = os.waitstatus_to_exitcode(status)
        if child.returncode not in statuses:
            log.seek(0)
            raise RuntimeError(f"{arguments}: {log.read().decode()[-2000:]}")
    return seconds, usage.ru_maxrss * 1024 / 1e6


def command_costs(server: Service, count: int) -> Iterator[tuple[str, Cost]]:
    home = server.home
    shapes = ["--shapes", str(write_shapes(home, count))]
    tune = ["tune", str(KERNEL), *shapes, "--name", "many"]
    yield "tune --time 5s", measure(*tune, "--time", "5s", statuses=(0, 1))
    fill_database("finish", "many")
    yield "tune, resumed with nothing left to do", measure(*tune, "--trials", "1")
    yield "submit", measure("submit", KERNEL, *shapes, "--name", "queued")
    yield "status", measure("status", "many")
    for form in ("table", "json", "csv", "t4"):
        yield f"results --format {form}", measure("results", "many", "--format", form)
    yield "results --shapes", measure("results", "many", *shapes)
    yield "results --server", measure_remote(server, "results", "many")
    files = {"header": "a.h", "json": "a.json", "csv": "a.csv", "python": "a.py", "vllm": "vllm"}
    for form, name in (files | {"library": "library.h"}).items():
        output = ["--format", form, "-o", str(home / name)]
        output += ["--size-key", "m"] if form == "vllm" else []
        yield f"export --format {form}", measure("export", "many", *output)
    limit = ["--max-configs", "4", "--no-measure"]
    yield "export --max-configs", measure("export", "many", *limit, statuses=(0, 1))
    yield "check", measure("check", home / "a.h", KERNEL)
    yield "release", measure("release", "v1", "many")
    yield "diff", measure("diff", "v1", home / "a.h")


def measure_remote(server: Service, *arguments: str) -> Cost:
    os.environ["TILETUNE_TOKEN"] = server.read_token
    try:
        return measure(*arguments, "--server", server.url)
    finally:
        del os.environ["TILETUNE_TOKEN"]


VIEWS = {
    "Campaigns": "campaigns",
    "Summary": "campaigns/many",
    "Trials": "campaigns/many/trials",
    "Roofline": "campaigns/many/roofline",
    "Compare": "compare?a=campaign:many&b=release:v1",
    "Best known": "best",
    "Release": "releases/v1",
}


def view_costs() -> Iterator[tuple[str, Cost]]:
    """Each with a server that has just started, and an empty browser cache."""
    from chromium import chromium
    from dashboard import BROWSER_START_SECONDS, DRAWN, load_times

    for name, view in VIEWS.items():
        command = [program(), "dashboard", "--port", "0", "--no-browser"]
        with (
            subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as server,
            chromium() as driver,
        ):
            try:
                link = server.stdout.readline().decode().strip() if server.stdout else ""
                url, _, token = link.partition("#token=")
                source = f"if (location.host) sessionStorage['tiletune.token'] = '{token}'"
                driver.execute_cdp_cmd("Page.addScriptToEvaluateOnNewDocument", {"source": source})
                time.sleep(BROWSER_START_SECONDS)
                [seconds] = load_times(driver, f"{url}#/{view}", DRAWN, 1)
                peak = Path(f"/proc/{server.pid}/status").read_text().split("VmHWM:")[1].split()[0]
                yield f"Dashboard: {name}", (seconds, int(peak) * 1024 / 1e6)
            finally:
                server.terminate()


def costs_at(count: int, with_views: bool) -> dict[str, Cost]:
    with service() as server:  # which also keeps PostgreSQL running between the commands
        return dict([*command_costs(server, count), *(view_costs() if with_views else [])])


def longest_turn(server: Service) -> float:
    headers = {"Authorization": f"Bearer {server.read_token}"}
    request = urllib.request.Request(f"{server.url}/metrics", headers=headers)
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as response:
        turns = re.findall(r"(?m)^tiletune_longest_turn_seconds\S* (\S+)", response.read().decode())
    return max(map(float, turns))


def beside_many_shapes(count: int) -> None:
    cache = {str(i): {"a": i, "time": i} for i in (1, 2)}
    about = {"device_name": "d", "kernel_name": "small", "problem_size": 1}
    space = {"tune_params_keys": ["a"], "tune_params": {"a": [1, 2]}, "cache": cache}
    with service() as server, server.workers(1), server.machine(2, "pool", "--device", "cpu"):
        small = server.home / "small.json"
        small.write_text(json.dumps(about | space))
        alone = measure("submit", small, "--wait")[0]
        shapes = str(write_shapes(server.home, count))
        name = server.submit(KERNEL, "--shapes", shapes, "--time", "5s")
        beside: list[float] = []
        while not beside or not server.get("campaigns?limit=2")["items"][1]["ended_at"]:
            beside.append(measure("submit", small, "--wait")[0])
        time.sleep(2)  # for the coordinator to publish its figures
        print(f"\nA campaign of two trials took {alone:.2f} s alone.")
        print(f"Beside {name}, of {count:,} shapes, the slowest of {len(beside)} took", end=" ")
        print(f"{max(beside):.2f} s (target 5 s).")
        print(f"The coordinator's longest turn took {1e3 * longest_turn(server):.0f} ms", end=" ")
        print("(target 100 ms).")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--shapes", type=int, default=10_000, help="the larger of the two sizes")
    parser.add_argument("--no-dashboard", action="store_true")
    parser.add_argument("--only-fleet", action="store_true")
    options = parser.parse_args()
    if not options.only_fleet:
        sizes = options.shapes // 10, options.shapes
        few, many = (costs_at(count, not options.no_dashboard) for count in sizes)
        print("| | " + " | ".join(f"{u} at {n:,}" for u in ("s", "MB") for n in sizes), end=" ")
        print("| Ratio of s | Of MB |\n|---|--:|--:|--:|--:|--:|--:|")
        for name, (seconds, megabytes) in few.items():
            later, more = many[name]
            print(
                f"| {name} | {seconds:.2f} | {later:.2f} | {megabytes:.0f} | {more:.0f} "
                f"| {later / seconds:.1f} | {more / megabytes:.1f} |"
            )
    beside_many_shapes(options.shapes)


if __name__ == "__main__":
    main()
