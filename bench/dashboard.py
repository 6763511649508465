"""Times each view of the dashboard on a large campaign, beside optuna-dashboard on the same trials.

    make all build/fill-database
    pip install selenium optuna-dashboard
    python3 bench/dashboard.py /var/tmp/dashboard-home

The home is filled with made-up trials if it does not exist, and is kept. A time runs from the start
of a whole page load to the frame after the view has drawn all that it fetches. "First" is with a
server that has just started and an empty browser cache; "later" is the median of the other loads.
optuna-dashboard counts as drawn at its first plot of the trials, or its first listed trial.
"""

import argparse
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from chromium import chromium
from cli import ROOT, fill_database, program
from fleet_service import get_json
from selenium.common.exceptions import WebDriverException

PATIENCE_SECONDS = 60
BROWSER_START_SECONDS = 2  # for which a new Chromium is busy with itself

WATCH = """
window.drawn = new Promise((resolve) => {
    const look = () => requestAnimationFrame(() => {
        if (CONDITION) requestAnimationFrame(() => setTimeout(() => resolve(performance.now())));
        else look();
    });
    look();
});
"""
DRAWN = """document.querySelector('main[aria-busy="false"] h1')
    && !document.querySelector(".state.failure, .state.loading")"""

PEER_PLOT = """[...document.querySelectorAll(".js-plotly-plot")]
    .some((plot) => plot._fullData?.some((trace) => trace._length > 100))"""
PEER_VIEWS = {
    "Campaigns": ("", "document.querySelector('a[href*=\"/studies/0\"]')"),
    "Summary": ("/studies/0", PEER_PLOT),
    "Parameters": ("/studies/0/analytics", PEER_PLOT),
    "Trials": ("/studies/0/trials", r"/Trial \d/.test(document.body?.textContent)"),
}


@contextmanager
def serving(*command: str | Path) -> Iterator[tuple[str, str]]:
    """Runs a server that prints its link. Gives its URL, and its token if it has one."""
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        try:
            if not process.stdout or not (link := process.stdout.readline().decode().strip()):
                raise RuntimeError(f"{command} did not start")
            url, _, token = link.partition("#token=")
            yield url.rstrip("/"), token
        finally:
            process.terminate()


def load_times(driver: Any, url: str, condition: str, loads: int) -> list[float]:
    """Seconds for each load, up to the first that outlasts the patience or kills the page."""
    driver.set_script_timeout(PATIENCE_SECONDS)
    driver.set_page_load_timeout(PATIENCE_SECONDS)
    source = {"source": WATCH.replace("CONDITION", condition)}
    driver.execute_cdp_cmd("Page.addScriptToEvaluateOnNewDocument", source)
    times = []
    try:
        for _ in range(loads):
            driver.get("about:blank")
            driver.get(url)
            times.append(driver.execute_async_script("drawn.then(arguments[0])") / 1000)
    except WebDriverException as error:
        print(f"{url}: {error.msg}".splitlines()[0], file=sys.stderr)
    return times


def own_views(url: str, token: str) -> dict[str, str]:
    [target] = get_json(f"{url}/api/v1/campaigns/big/overview", token)["targets"]
    big, last_page = "campaigns/big", target["trials"] - 50
    return {
        "Campaigns": "campaigns",
        "Summary": big,
        "Summary, another budget": f"{big}?max_error=1e-4",
        "Parameters": f"{big}/parameters",
        "Parameters, brushed": f"{big}/parameters?where=BLOCK_M:2,3&ms_to=1",
        "Trials": f"{big}/trials",
        "Trials, sorted, last page": f"{big}/trials?sort=config.BLOCK_N&offset={last_page}",
        "One trial": f"{big}/trials/{target['winner']['id']}",
        "Failures": f"{big}/failures",
        "Roofline": f"{big}/roofline",
        "Export": f"{big}/export",
        "Compare": "compare?a=campaign:big&b=campaign:other-1",
        "Best known": "best",
        "Releases": "releases",
        "Fleet": "fleet",
        "New campaign": "submit",
    }


def measure(server: list[str], path: str, condition: str, loads: int) -> list[str]:
    with serving(*server) as (url, token), chromium() as driver:
        if token:  # without loading a page, which would fill the browser's cache
            source = {"source": f"if (location.host) sessionStorage['tiletune.token'] = '{token}'"}
            driver.execute_cdp_cmd("Page.addScriptToEvaluateOnNewDocument", source)
        time.sleep(BROWSER_START_SECONDS)
        times = load_times(driver, url + path, condition, loads)
    later = times[1:] if len(times) == loads else []
    return [
        f"{statistics.median(part):.2f}" if part else "not drawn" for part in (times[:1], later)
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("home", type=Path)
    parser.add_argument("--trials", type=int, default=100_000, help="of the campaign, when filling")
    parser.add_argument("--others", type=int, default=900_000, help="of the rest of the database")
    parser.add_argument("--loads", type=int, default=6, help="of each view")
    parser.add_argument("--no-peer", action="store_true")
    options = parser.parse_args()
    os.environ.pop("TILETUNE_DB", None)
    os.environ["TILETUNE_HOME"] = str(options.home.resolve())
    if not options.home.exists():
        fill_database(options.trials, options.others)

    own = [program(), "dashboard", "--port", "0", "--no-browser"]
    peer = [sys.executable, str(ROOT / "bench/dashboard_optuna.py"), "big"]
    # This one keeps PostgreSQL running while the timed servers come and go.
    with serving(*own) as (url, token):
        counts = {
            c["name"]: c["trials"]
            for c in get_json(f"{url}/api/v1/overview?limit=1000", token)["items"]
        }
        print(f"Seconds, on {counts['big']:,} trials of {sum(counts.values()):,}.")
        print(f'"not drawn": the page died, or took over {PATIENCE_SECONDS} s.\n')
        print("| View | First | Later | optuna-dashboard, first | Later |\n|---|--:|--:|--:|--:|")
        for name, view in own_views(url, token).items():
            cells = measure(own, f"/#/{view}", DRAWN, options.loads)
            peer_view = None if options.no_peer else PEER_VIEWS.get(name)
            cells += measure(peer, *peer_view, min(3, options.loads)) if peer_view else ["", ""]
            print(f"| {name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
