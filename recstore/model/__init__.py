"""The incremental model. It knows nothing of Redis."""
