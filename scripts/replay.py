#!/usr/bin/env python3
"""Backfill history from files: the same as `recstore replay`."""

import sys

from recstore.cli import main

if __name__ == "__main__":
    sys.argv.insert(1, "replay")
    main()
