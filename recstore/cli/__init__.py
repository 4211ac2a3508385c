"""The command line. Commands import what they need when they run, to start quickly."""

import gc
import os
import sys


def main() -> None:
    # Imports make many lasting objects. Walking them, on the way and at exit, takes 0.3 s.
    gc.set_threshold(200_000)
    # Nothing here uses BLAS, whose idle threads would spin on the cores that the kernels need.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    from recstore.cli import files, manage, quality, reads, run, writes  # noqa: F401
    from recstore.cli.app import app

    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    try:
        app(prog_name="recstore")
    finally:
        gc.freeze()
