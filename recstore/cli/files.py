"""Commands that load and save files."""

import os
import secrets
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from recstore.cli.app import command
from recstore.cli.output import print_types, progress, say, spelled_settings
from recstore.cli.reading import Files, print_reading, reads_events, reads_items
from recstore.cli.session import Session
from recstore.errors import InvalidInput
from recstore.files.options import ReadOptions

_PANEL = "Files"
_MANY_THIN_NEIGHBOURS = 0.5


@command(_PANEL)
@reads_events
def replay(
    session: Session,
    files: Files,
    options: ReadOptions,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only show what would load.")] = False,
) -> None:
    """Backfill history from files. Safe to repeat, to interrupt, and beside live traffic."""
    from recstore.files.interactions import Interactions
    from recstore.operations.replay import replay as run_replay
    from recstore.operations.replay import single_user_share

    if not dry_run:
        session.prepare_stand_in()
        options = _keeping_rejects(options, files)
    with progress("Reading"):
        source = Interactions(files, options, session.client.settings())
    stream, outlet = session.client.stream, None if dry_run else session
    with progress("Loading", source.report.accepted) as advance:
        summary = run_replay(stream, source, outlet, advance) | {"dry_run": dry_run}
    if not dry_run:
        with progress("Publishing"):
            session.await_fresh(everyone=False)
        summary["single_user_share"] = single_user_share(stream, source)
    session.show(summary, lambda: _print_replay(summary))


def _print_replay(summary: dict[str, Any]) -> None:
    print_reading(summary)
    print_types(summary["types"])
    say(
        f"\n{summary['users']:,} users and {summary['items']:,} items; "
        f"{summary['repeats']:,} rows repeat an earlier one's user, item and type; "
        f"{summary['covered']:,} rows kept out by an earlier removal or the retention."
    )
    if changes := summary["settings"]:
        verb = "would be" if summary["dry_run"] else "are now"
        say(f"The values are ratings, so the settings {verb} {spelled_settings(changes)}.")
    elif changes := summary["suggested_settings"]:
        say(
            "The values look like ratings, but this namespace already holds data. To read them so: "
            f"recstore config set {spelled_settings(changes)}"
        )
    if summary["ratings_read_as_amounts"]:
        say(
            "The rating column is read as amounts, so a low one is a weak like. For ratings, give "
            "--type none --as-type rating, and set rating_max."
        )
    if summary["dry_run"]:
        say("This was a dry run: nothing was written.")
    elif summary["single_user_share"] > _MANY_THIN_NEIGHBOURS:
        say(
            f"About {summary['single_user_share']:.0%} of the top neighbours rest on a single "
            "shared user. `recstore tune` on the same file will likely find better settings."
        )


@command(_PANEL)
@reads_items
def items(
    session: Session,
    file: Path,
    options: ReadOptions,
    hide_missing: Annotated[
        bool, typer.Option("--hide-missing", help="Show the file's items, and hide all others.")
    ] = False,
) -> None:
    """Load titles, tags, attributes and times from a catalogue."""
    from recstore.files.catalogue import Catalogue
    from recstore.files.workspace import workspace
    from recstore.operations.replay import load_catalogue

    with workspace() as space, progress("Loading"):
        source = Catalogue(space, file, _keeping_rejects(options, [file]))
        if hide_missing:
            session.await_fresh(everyone=False)
        summary = load_catalogue(session.client, source, hide_missing, session)
        session.await_fresh(everyone=False)

    def for_people() -> None:
        print_reading(summary)
        if hide_missing:
            say(f"{summary['hidden_as_missing']:,} items that the file lacks are hidden.")

    session.show(summary, for_people)


@command(_PANEL)
def export(
    session: Session,
    what: Annotated[Literal["events", "recs", "similar", "next"], typer.Argument()],
    file: Annotated[Path, typer.Argument(help="Ending in .csv, .jsonl or .parquet.")],
) -> None:
    """Write the records, or all lists of one kind, to a file."""
    from recstore.operations.export import export as run_export

    with progress("Exporting"):
        session.await_fresh(everyone=what == "recs")
        rows = run_export(session.client.stream, what, file)
    session.show({"rows": rows, "file": str(file)}, lambda: say(f"Wrote {rows:,} rows to {file}"))


def _keeping_rejects(options: ReadOptions, inputs: list[Path]) -> ReadOptions:
    if options.rejects is None:
        folder = Path() if os.access(".", os.W_OK) else Path(tempfile.gettempdir())
        return replace(options, rejects=folder / f"recstore-rejects-{secrets.token_hex(3)}.csv")
    if options.rejects.resolve() in [path.resolve() for path in inputs]:
        raise InvalidInput("--rejects names a file that is being read; choose another")
    return options
