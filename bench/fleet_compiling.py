"""What a compile-only worker adds to a GPU worker that has few cores, with cold caches.

Other arguments go to both workers, as in --run-as nobody.
"""

import argparse
import os
from contextlib import ExitStack

from cli import tiletune
from fleet_service import service


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kernel", default="attention")
    parser.add_argument("--shape", default="length=4096")
    parser.add_argument("--trials", type=int, default=96)
    parser.add_argument("--own-jobs", type=int, default=2)
    arguments, passed = parser.parse_known_args()
    spare = len(os.sched_getaffinity(0)) - arguments.own_jobs
    for helper_jobs in (0, spare):
        with service() as fleet, ExitStack() as machines:
            machines.enter_context(fleet.machine(1, "pool", "--jobs", arguments.own_jobs, *passed))
            if helper_jobs:
                options = ["--compile-only", "--jobs", str(helper_jobs), *passed]
                machines.enter_context(fleet.machine(2, "compilers", *options))
            done = fleet.campaign(
                arguments.kernel, "--shape", arguments.shape, "--trials", arguments.trials
            )
            rows = tiletune("results", done["name"])
            away = sum("compiled_by" in row["details"] for row in rows)
            best = done["report"]["best"][0]
            print(
                f"{arguments.own_jobs} compilers and {helper_jobs} elsewhere, on {best['device']}:"
                f" {done['trials']} trials ({done['failed']} failed, {away} compiled elsewhere)"
                f" and the finals in {done['seconds']:.1f} s; the winner takes {best['ms']:.4f} ms"
            )


if __name__ == "__main__":
    main()
