"""Run skill-router beside its peers, and write tables and a plot.

Each part keeps its result in the output folder, so one can be run again alone.
"""

import argparse
import json
import os
from pathlib import Path
from statistics import fmean

from benchmarks import data, recall, sizes, speed
from benchmarks.plot import draw
from benchmarks.report import table


def run_recall(out: Path) -> tuple[str, object]:
    runs = recall.measure(out)
    tables = [recall.beside_peers(runs), recall.in_detail(runs[recall.US])]
    means = {
        who: fmean(recall.at(suite, ranked, 5).recall.value for suite, ranked in run.items())
        for who, run in runs.items()
    }
    return "\n".join([*tables, recall.auto(), recall.awareness()]), means


def run_speed(out: Path) -> tuple[str, object]:
    found = speed.measure()
    return speed.shown(found), {who: figures["p50"] for who, figures in found.items()}


def run_sizes(out: Path) -> tuple[str, object]:
    found = sizes.measure()
    rows = ([who, *(f"{value:.3f}" for value in values)] for who, values in found.items())
    return table(["Recall@5", *(f"{size:,} skills" for size in sizes.SIZES)], rows), found


def run_refit(out: Path) -> tuple[str, object]:
    from benchmarks import refit

    return refit.measure(), None


PARTS = {"recall": run_recall, "speed": run_speed, "sizes": run_sizes, "refit": run_refit}

parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
parser.add_argument("parts", nargs="*", help=f"of {', '.join(PARTS)}; all by default")
parser.add_argument("--data", help="a local copy: the folder that holds suites/")
parser.add_argument("--out", type=Path, default=data.ROOT / "benchmarks" / "results")
args = parser.parse_args()
if unknown := set(args.parts) - set(PARTS):
    parser.error(f"no such part: {', '.join(unknown)}")
if args.data:
    os.environ["SKILL_ROUTER_DATA"] = args.data
args.out.mkdir(parents=True, exist_ok=True)
for part in args.parts or PARTS:
    text, figures = PARTS[part](args.out)
    (args.out / f"{part}.md").write_text(text, "utf-8")
    (args.out / f"{part}.json").write_text(json.dumps(figures))
    print(text, flush=True)
plotted = [args.out / f"{part}.json" for part in ("recall", "speed", "sizes")]
if all(path.exists() for path in plotted):
    draw(*(json.loads(path.read_text()) for path in plotted), args.out / "recall.png")
