"""Writes to MLflow, kept in order until the store takes them, so that its absence costs nothing."""

import sys
import time
import uuid
from collections import deque
from contextlib import suppress
from typing import Any, NamedTuple

from filelock import FileLock

from shotlab.errors import ShotlabError
from shotlab.hashing import digest
from shotlab.pipeline.ledger import Ledger
from shotlab.pipeline.store import database, named_uri
from shotlab.storage import read_json, write_json

RETRY_SECONDS = 30


class Message(NamedTuple):
    """A call of a method of the run's ledger. A run's first is `open`."""

    run: str
    method: str
    arguments: Any


class Outbox:
    """It starts with what earlier processes left unsent to the same store."""

    def __init__(self) -> None:
        self.folder = database().parent / "unsent" / digest(named_uri())
        self.waiting = deque[Message]()
        self.openings: dict[str, Message] = {}
        self.ledgers: dict[str, Ledger] = {}
        self.retry_at = 0.0

    def post(self, message: Message) -> None:
        if message.method == "open" and not self.retry_at:
            self._send_left_over()
        self.waiting.append(message)
        if time.monotonic() >= self.retry_at:
            self._send()

    def run_id(self, run: str) -> str | None:
        return self.ledgers[run].id if run in self.ledgers else None

    def close(self) -> None:
        """End what is still open as killed, and leave what cannot be sent for the next process."""
        for run in self.unended():
            self.waiting.append(Message(run, "end", ["KILLED"]))
        self._send()
        if self.waiting:
            content = {"messages": [*self.openings.values(), *self.waiting]}
            write_json(self.folder / f"{time.time_ns()}-{uuid.uuid4().hex}.json", "unsent", content)
            say("The rest of this run is kept in tracking/unsent, and the next stage sends it.")
        self.waiting.clear()
        self.openings.clear()

    def unended(self) -> list[str]:
        runs = dict.fromkeys(self.openings)
        for run, method, _ in self.waiting:
            if method == "open":
                runs[run] = None
            elif method == "end":
                runs.pop(run, None)
        return list(runs)

    def _send_left_over(self) -> None:
        if not self.folder.is_dir():
            return
        with FileLock(self.folder / ".lock"):
            for path in sorted(self.folder.glob("*.json")):
                earlier = Outbox()
                earlier.waiting += (Message(*one) for one in read_json(path, "unsent")["messages"])
                earlier._send()
                if earlier.waiting:
                    self.retry_at = earlier.retry_at
                    return
                path.unlink()

    def _send(self) -> None:
        from mlflow.exceptions import MlflowException
        from mlflow.tracking.registry import UnsupportedModelRegistryStoreURIException

        while self.waiting:
            try:
                self._apply(self.waiting[0])
            except UnsupportedModelRegistryStoreURIException:
                raise ShotlabError(
                    "MLFLOW_TRACKING_URI names no kind of store that MLflow has."
                ) from None
            except Exception as error:  # Servers, proxies and database drivers all have their own.
                refused = (
                    isinstance(error, MlflowException)
                    and error.error_code == "INVALID_PARAMETER_VALUE"
                )
                if not (refused or isinstance(error, FileNotFoundError)):
                    if not self.retry_at:
                        say(f"MLflow cannot be reached ({type(error).__name__}). The work goes on.")
                    self.retry_at = time.monotonic() + RETRY_SECONDS
                    self.ledgers.clear()  # It may have taken a write that it did not confirm.
                    return
                say(f"MLflow refused {self.waiting[0].method}: {error}")
            self.waiting.popleft()
        self.retry_at = 0.0

    def _apply(self, message: Message) -> None:
        run, method, arguments = message
        if method == "open":
            self.openings[run] = message
        if run not in self.ledgers:
            self.ledgers[run] = Ledger(run, *self.openings[run].arguments)
        if method != "open":
            getattr(self.ledgers[run], method)(*arguments)
        if method == "end":
            del self.ledgers[run], self.openings[run]


def say(text: str) -> None:
    with suppress(OSError):  # The terminal may have gone with the stage.
        print(text, file=sys.stderr, flush=True)
