"""Draws mean score against trials as an SVG file, the same bytes for the same scores."""

from pathlib import Path

from search_contenders import Contender
from search_recordings import Recording
from search_scores import Scores, mean_and_error

STYLE = {
    "svg.fonttype": "none",
    "svg.hashsalt": "tiletune",
    "font.size": 10,
    "font.sans-serif": ["DejaVu Sans", "Arial"],
    "axes.spines.top": False,
    "axes.spines.right": False,
}
SKIPPED_SHARE = 0.1  # the first trials are luck, and their low scores would flatten the rest


def plot(path: Path, scores: Scores, contenders: list[Contender], spaces: list[Recording]) -> None:
    import matplotlib
    from matplotlib.figure import Figure

    budget = max(scores.budgets)
    trials = range(max(1, int(budget * SKIPPED_SHARE)), budget + 1)
    curves = {
        contender.name: [mean_and_error(runs, count)[0] for count in trials]
        for contender in contenders
        if (runs := scores.runs_of([(contender, space) for space in spaces], budget))
    }
    with matplotlib.rc_context(STYLE):
        figure = Figure(figsize=(7.5, 5.2), layout="constrained", facecolor="white")
        axes = figure.subplots()
        for name, curve in sorted(curves.items(), key=lambda item: -item[1][-1]):
            axes.plot(trials, curve, "-" if name.startswith("tiletune") else "--", label=name)
        axes.set_xlabel("Configurations evaluated")
        axes.set_ylabel(f"Optimum / best found, mean of {len(spaces)} spaces")
        axes.set_ylim(top=1)
        axes.margins(x=0)
        axes.grid(color="0.9")
        figure.legend(loc="outside lower center", ncols=2, frameon=False)
        figure.savefig(path, format="svg", metadata={"Date": None, "Creator": None})
