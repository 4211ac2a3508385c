"""The worker: the one writer of a namespace."""
