"""Commands that measure and improve quality. With a file, they need no Redis."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, NamedTuple

import typer

from recstore.cli.app import command, parse_assignments
from recstore.cli.output import note, print_table, progress, say, spelled_settings
from recstore.cli.reading import reads_events
from recstore.cli.session import Session
from recstore.domain.catalogue import Details
from recstore.domain.settings import MAX_LIST, Settings
from recstore.errors import InvalidInput, RecstoreError
from recstore.files.options import ReadOptions

if TYPE_CHECKING:
    from recstore.domain.rows import Rows
    from recstore.files.report import Report

_PANEL = "Quality"
_METRICS = ("recall", "precision", "ndcg", "hit_rate", "coverage")
_SPLITS = {
    "time": "by time, with the latest fifth as the test part",
    "last": "with each user's last item as the test part",
    "hold-out": "by a seeded hold-out of a fifth of each user's items",
    "test file": "as given by --test",
}
_TUNING_SPLITS = {
    "time": "the last tenth but one of the events, and checked on the last",
    "last": "each user's last item but one, and checked on the last",
    "hold-out": "a seeded tenth of each user's items, and checked on another",
}

Files = Annotated[
    list[Path] | None,
    typer.Argument(help="Events, as for replay. With none, the namespace's.", readable=False),
]
Catalogue = Annotated[Path | None, typer.Option("--items", help="A catalogue, for its tags.")]
Method = Annotated[
    Literal["time", "last", "hold-out"] | None,
    typer.Option("--split", help="By default time, or hold-out where there are no times."),
]
Length = Annotated[int, typer.Option("-n", min=1, max=MAX_LIST, help="The length of each list.")]
Assignments = Annotated[list[str] | None, typer.Option("--set", metavar="KEY=VALUE")]
Seed = Annotated[int, typer.Option(min=0, help="For the hold-out, and for equal times.")]


class _Data(NamedTuple):
    rows: "Rows"
    catalogue: dict[str, Details]
    settings: Settings
    """Before any --set."""


def _read(
    session: Session,
    files: list[Path] | None,
    options: ReadOptions,
    items: Path | None,
    base: Settings,
    given: dict[str, Any],
) -> _Data:
    from recstore.files.catalogue import read_catalogue
    from recstore.files.interactions import Interactions

    if files:
        source = Interactions(files, options, base.updated(given))
        _note_skipped(source.report)
        if changes := source.rating_settings(base.updated(given)):
            note(f"The values are ratings: reading them with {spelled_settings(changes)}")
        data = _Data(source.whole(), {}, base.updated(changes))
    else:
        data = _read_namespace(session)
    if items:
        catalogue, report = read_catalogue(items)
        _note_skipped(report)
        if catalogue.keys().isdisjoint(data.rows.items):
            raise InvalidInput(f"{items} names no item that the events have; check its item column")
        data.catalogue.update(catalogue)
    return data


def _read_namespace(session: Session) -> _Data:
    from recstore.domain.rows import Rows
    from recstore.store.formats.details import decode_details
    from recstore.store.formats.records_scan import scan_records
    from recstore.store.hashes import whole

    session.drain(0)
    connection, keys = session.client.stream.connection, session.client.stream.keys
    if not len(rows := Rows.joined(scan_records(connection, keys))):
        raise RecstoreError(
            f"the namespace {keys.namespace!r} is empty; replay a file, or name one"
        )
    stored = whole(connection, keys.details)
    catalogue = {item.decode(): decode_details(value) for item, value in stored.items()}
    return _Data(rows, catalogue, session.client.settings())


def _note_skipped(report: "Report") -> None:
    for file in report.files:
        for sentence in file["notes"]:
            note(f"{file['file']}: {sentence}")
    for cause in report.causes.values():
        note(f"{cause['file']}: skipped {cause['count']:,} rows: {cause['cause']}")


@command(_PANEL)
@reads_events
def evaluate(
    session: Session,
    options: ReadOptions,
    files: Files = None,
    items: Catalogue = None,
    method: Method = None,
    test: Annotated[Path | None, typer.Option(help="Predict this file; else a split.")] = None,
    n: Length = 10,
    assignments: Assignments = None,
    online: Annotated[
        bool, typer.Option("--online", help="Also predict each test event before learning it.")
    ] = False,
    seed: Seed = 0,
) -> None:
    """Measure quality on a file or the namespace, beside recommending what is popular."""
    from recstore.evaluation.experiment import Experiment
    from recstore.evaluation.experiment import evaluate as run_evaluate
    from recstore.evaluation.online import evaluate_online
    from recstore.evaluation.split import given_split, split, without_ignored
    from recstore.files.interactions import Interactions

    if test and method:
        raise InvalidInput("give --test or --split, not both")
    given = parse_assignments(assignments)
    with progress("Reading"):
        rows, catalogue, settings = _read(session, files, options, items, Settings(), given)
        settings = settings.updated(given)
        rows = without_ignored(rows, settings)
        if test:
            source = Interactions([test], options, settings)
            _note_skipped(source.report)
            test_rows = without_ignored(source.whole(), settings)
        parts = given_split(rows, test_rows) if test else split(rows, seed, method)
        experiment = Experiment(parts, settings, n, catalogue)
    report = run_evaluate(experiment)
    if online:
        with progress("Replaying", report["test_rows"]) as advance:
            report["online"] = evaluate_online(experiment, seed, advance)
    session.show(report, lambda: _print_evaluation(report))


def _print_evaluation(report: dict[str, Any]) -> None:
    say(f"Split {_SPLITS[report['split']]}.")
    say(f"{report['test_users']:,} test users, of whom {report['cold_users']:,} are cold.")
    _print_metrics(f"At n = {report['n']}", {"model": report, "popular": report["baseline"]})
    share = report["single_user_share"]
    say(f"\n{share:.0%} of the top ten neighbours rest on a single shared user.")
    if online := report.get("online"):
        headings = {"live": "live", "frozen": "frozen at the split", "popular": "popular, live"}
        models = {heading: online[name] for name, heading in headings.items()}
        _print_metrics(f"Predicting each of {online['events']:,} events", models)
    elif report["split"] == "time":
        say("These lists stay as they were at the split; --online follows each event.")


def _print_metrics(title: str, models: dict[str, dict[str, Any]]) -> None:
    def spelled(scores: dict[str, Any], metric: str) -> str:
        interval = scores["intervals"].get(metric)
        return f"{scores[metric]:.4f}" + (" ({:.4f}-{:.4f})".format(*interval) if interval else "")

    rows = [
        (metric.replace("_", " "), *(spelled(scores, metric) for scores in models.values()))
        for metric in _METRICS
        if all(metric in scores for scores in models.values())
    ]
    print_table(("", *models), rows, f"{title}, with 95% confidence intervals")


@command(_PANEL)
@reads_events
def tune(
    session: Session,
    options: ReadOptions,
    files: Files = None,
    items: Catalogue = None,
    method: Method = None,
    n: Length = 10,
    assignments: Assignments = None,
    seconds: Annotated[float, typer.Option(min=0, help="Stop searching after this long.")] = 240,
    apply: Annotated[bool, typer.Option("--apply", help="Set the result.")] = False,
    seed: Seed = 0,
) -> None:
    """Search for better settings, and check them on other data. Those of --set stay fixed."""
    from recstore.evaluation.search import STEPS
    from recstore.evaluation.tune import Task
    from recstore.evaluation.tune import tune as run_tune

    fixed = parse_assignments(assignments)
    base = session.client.settings() if apply else Settings()
    with progress("Reading"):
        task = Task(*_read(session, files, options, items, base, fixed), fixed, n, method, seed)
    with progress("Searching", STEPS) as advance:
        report = run_tune(task, seconds, advance)
    report["command"] = f"recstore config set {spelled_settings(report['settings'])}"
    if apply:
        with progress("Applying"):
            session.await_fresh(session.client.configure(report["settings"]))
    report["applied"] = apply
    session.show(report, lambda: _print_tuning(report))


def _print_tuning(report: dict[str, Any]) -> None:
    ending = "" if report["complete"] else " It stopped at the time limit (--seconds)."
    say(f"Tried {report['trials']} settings on {_TUNING_SPLITS[report['split']]}.{ending}")
    if report["live"]:
        say("Each new item was predicted from all that its user had done before it.")
    models = {name: report[name] for name in ("found", "current", "defaults") if name in report}
    title = f"The check: {report['checked_lists']:,} lists at n = {report['n']}"
    _print_metrics(title, models | {"popular": report["baseline"]})
    gain = "" if report["gain"] is None else f", with {report['gain']:.1%} more recall"
    verdicts = {
        "found": f"The settings found beat the defaults on data that the search never saw{gain}.",
        "current": "Keep the current settings: nothing was clearly better.",
        "defaults": "Keep the defaults: no gain held on data that the search never saw.",
    }
    if "current" in report:
        verdicts["defaults"] = "Go back to the defaults: they beat the current settings."
    say(f"\n{verdicts[report['outcome']]}")
    settings = report["settings"]
    if (longer := settings["neighbours"] / Settings().neighbours) > 1:
        say(f"Neighbour lists then take up to {longer:.1f} times the memory and time to keep.")
    if settings["second_round"]:
        say("The second round makes visits slower to score; --set second_round=0 tunes without it.")
    if report["popular_is_better"]:
        say("The popular list does better than the model here; consider serving `popular`.")
    say("These settings are now set:" if report["applied"] else "To set them, add --apply, or run:")
    say(f"  {report['command']}")
