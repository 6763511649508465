"""Runs Optuna's TPE sampler, on its defaults, against a recording."""

from search_recordings import FAILED, Point, Recording, Trace

ASKS_PER_TRIAL = 20  # ends a study that has stopped finding new configurations


def trace(recording: Recording, trials: int, seed: int) -> Trace:
    import optuna

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    study = optuna.create_study(sampler=optuna.samplers.TPESampler(seed=seed))
    choices = {
        name: optuna.distributions.CategoricalDistribution(values)
        for name, values in recording.parameters.items()
    }
    evaluated: dict[Point, float] = {}
    for _ in range(ASKS_PER_TRIAL * trials):
        proposal = study.ask(choices)
        settings = proposal.params
        point = tuple(settings[name] for name in choices)
        # Repeats and invalid points are free, but TPE must hear of them to move on.
        study.tell(proposal, recording.times.get(point, FAILED))
        if point in recording.times:
            evaluated[point] = recording.times[point]
        if len(evaluated) == trials:
            break
    return list(evaluated)


def traces(recording: Recording, trials: int, seeds: int) -> list[Trace]:
    return [trace(recording, trials, seed) for seed in range(seeds)]
