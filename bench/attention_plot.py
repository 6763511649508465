"""Draws the frontiers that attention_routed.py saved with --frontier, as an SVG file."""

import argparse
import json
from pathlib import Path
from typing import Any

import matplotlib
from cli import Row
from matplotlib.figure import Figure
from search_plot import STYLE

COLOURS = {"fixed": "#0072b2", "calibrated": "#d55e00"}


def frontier(points: list[Row]) -> list[Row]:
    """Those that no other beats in both speed and error, by rising error."""
    kept: list[Row] = []
    for point in sorted(points, key=lambda point: (point["error"], -point["speed"])):
        if not kept or point["speed"] > kept[-1]["speed"]:
            kept.append(point)
    return kept


def columns(points: list[Row]) -> tuple[list[float], list[float]]:
    return [point["error"] for point in points], [point["speed"] for point in points]


def draw(axes: Any, title: str, figures: Row) -> None:
    def with_layout(*layouts: str, wanted: bool = True) -> list[Row]:
        return [p for p in figures["points"] if (p["routing"]["LAYOUT"] in layouts) == wanted]

    for kind, colour in COLOURS.items():
        if points := with_layout("calibrated", wanted=kind == "calibrated"):
            axes.plot(*columns(points), ".", color=colour, alpha=0.25, markersize=4)
            axes.step(
                *columns(frontier(points)), where="post", color=colour, label=f"{kind} routing"
            )
    axes.plot(*columns(with_layout("none")), "kx", label="uniform low precision")
    peers = {peer["name"]: peer for peer in figures["peers"]}
    for name, marker in (("all FP16", "ko"), ("cuDNN", "ks")):
        axes.plot(
            peers[name]["error"], peers["cuDNN"]["ms"] / peers[name]["ms"], marker, label=name
        )
    sustained = [
        {
            "error": peers[name]["error"],
            "speed": peers["cuDNN"]["sustained_ms"] / peers[name]["sustained_ms"],
        }
        for name in ("all FP16", "routed", "uniform")
    ]
    axes.plot(*columns(sustained), "^", color="#009e73", label="sustained: FP16, routed, uniform")
    axes.set(title=title, xscale="log", xlabel="Relative error", ylabel="Speed over cuDNN's")
    axes.grid(color="0.9")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output", type=Path)
    parser.add_argument("panels", nargs="+", metavar="TITLE=FILE")
    arguments = parser.parse_args()
    with matplotlib.rc_context(STYLE):
        count = len(arguments.panels)
        figure = Figure(figsize=(4.5 * count, 4.2), layout="constrained", facecolor="white")
        for axes, panel in zip(
            figure.subplots(1, count, squeeze=False)[0], arguments.panels, strict=True
        ):
            title, _, path = panel.rpartition("=")
            draw(axes, title, json.loads(Path(path).read_text()))
        lines = {
            line.get_label(): line
            for axes in figure.axes
            for line in axes.get_legend_handles_labels()[0]
        }
        figure.legend(handles=lines.values(), loc="outside lower center", ncols=3, frameon=False)
        figure.savefig(arguments.output, metadata={"Date": None, "Creator": None})


if __name__ == "__main__":
    main()
