"""python -m scripts.faults --trials 30 --faults 35 --parallel 5"""

import shutil
import tempfile
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import typer

from scripts.faults.rigs import Single, WithCluster, WithSentinel
from scripts.faults.trial import Trial, schedule
from scripts.harness import precompile


def run_trial(seed: int, faults: int, fence: bool) -> tuple[Counter[str], Counter[str], bool]:
    rig = (Single, WithSentinel, WithCluster)[seed % 3]
    folder = Path(tempfile.mkdtemp(prefix="recstore-trial-"))
    trial = Trial(rig, folder, seed, workers=1 + seed // 3 % 3, fenced=fence)
    try:
        problems = trial.run(schedule(rig, faults, seed))
    except Exception as error:
        problems = [repr(error)]
    verdict = [*problems[:5], f"(the logs are in {folder})"] if problems else ["ok"]
    print(f"seed {seed}: {trial.injected.total()} faults,", *verdict, flush=True)
    if not problems:
        shutil.rmtree(folder)
    return trial.injected, trial.tally, bool(problems)


def main(
    trials: int = 2, faults: int = 10, seed: int = 0, parallel: int = 2, fence: bool = True
) -> None:
    """Run trials of that many faults each. With --no-fence, they should fail."""
    precompile()
    with ProcessPoolExecutor(parallel) as pool:
        run = partial(run_trial, faults=faults, fence=fence)
        injected, tallies, failures = zip(*pool.map(run, range(seed, seed + trials)), strict=True)
    kinds, tally = sum(injected, Counter[str]()), sum(tallies, Counter[str]())
    print(f"{kinds.total():,} faults:", _spelled(kinds))
    print("calls and reads:", _spelled(tally))
    print(f"{sum(failures)} of {trials} trials failed")
    raise typer.Exit(1 if any(failures) else 0)


def _spelled(counts: Counter[str]) -> str:
    return ", ".join(f"{count:,} {name}" for name, count in sorted(counts.items()))


if __name__ == "__main__":
    typer.run(main)
