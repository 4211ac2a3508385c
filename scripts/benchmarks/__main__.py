"""python -m scripts.benchmarks DATA_FOLDER [PART...]; docs/performance.md describes the parts."""

from importlib import import_module
from pathlib import Path
from typing import Annotated, Any

import typer

from scripts.benchmarks.datasets import frame
from scripts.harness import precompile

_TIMELINES = ("ml-100k", "movietweetings", "online-retail")
_QUALITY_CASES = [
    *(f"{name}, last" for name in ("amazon-beauty", "amazon-toys", "ml-100k")),
    "diginetica, visits",
    "gowalla, test file",
    *(f"{name}, {protocol}" for protocol in ("online", "frozen") for name in _TIMELINES),
]
# Each part's module and function, and its data sets. A part's peers load only when it runs.
PARTS = {
    "headline": ("headline.headline", ["ml-100k", "ml-1m", "gowalla", "10m"]),
    "cosine": ("headline.cosine", ["ml-100k", "ml-1m", "gowalla", "10m"]),
    "shapes": ("headline.headline", ["one-hub", "long-histories", "two-clicks"]),
    "reads": ("serving.reads", ["gowalla"]),
    "widgets": ("widgets.widgets", ["10000", "1000000"]),
    "formats": ("formats.formats", ["ml-100k", "gowalla"]),
    "steady": ("serving.steady", ["gowalla", "10m-timed"]),
    "features": ("features.features", ["ml-100k", "gowalla", "10m"]),
    "stalls": ("features.stalls", ["one-hub"]),
    "worst": ("worst.worst", ["ml-1m"]),
    "workers": ("workers.workers", ["gowalla", "10m-timed"]),
    "scale": ("workers.scale", ["gowalla", "10m-timed", "50m-timed"]),
    "scorers": ("features.scorers", ["ml-100k", "gowalla"]),
    "rtrec": ("rtrec_peer.beside_rtrec", ["ml-100k", "gowalla"]),
    "constants": (
        "constants.constants",
        ["ml-100k", "movietweetings", "online-retail", "shop-events"],
    ),
    "ablations": ("ablations.ablations", [c for c in _QUALITY_CASES if "frozen" not in c]),
    "quality": ("quality.quality", _QUALITY_CASES),
}
_READ_THEIR_OWN = ("widgets", "constants", "ablations", "quality")


def main(
    folder: Path,
    parts: Annotated[list[str] | None, typer.Argument(help=", ".join(PARTS))] = None,
    only: Annotated[list[str] | None, typer.Option(help="Use this data set instead.")] = None,
    plot: Annotated[Path | None, typer.Option(help="Where to draw the headline.")] = None,
) -> None:
    precompile()
    for part in parts or ["headline"]:
        target, names = PARTS[part]
        module, function = target.split(".")
        measure = getattr(import_module(f"scripts.benchmarks.{module}"), function)
        results = {
            name: measure(folder, name) if part in _READ_THEIR_OWN else measure(frame(folder, name))
            for name in only or names
        }
        print_table(part, results)
        if plot and part == "headline":
            import_module("scripts.benchmarks.plot").plot(results, plot)


def print_table(title: str, results: dict[str, dict[str, Any]]) -> None:
    rows = [[title, *results], ["---"] * (1 + len(results))]
    for measure in dict.fromkeys(name for figures in results.values() for name in figures):
        cells = (figures.get(measure, "") for figures in results.values())
        rows.append([measure, *(f"{c:.4g}" if isinstance(c, float) else str(c) for c in cells)])
    print(*(f"| {' | '.join(row)} |" for row in rows), "", sep="\n", flush=True)


if __name__ == "__main__":
    typer.run(main)
