"""Commands that start processes."""

import logging
import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Annotated

import typer

from recstore.cli import demo_shop
from recstore.cli.app import command
from recstore.cli.output import note, print_table, say
from recstore.cli.session import Session
from recstore.client.results import Result
from recstore.errors import RecstoreError, WaitTimeout

_PANEL = "Run"
_STOP_SECONDS = 10
Host = Annotated[str, typer.Option(help="Any other address needs RECSTORE_API_KEY.")]
Port = Annotated[int | None, typer.Option(min=0, max=65535, help="By default 8000, if it is free.")]


@command(_PANEL)
def demo(session: Session) -> None:
    """Load a synthetic shop into namespace `demo`, and watch one event change a list."""
    session.namespaces = ["demo"]
    client, user = session.client, demo_shop.SHOPPER
    with _child_worker(session) as child:
        note("Starting a worker. The very first start compiles its kernels, in about 30 seconds.")
        receipt = client.remove(user, demo_shop.PURCHASE)  # undoes the last run
        while True:
            try:
                client.wait(receipt, timeout=0.5)
                break
            except WaitTimeout:
                _check_alive(child)
        if not client.stream.connection.call("EXISTS", client.stream.keys.via):  # a first run
            client.push_many(demo_shop.events(int(time.time())))
        client.wait()
        before, started = client.recommend(user, 5), time.perf_counter()
        client.wait(client.push(user, demo_shop.PURCHASE, type="purchase"))
        milliseconds = 1000 * (time.perf_counter() - started)
        after = client.recommend(user, 5)
        client.wait()

    def print_list(title: str, results: list[Result]) -> None:
        print_table(("item", "score"), ((each.title, each.score) for each in results), title)

    def for_people() -> None:
        print_list(
            f"In a synthetic shop, {user} has looked at coffee gear, and is offered:", before
        )
        bought = demo_shop.PURCHASE_TITLE
        print_list(f"{user} buys a {bought}. {milliseconds:.1f} ms later the list is:", after)
        say("\nTo explore it in the console, run `recstore up --namespace demo`,")
        say(f"and open http://127.0.0.1:8000/#user={user}")

    lists = {"before": before, "after": after}
    session.show({"user": user, **lists, "visible_ms": milliseconds}, for_people)


@command(_PANEL)
def up(session: Session, host: Host = "127.0.0.1", port: Port = None) -> None:
    """Run Redis (if no URL is set), a worker and the HTTP server, until Ctrl-C."""
    with _http_server(session, host, port) as (run, stop), _child_worker(session) as child:
        threading.Thread(target=lambda: stop() if child.wait() else None, daemon=True).start()
        run()
        if child.returncode:
            _check_alive(child)


@command(_PANEL)
def serve(session: Session, host: Host = "127.0.0.1", port: Port = None) -> None:
    """Run the HTTP API and the console, for one namespace or several."""
    with _http_server(session, host, port) as (run, _):
        run()


@command(_PANEL)
def worker(
    session: Session,
    cold: Annotated[
        bool, typer.Option("--cold", help="Load no model until it takes over.")
    ] = False,
    is_child: Annotated[bool, typer.Option("--child", hidden=True)] = False,
) -> None:
    """Run one RQ worker, for one namespace or several. Those of one namespace share its work."""
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))  # until `work` takes over
    from recstore_worker.process import work

    def stop_with_parent() -> None:
        os.read(0, 1)  # the pipe closes however the parent ends
        os.kill(os.getpid(), signal.SIGTERM)

    if is_child:
        threading.Thread(target=stop_with_parent, daemon=True).start()
    level = logging.WARNING if is_child else logging.INFO
    logging.basicConfig(level=level, format="%(asctime)s %(message)s")
    work(session.url, session.namespaces, is_warm=not cold)


@contextmanager
def _child_worker(session: Session) -> Iterator[subprocess.Popen[bytes]]:
    variables = {"RECSTORE_URL": session.url, "RECSTORE_NAMESPACE": ",".join(session.namespaces)}
    with subprocess.Popen(
        [sys.executable, "-P", "-m", "recstore", "worker", "--child"],
        stdin=subprocess.PIPE,
        env=os.environ | variables,
        start_new_session=True,
    ) as child:
        try:
            yield child
        finally:
            child.terminate()
            try:
                child.wait(_STOP_SECONDS)
            except subprocess.TimeoutExpired:
                child.kill()


def _check_alive(child: subprocess.Popen[bytes]) -> None:
    if child.poll() is not None:
        raise RecstoreError("the worker stopped; its message is above")


@contextmanager
def _http_server(
    session: Session, host: str, port: int | None
) -> Iterator[tuple[Callable[[], None], Callable[[], None]]]:
    """Yields the way to run the server, and the way to stop it."""
    from recstore.http.server import address, listen, make_server

    key = session.environment.api_key
    with listen(host, port, key) as listener:
        server = make_server(session.url, session.namespaces, key)

        def stop(*_: object) -> None:
            server.should_exit = True

        signal.signal(signal.SIGINT, stop)
        signal.signal(signal.SIGTERM, stop)
        # A URL that the user gave may hold a password, and they know it anyway.
        urls = {"redis": session.url if session.is_embedded else None, "http": address(listener)}
        lines = [f"RECSTORE_URL={session.url}"] if session.is_embedded else []
        lines.append(f"Console and API: {urls['http']} (Ctrl-C stops)")
        session.show(urls, lambda: say("\n".join(lines)))
        yield lambda: server.run([listener]), stop
