"""Where cubes are computed: in this process, or on a cluster (see `cluster.py`)."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any, Protocol

from ..core import Capture, Cube, InputError, Progress

if TYPE_CHECKING:
    from ..reconstruction import Reconstructor


@dataclass(frozen=True)
class Recipe:
    """The arguments of a `Reconstructor`, which can be held and sent without importing torch."""

    arguments: dict[str, Any]

    def build(self) -> "Reconstructor":
        from ..reconstruction import Reconstructor

        return Reconstructor(**self.arguments)


class Engine(Protocol):
    @property
    def room(self) -> int:
        """How many frames may wait to be written while the next is started."""

    def start(self, capture: Capture) -> Callable[[], Cube]:
        """Begin a frame; the function returned waits for its cube."""


class _Here:
    """Computes in the calling thread, where Ctrl-C reaches it."""

    room = 1

    def __init__(self, recipe: Recipe, progress: Progress) -> None:
        self._reconstructor, self._progress = recipe.build(), progress

    def start(self, capture: Capture) -> Callable[[], Cube]:
        cube = self._reconstructor(capture, self._progress)
        return lambda: cube


@contextmanager
def open_engine(recipe: Recipe, scheduler: str | None, progress: Progress) -> Iterator[Engine]:
    if scheduler is None:
        yield _Here(recipe, progress)
        return
    if find_spec("distributed") is None:
        raise InputError('--scheduler needs dask; install it with `pip install ".[cluster]"` in ddcassi\'s folder.')
    from .cluster import open_cluster

    with open_cluster(recipe, scheduler) as cluster:
        yield cluster
