"""The keeper of the open runs: this process, or a second one that `beside` starts.

A second process imports MLflow while the first imports torch, keeps a slow server from holding
up training, and outlives a stage that is killed, so that its runs do not stay RUNNING.
"""

import importlib
import multiprocessing
import os
import signal
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from multiprocessing.connection import Connection
from typing import Any

from shotlab.errors import ShotlabError, plain_message
from shotlab.pipeline.outbox import Message, Outbox, say
from shotlab.pipeline.store import import_mlflow

_outbox: Outbox | None = None
_connection: Connection | None = None
_muted = False


def call(run: str, method: str, *arguments: object, wait: bool = False) -> str | None:
    """Post a message, or for `id` none. With `wait`, returns the run's id if it has one yet."""
    global _outbox
    if _muted:
        return None
    if _connection is None:
        _outbox = _outbox or Outbox()
        found = _post(_outbox, Message(run, method, arguments))
        if method == "end" and not _outbox.unended():
            _outbox.close()
            _outbox = None
        return found
    try:
        _connection.send((Message(run, method, arguments), wait))
        return _connection.recv() if wait else None
    except (EOFError, ConnectionError):
        raise ShotlabError(
            "Logging to MLflow failed, for the reason above.\n"
            "Check tracking/ or MLFLOW_TRACKING_URI, and run again to carry on."
        ) from None


def mute() -> None:
    """For the processes of a team but the first."""
    global _muted
    _muted = True


def if_killed(advice: str) -> None:
    """The system kills a process that takes too much memory, and says nothing."""
    if _connection is not None:
        call("", "last_words", advice)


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


def _post(outbox: Outbox, message: Message) -> str | None:
    if message.method != "id":
        outbox.post(message)
    return outbox.run_id(message.run)


def _serve(connection: Connection, other_end: Connection) -> None:
    other_end.close()
    os.setsid()  # Out of reach of a signal to the stage's whole group.
    for stop in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(stop, signal.SIG_IGN)
    import_mlflow()
    importlib.import_module("matplotlib.figure")
    outbox, advice = Outbox(), ""
    try:
        for message, wait in _messages(connection):
            if message.method == "last_words":
                (advice,) = message.arguments
                continue
            result = _post(outbox, message)
            if wait:
                with suppress(ConnectionError):
                    connection.send(result)
        if advice and outbox.unended():
            say(f"The stage was killed. If that was for lack of memory:\n{advice}")
        outbox.close()
    except Exception as error:
        raise SystemExit(plain_message(error) or f"MLflow: {error}") from None


def _messages(connection: Connection) -> Iterator[Any]:
    """Until the stage ends, in whatever way."""
    with suppress(EOFError, OSError):
        while True:
            yield connection.recv()
