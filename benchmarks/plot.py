"""The headline plot: recall against latency, and against the size of the catalog."""

from pathlib import Path

from matplotlib.figure import Figure

from benchmarks.recall import US
from benchmarks.sizes import SIZES

COLOURS = {US: "#c2410c", "ratel_hybrid": "#1d4ed8"}


def draw(
    recall: dict[str, float], latency: dict[str, float], by_size: dict[str, list[float]], path: Path
) -> None:
    figure = Figure(figsize=(10, 3.8), layout="constrained")
    left, right = figure.subplots(1, 2)
    for who, value in recall.items():
        colour = COLOURS.get(who, "#6b7280")
        left.plot(latency[who], value, "o", color=colour)
        left.annotate(who, (latency[who], value), (6, -3), textcoords="offset points", color=colour)
    left.set(xscale="log", xlabel="Median time a query (ms)", ylabel="Macro Recall@5")
    left.set_xlim(min(latency.values()) / 1.5, max(latency.values()) * 5)
    left.xaxis.set_major_formatter("{x:g}")
    for who, values in by_size.items():
        right.plot(SIZES, values, "o-", color=COLOURS.get(who, "#6b7280"), label=who)
    right.set(xscale="log", xlabel="Skills in the catalog", ylabel="Recall@5")
    right.set_xticks(SIZES, [f"{size:,}" for size in SIZES])
    right.legend(frameon=False)
    for axes in left, right:
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(alpha=0.2)
    figure.savefig(path, dpi=110)
