"""The keeper of the open runs: this process, or a second one that `beside` starts.

A second process imports MLflow while the first imports torch, keeps a slow server from holding
up training, and outlives a stage that is killed, so that its runs do not stay RUNNING.
"""

import importlib
import multiprocessing
import signal
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from multiprocessing.connection import Connection
from typing import Any

from shotlab.errors import ShotlabError
from shotlab.pipeline.ledger import Ledger
from shotlab.pipeline.store import import_mlflow

_ledgers: dict[str, Ledger] = {}
_connection: Connection | None = None


def call(run: str, method: str, *arguments: object, wait: bool = False) -> Any:
    """Call a method of the run's ledger, or `open` it. Without `wait` there is no result."""
    if _connection is None:
        return _apply(run, method, arguments)
    try:
        _connection.send((run, method, arguments, wait))
        return _connection.recv() if wait else None
    except (EOFError, ConnectionError):
        raise ShotlabError(
            "Logging to MLflow failed, for the reason above.\n"
            "Check tracking/ or MLFLOW_TRACKING_URI, and run again to carry on."
        ) from None


@contextmanager
def beside() -> Iterator[None]:
    """Track in a second process. Enter this before importing torch, which is unsafe to fork."""
    global _connection
    ours, theirs = multiprocessing.Pipe()
    process = multiprocessing.get_context("fork").Process(target=_serve, args=(theirs, ours))
    process.start()
    theirs.close()
    _connection = ours
    try:
        yield
    finally:
        _connection = None
        ours.close()
        process.join()


def _apply(run: str, method: str, arguments: tuple[Any, ...]) -> Any:
    if method == "open":
        _ledgers[run] = Ledger(*arguments)
        return None
    ledger = _ledgers.pop(run) if method == "end" else _ledgers[run]
    return getattr(ledger, method)(*arguments)


def _serve(connection: Connection, other_end: Connection) -> None:
    other_end.close()
    for stop in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(stop, signal.SIG_IGN)
    import_mlflow()
    importlib.import_module("matplotlib.figure")
    try:
        for run, method, arguments, wait in _messages(connection):
            result = _apply(run, method, arguments)
            if wait:
                with suppress(ConnectionError):
                    connection.send(result)
    except Exception as error:
        raise SystemExit(f"MLflow: {error}") from None
    for ledger in _ledgers.values():
        ledger.end("KILLED")


def _messages(connection: Connection) -> Iterator[Any]:
    """Until the stage ends, in whatever way."""
    with suppress(EOFError, OSError):
        while True:
            yield connection.recv()
