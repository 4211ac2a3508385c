"""The command line. Commands import what they need when they run, to start quickly."""


def main() -> None:
    from recstore.cli import files, manage, quality, reads, run, writes  # noqa: F401
    from recstore.cli.app import app

    app(prog_name="recstore")
