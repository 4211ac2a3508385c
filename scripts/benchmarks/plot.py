"""The headline figures as a picture."""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

_PANELS = {
    "wave_1": "One event",
    "wave_100": "A wave of 100",
    "wave_1000": "A wave of 1,000",
    "backfill": "File to served lists",
}


def plot(results: dict[str, dict[str, float]], path: Path) -> None:
    figure, axes = plt.subplots(1, len(_PANELS), figsize=(12, 3), sharey=True, layout="constrained")
    places = np.arange(len(results))
    for axis, (measure, title) in zip(axes, _PANELS.items(), strict=True):
        ours, theirs = (
            [each[f"{who}{measure}_s"] for each in results.values()] for who in ("", "refit_")
        )
        axis.barh(places - 0.2, ours, 0.36, color="#4353e0", label="recstore")
        axis.barh(places + 0.2, theirs, 0.36, color="#b9bfcc", label="refit script")
        for place, own, other in zip(places, ours, theirs, strict=True):
            ratio = f"{other / own:,.0f}" if other > 10 * own else f"{other / own:.1f}"
            axis.text(own * 1.2, place - 0.2, f"{ratio}x", va="center", fontsize=9)
        axis.set(xscale="log", xlim=(5e-4, 200), title=title, xlabel="seconds (less is better)")
        axis.spines[["top", "right"]].set_visible(False)
    axes[0].set_yticks(places, list(results))
    axes[0].invert_yaxis()
    figure.legend(*axes[0].get_legend_handles_labels(), loc="outside right center", frameon=False)
    figure.savefig(path, dpi=110)
