"""Commands that run until they are stopped."""

import logging

from recstore.cli.app import command
from recstore.cli.session import Session

_PANEL = "Run"


@command(_PANEL)
def worker(session: Session) -> None:
    """Run one RQ worker. For each namespace one works, and the others stand by."""
    from recstore_worker.process import work

    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(message)s")
    work(session.url, session.namespaces)
