"""How long work reports its progress. The library is silent unless it is handed a `Progress`."""

from collections.abc import Callable

Progress = Callable[[str, int, int], None]
"""Called with what is being done, the steps finished and the steps in all."""


def silent(task: str, done: int, total: int) -> None:
    """The `Progress` that shows nothing."""
