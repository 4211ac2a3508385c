"""python -m scripts.faults --trials 24 --faults 42 --parallel 6"""

import random
import tempfile
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import typer

from scripts.faults.trial import FAULTS, Trial


def run_trial(seed: int, faults: int, fence: bool) -> tuple[Counter[str], int, list[str]]:
    plan = [FAULTS[at % len(FAULTS)] for at in range(faults)]
    random.Random(seed).shuffle(plan)
    with tempfile.TemporaryDirectory() as folder:
        trial = Trial(Path(folder), seed, workers=1 + seed % 3, fenced=fence)
        try:
            problems = trial.run(plan)
        except Exception as error:
            logs = (log.read_text()[-1500:] for log in sorted(Path(folder).glob("*.log")))
            problems = [f"{error!r} at {plan[: trial.injected.total() + 1][-2:]}", *logs]
    print(f"seed {seed}: {trial.injected.total()} faults,", *problems or ["ok"], flush=True)
    return trial.injected, trial.events, problems


def main(
    trials: int = 3, faults: int = 14, seed: int = 0, parallel: int = 3, fence: bool = True
) -> None:
    """Run trials of that many faults each. With --no-fence, they should fail."""
    with ProcessPoolExecutor(parallel) as pool:
        run = partial(run_trial, faults=faults, fence=fence)
        results = list(pool.map(run, range(seed, seed + trials)))
    injected = sum((counts for counts, _, _ in results), Counter[str]())
    failed = sum(bool(problems) for _, _, problems in results)
    print(f"{injected.total()} faults ({dict(injected)}), {sum(r[1] for r in results):,} events")
    print(f"{failed} of {trials} trials failed")
    raise typer.Exit(1 if failed else 0)


if __name__ == "__main__":
    typer.run(main)
