"""Progress with time remaining: a bar on a terminal, plain lines in a log."""

import sys
import time
from datetime import timedelta
from typing import Self

from rich import progress as rich
from rich.console import Console

LINE_SECONDS = 20


class Progress:
    """Work from `done` to `total`. A `total` of zero means that it is not known."""

    def __init__(
        self, title: str, total: int, done: int = 0, unit: str = "steps", *, shown: bool = True
    ) -> None:
        self.title, self.total, self.first, self.unit = title, total, done, unit
        self.started = self.printed = time.monotonic()
        self.bar = rich.Progress(
            rich.TextColumn("{task.description}", markup=False),
            rich.BarColumn(bar_width=16),
            console=Console(stderr=True),
            transient=True,
            disable=not shown,
        )
        self.task = self.bar.add_task(title, total=total or None, completed=done)
        self.on_terminal = sys.stderr.isatty()

    def __enter__(self) -> Self:
        if self.on_terminal:
            self.bar.start()
        return self

    def __exit__(self, *_: object) -> None:
        if self.on_terminal:
            self.bar.stop()

    def update(self, done: int, note: str = "") -> None:
        now = time.monotonic()
        line = f"{self.title}: {done}/{self.total or '?'} {self.unit}"
        if self.first < done <= self.total:
            left = (now - self.started) / (done - self.first) * (self.total - done)
            line += f", {timedelta(seconds=round(left))} left"
        line += f", {note}" if note else ""
        if self.on_terminal:
            self.bar.update(self.task, completed=done, description=line)
        elif not self.bar.disable and now - self.printed >= LINE_SECONDS:
            self.printed = now
            print(line, file=sys.stderr, flush=True)
