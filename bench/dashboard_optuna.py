"""Serves one campaign's trials with optuna-dashboard, and prints its URL.

The study is held in memory, which is its quickest storage, with no other beside it.
"""

import json
import subprocess
import sys
from wsgiref.simple_server import make_server

import optuna
import optuna_dashboard
from cli import program


def main(campaign: str) -> None:
    command = [program(), "results", campaign, "--format", "json"]
    rows = json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)
    distributions = {
        name: optuna.distributions.CategoricalDistribution(
            sorted({row["config"][name] for row in rows})
        )
        for name in rows[0]["config"]
    }
    storage = optuna.storages.InMemoryStorage()
    study = optuna.create_study(storage=storage, study_name=campaign)
    states = optuna.trial.TrialState
    for row in sorted(rows, key=lambda row: row["id"]):
        trial = optuna.trial.create_trial(
            state=states.COMPLETE if row["ms"] else states.FAIL,
            value=row["ms"],
            params=row["config"],
            distributions=distributions,
        )
        study.add_trial(trial)
    with make_server("127.0.0.1", 0, optuna_dashboard.wsgi(storage)) as server:
        print(f"http://127.0.0.1:{server.server_port}/dashboard", flush=True)
        server.serve_forever()


if __name__ == "__main__":
    main(sys.argv[1])
