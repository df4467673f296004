"""Writing results so that nothing is overwritten by accident and nothing half-written is left."""

import hashlib
import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from os import PathLike
from pathlib import Path

from .errors import OutputError

StrPath = str | PathLike[str]


def check_output(path: StrPath, force: bool = False, inputs: Iterable[StrPath] = ()) -> None:
    """Refuse, before any long work, an output that cannot be made, or would replace an input or, unforced, anything."""
    path = Path(path)
    if not path.exists():
        place = next(filter(Path.exists, path.absolute().parents), None)
        if place is None or not place.is_dir() or not os.access(place, os.W_OK):
            raise OutputError(f"Cannot write {path}: {place or path.anchor} is not a folder that you can write in.")
        return
    if any(os.path.exists(source) and path.samefile(source) for source in inputs):  # noqa: PTH110 (any length)
        raise OutputError(f"The output {path} would replace an input; choose another name.")
    if not force:
        raise OutputError(f"{path} already exists; choose another name or replace it with --force.")


@contextmanager
def claimed(path: StrPath) -> Iterator[None]:
    """Keep this user's other runs on this machine from writing `path`. A killed run's claim lapses."""
    from filelock import FileLock, Timeout

    # The lock is local, since network disks may have no locks. Some disks ignore case.
    key = os.fsencode(os.path.expanduser("~") + str(Path(path).resolve()).casefold())  # noqa: PTH111 (never fails)
    file = Path(tempfile.gettempdir(), f"ddcassi-{hashlib.sha256(key).hexdigest()[:32]}.lock")
    try:
        lock = FileLock(file, thread_local=False).acquire(blocking=False)
    except Timeout:
        raise OutputError(f"Another run is writing {path}; wait for it or choose another name.") from None
    with lock:
        try:
            yield
        finally:
            with suppress(OSError):  # on Windows, releasing it does this
                file.unlink()


@contextmanager
def staged(path: StrPath, force: bool = False) -> Iterator[Path]:
    """Yield a path of the same name in a hidden folder; on success, move all that was written there.

    Files written beside the yielded path, such as a header's data, move before it does. A folder
    is never replaced, since it may hold files that are not ours.
    """
    path = Path(path)
    check_output(path, force)
    stage = path.parent / f".ddcassi-{os.urandom(6).hex()}"  # on Windows, mkdtemp's files would stay private
    try:
        with ExitStack() as held:
            held.enter_context(claimed(path))
            stage.mkdir(parents=True)
            held.callback(shutil.rmtree, stage, ignore_errors=True)
            yield stage / path.name
            # On some disks macOS gives each file a twin, which follows it.
            beside = [file.name for file in stage.iterdir() if file.name != path.name and file.name[:2] != "._"]
            for name in beside:
                held.enter_context(claimed(path.with_name(name)))
            _move(stage, [path.with_name(name) for name in (*beside, path.name)], force)
    except OutputError as error:  # from a writer that was given the hidden path
        raise OutputError(str(error).replace(stage.name + os.sep, "")) from error
    except OSError as error:
        raise OutputError(f"Cannot write {path}: {error.strerror or error}.") from error


def _move(stage: Path, targets: list[Path], force: bool) -> None:
    """All or none. Old files leave first, so that not even a kill pairs an old header with new data."""
    for target in targets:
        if target.exists() and not target.is_file():
            raise OutputError(f"{target} is a folder or a device; remove it or choose another name.")
        check_output(target, force)
    old = [target for target in reversed(targets) if len(targets) > 1 and target.exists()]
    moves = [(target, stage / f".old{number}") for number, target in enumerate(old)]
    with ExitStack() as undo:
        for source, target in moves + [(stage / target.name, target) for target in targets]:
            source.replace(target)
            undo.callback(target.replace, source)
        undo.pop_all()
