"""Prints the search benchmark's scores as Markdown tables."""

from search_contenders import MODEL, Contender, Transfer
from search_recordings import Recording
from search_scores import Entry, Scores, mean_and_error


def print_table(title: str, header: list[str], rows: list[list[str]]) -> None:
    print(f"\n### {title}\n")
    for cells in [header, ["---"] * len(header), *rows]:
        print(f"| {' | '.join(cells)} |")


def cell(scores: Scores, entries: list[Entry], budget: int, with_error: bool = True) -> str:
    runs = scores.runs_of(entries, budget)
    if not runs:
        return "failed"
    mean, error = mean_and_error(runs, budget)
    return f"{mean:.3f} ± {error:.3f}" if with_error else f"{mean:.3f}"


def print_means(scores: Scores, contenders: list[Contender], spaces: list[Recording]) -> None:
    rows = []
    for contender in contenders:
        entries = [(contender, space) for space in spaces]
        rows.append([contender.name, *(cell(scores, entries, n) for n in scores.budgets)])
    header = ["Search", *(f"{budget} trials" for budget in scores.budgets)]
    print_table("Mean over the spaces", header, rows)


def print_spaces(scores: Scores, contenders: list[Contender], spaces: list[Recording]) -> None:
    header = ["Space", "Configurations", *(contender.name for contender in contenders)]
    for budget in scores.budgets:
        rows = [
            [space.name, f"{len(space.times):,}"]
            + [cell(scores, [(each, space)], budget, with_error=False) for each in contenders]
            for space in spaces
        ]
        print_table(f"Each space, {budget} trials", header, rows)


def print_transfers(scores: Scores, contenders: list[Contender], transfers: list[Transfer]) -> None:
    model = next(contender for contender in contenders if contender.name == MODEL)

    def cells(pairs: list[Transfer]) -> list[str]:
        alone = [(model, pair.space) for pair in pairs]
        helped = [(pair.contender, pair.space) for pair in pairs]
        return [cell(scores, entries, n) for n in scores.budgets for entries in (alone, helped)]

    header = ["Space", "Prior"]
    header += [f"{n} trials, {kind}" for n in scores.budgets for kind in ("no prior", "prior")]
    rows = [[pair.space.name, pair.prior.name, *cells([pair])] for pair in transfers]
    print_table("Another GPU as the prior", header, [*rows, ["Mean", "", *cells(transfers)]])


def print_early_ends(scores: Scores) -> None:
    rows = [
        [contender, space, str(budget), str(count)]
        for (contender, space, budget), runs in sorted(scores.runs.items())
        if (count := sum(run.ended_early for run in runs))
    ]
    if rows:
        title = "Runs that ended before their budget, scored on what they had found"
        print_table(title, ["Search", "Space", "Trials", "Runs"], rows)
