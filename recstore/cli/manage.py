"""Commands that look after a namespace."""

import math
import sys
from pathlib import Path
from typing import Annotated, Any, get_args

import typer

from recstore.cli.app import FAILED, command, parse_assignments
from recstore.cli.output import print_table, print_types, progress, say
from recstore.cli.session import Session
from recstore.cli.writes import finish
from recstore.domain.meanings import Meaning
from recstore.domain.via import DAYS_KEPT, click_rate
from recstore.errors import InvalidInput
from recstore.operations.status import status as read_status
from recstore.operations.status import via_report
from recstore.store.formats.entries import Instruction

_PANEL = "Manage"


@command(_PANEL)
def status(session: Session) -> None:
    """Show sizes, lag, workers and rejected events."""
    stream = session.client.stream
    report = stream.connection.run(read_status(stream.keys))
    session.show(report, lambda: _print_status(report))


def _print_status(report: dict[str, Any]) -> None:
    figures = {name: value for name, value in report.items() if not isinstance(value, list | dict)}
    figures["workers"] = "\n".join(map(_described, report["workers"])) or "none alive"
    print_table(("", ""), ((name.replace("_", " "), value) for name, value in figures.items()))
    print_types(report["types"])
    _print_via(report["via"], "Events by `via`")
    if above := report["ratings_above_max"]:
        say(
            f"\n{above:,} ratings are above rating_max={report['rating_max']:g}, and count as that."
            " If your scale is longer: recstore config set rating_max=NUMBER"
        )
    if report["lost"]:
        say(
            f"\n{report['lost']:,} entries were trimmed from the stream before they were applied. "
            "Push them again, and never XADD with MAXLEN."
        )
    if rejects := report["recent_rejects"]:
        rows = ((each["entry"], each["reason"]) for each in rejects)
        print_table(("entry", "reason"), rows, "Latest rejected events")


@command(_PANEL)
def via(
    session: Session,
    days: Annotated[
        int, typer.Option(min=1, max=DAYS_KEPT, help="Up to today, in UTC.")
    ] = DAYS_KEPT,
) -> None:
    """Compare widgets or variants by their events and click rates."""
    stream = session.client.stream
    report = stream.connection.run(via_report(stream.keys, days))
    counts = {label: each["counts"] for label, each in report.items()}
    nothing = "No events have a `via` label in these days."
    session.show(report, lambda: _print_via(counts, None) if counts else say(nothing))


def _print_via(counts: dict[str, dict[str, int]], title: str | None) -> None:
    def spelled(rate: dict[str, Any] | None) -> str:
        return "{:.2%} ({:.2%} to {:.2%})".format(rate["rate"], *rate["interval"]) if rate else ""

    used = {name for each in counts.values() for name in each}
    names = [name for name in ("impression", *get_args(Meaning)) if name in used]
    rows = [
        (label, *(each.get(name, 0) for name in names), spelled(click_rate(each)))
        for label, each in counts.items()
    ]
    if rows:
        print_table(("via", *names, "click rate, with 95% interval"), rows, title)


def _described(worker: dict[str, Any]) -> str:
    role = "active" if worker["active"] else "warm" if "warm" in worker else "standing by"
    error = f"; last error: {worker['error']}" if "error" in worker else ""
    share = f", {worker['share']:.0%} of the refreshing" if "share" in worker else ""
    return f"{worker['name']} ({role}{share}{error})"


@command(_PANEL)
def wait(
    session: Session,
    timeout: Annotated[float | None, typer.Option(min=0, help="Seconds before giving up.")] = None,
) -> None:
    """Wait until every list is fresh."""
    with progress("Waiting"):
        session.await_fresh(timeout=math.inf if timeout is None else timeout)
    session.show({"fresh": True}, lambda: say("All lists are fresh."))


@command(_PANEL)
def config(
    session: Session,
    words: Annotated[
        list[str] | None, typer.Argument(metavar="[set KEY=VALUE... | use PRESET]")
    ] = None,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Even if it drops records.")] = False,
) -> None:
    """Show the settings, or change them. A change applies to what is already stored."""
    if words:
        if words[0] == "set" and len(words) > 1:
            receipt = session.client.configure(parse_assignments(words[1:]), confirm=yes)
        elif words[0] == "use" and len(words) == 2:
            receipt = session.client.configure({}, preset=words[1])
        else:
            raise InvalidInput(
                "to change settings, write `recstore config set KEY=VALUE...` or "
                "`recstore config use PRESET`"
            )
        with progress("Applying"):
            session.await_fresh(receipt, everyone=False)
    settings = session.client.settings().flat()
    rows = ((name, "none" if value is None else str(value)) for name, value in settings.items())
    session.show(settings, lambda: print_table(("setting", "value"), rows))


@command(_PANEL)
def verify(session: Session) -> None:
    """Recompute everything from the records with SciPy, and compare."""
    from recstore.operations.verify import verify as run_verify

    with progress("Verifying"):
        report = run_verify(session.client.stream, session.await_fresh)
    lists = f"{sum(report['lists'].values()):,} lists"
    if report["ok"]:
        lines = [f"OK: {lists} equal a rebuild from {report['records']:,} records."]
    else:
        verdict = f"{report['differences']:,} differences; `recstore rebuild` publishes all again."
        lines = [*report["examples"], verdict]
    session.show(report, lambda: say("\n".join(lines)))
    if not report["ok"]:
        raise typer.Exit(FAILED)


@command(_PANEL)
def rebuild(session: Session) -> None:
    """Recompute and publish every list from the records. Reads go on meanwhile."""
    finish(session, session.client.stream.instruct(Instruction(name="rebuild")), "Rebuilt.")


@command(_PANEL)
def backup(session: Session, file: Path) -> None:
    """Save the records, details, tombstones and settings of one moment. Any Redis allows it."""
    from recstore.operations.backup import back_up

    with progress("Saving"):
        count = back_up(session.client.stream, file, session.await_fresh)
    report = {"interactions": count, "file": str(file)}
    session.show(report, lambda: say(f"Saved {count:,} interactions to {file}"))


@command(_PANEL)
def restore(session: Session, file: Path) -> None:
    """Load a backup into an empty namespace, and build its lists."""
    from recstore.operations.backup import restore as run_restore

    stream = session.client.stream
    with progress("Restoring"):
        session.await_fresh(run_restore(stream, file))
    count = stream.state().interactions
    session.show({"interactions": count}, lambda: say(f"Restored {count:,} interactions."))


@command(_PANEL)
def reset(
    session: Session, yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask.")] = False
) -> None:
    """Drop one namespace: its records, lists, settings and queued events."""
    stream = session.client.stream
    name, state = stream.keys.namespace, stream.state()
    if not yes:
        question = f"Drop namespace {name!r} and its {state.interactions:,} interactions for good?"
        if not sys.stdin.isatty():
            question += " (--yes skips this question)"
        typer.confirm(question, abort=True, err=True)
    stream.drop_namespace()
    session.show({"dropped": name}, lambda: say(f"Dropped namespace {name!r}."))
