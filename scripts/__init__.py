"""Tools for developing recstore. Run them from the top folder, as `python -m scripts.NAME`."""
