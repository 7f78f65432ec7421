"""Writes to MLflow, kept in order until the store takes them, so that its absence costs nothing."""

import sys
import time
import uuid
from collections import deque
from contextlib import suppress
from typing import Any, NamedTuple

from filelock import FileLock

from shotlab.core.hashing import digest
from shotlab.core.storage import read_json, write_json
from shotlab.errors import ShotlabError
from shotlab.pipeline.tracking.refusals import explained, unusable
from shotlab.pipeline.tracking.store import database, named_uri, own_uri
from shotlab.pipeline.tracking.writer import RunWriter

RETRY_SECONDS = 30


class Message(NamedTuple):
    """A call of a method of the run's writer. A run's first is `open`."""

    run: str
    method: str
    arguments: Any


class Outbox:
    """It starts with what earlier processes left unsent to the same store."""

    def __init__(self) -> None:
        self.folder = database().parent / "unsent" / digest(named_uri())
        self.waiting = deque[Message]()
        self.openings: dict[str, Message] = {}
        self.writers: dict[str, RunWriter] = {}
        self.retry_at, self.caught_up, self.way_out = 0.0, False, ""

    def post(self, message: Message) -> str | None:
        """Returns the run's id, if it has one yet. The method `id` asks for that alone."""
        if message.method != "id":
            self.waiting.append(message)
            if time.monotonic() >= self.retry_at:
                self._send()
        return self.writers[message.run].id if message.run in self.writers else None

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

    def _send(self) -> None:
        """What is older goes first, or a run's earlier end would overwrite its later one."""
        try:
            if not self.caught_up:
                self._send_left_over()
            self._send_own()
        except ShotlabError:
            raise
        except Exception as error:  # Servers, proxies and database drivers all have their own.
            if message := unusable(error):
                raise ShotlabError(message) from None
            message = explained(error, named_uri() or own_uri())
            way_out = message.rpartition("\n")[2]  # The cause's wording changes with each request.
            if way_out != self.way_out:
                say(f"{message}\nThe work goes on, and its runs are kept until MLflow takes them.")
            self.way_out = way_out
            self.retry_at, self.caught_up = time.monotonic() + RETRY_SECONDS, False
            self.writers.clear()  # It may have taken a write that it did not confirm.
        else:
            self.retry_at, self.caught_up, self.way_out = 0.0, True, ""

    def _send_left_over(self) -> None:
        if self.folder.is_dir():
            with FileLock(self.folder / ".lock"):
                for path in sorted(self.folder.glob("*.json")):
                    earlier = Outbox()
                    earlier.waiting += map(Message._make, read_json(path, "unsent")["messages"])
                    earlier._send_own()
                    path.unlink()

    def _send_own(self) -> None:
        while self.waiting:
            try:
                self._apply(self.waiting[0])
            except Exception as error:
                if not self._is_hopeless(self.waiting[0], error):
                    raise
                say(f"MLflow did not take {self.waiting[0].method}, which is left out: {error}")
            self.waiting.popleft()

    def _is_hopeless(self, message: Message, error: Exception) -> bool:
        """A value that the store refuses, or files that fail although the store answers."""
        if (writer := self.writers.get(message.run)) is None:
            return False
        if message.method in ("log_curves", "log_folder"):
            return bool(writer.client.get_run(writer.id))
        return getattr(error, "error_code", "") == "INVALID_PARAMETER_VALUE"

    def _apply(self, message: Message) -> None:
        run, method, arguments = message
        if method == "open":
            self.openings[run] = message
        if run not in self.writers:
            self.writers[run] = RunWriter(run, *self.openings[run].arguments)
        if method != "open":
            getattr(self.writers[run], method)(*arguments)
        if method == "end":
            del self.writers[run], self.openings[run]


def say(text: str) -> None:
    with suppress(OSError):  # The terminal may have gone with the stage.
        print(text, file=sys.stderr, flush=True)
