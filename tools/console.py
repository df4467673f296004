"""Messages and progress, which go to stderr so that stdout holds only results."""

import logging
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

_LINE_EVERY_S = 10


def say(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


class Messages(logging.Handler):
    """Shows what the library logs."""

    def emit(self, record: logging.LogRecord) -> None:
        say(("Warning: " if record.levelno >= logging.WARNING else "") + record.getMessage())


@contextmanager
def progress() -> Iterator[Callable[[str, int, int], None]]:
    """A `Progress` that draws bars on a terminal, and writes an occasional line into a log."""
    if not sys.stderr.isatty():
        last = time.monotonic()

        def write(task: str, done: int, total: int) -> None:
            nonlocal last
            if time.monotonic() - last > _LINE_EVERY_S:
                last = time.monotonic()
                say(f"{task}: {done} of {total}")

        yield write
        return

    from rich.console import Console
    from rich.markup import escape
    from rich.progress import Progress, TaskID

    with Progress(console=Console(stderr=True), transient=True, redirect_stdout=sys.stdout.isatty()) as bars:
        tasks: dict[str, TaskID] = {}

        def draw(task: str, done: int, total: int) -> None:
            if task not in tasks:
                tasks[task] = bars.add_task(escape(task))
            bars.update(tasks[task], completed=done, total=total, visible=done < total)

        yield draw
