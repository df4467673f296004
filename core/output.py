"""Writing results so that nothing is overwritten by accident and nothing half-written is left."""

import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path

from .errors import OutputError

StrPath = str | PathLike[str]


def check_output(path: StrPath, force: bool = False, inputs: Iterable[StrPath] = ()) -> None:
    """Refuse, before any long work, an output that would replace an input or, unforced, anything."""
    path = Path(path)
    if not path.exists():
        return
    if any(Path(source).exists() and path.samefile(source) for source in inputs):
        raise OutputError(f"The output {path} would replace an input; choose another name.")
    if not force:
        raise OutputError(f"{path} already exists; choose another name or replace it with --force.")


@contextmanager
def staged(path: StrPath, force: bool = False) -> Iterator[Path]:
    """Yield a path of the same name in a hidden folder; on success, move all that was written there.

    Files written beside the yielded path, such as a header's data, move before it does. A folder
    is never replaced, since it may hold files that are not ours.
    """
    path = Path(path)
    check_output(path, force)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        stage = Path(tempfile.mkdtemp(prefix=".ddcassi-", dir=path.parent))
        try:
            yield stage / path.name
            written = sorted(stage.iterdir(), key=lambda file: file.name == path.name)
            for file in written:
                target = path.with_name(file.name)
                if target.is_dir():
                    raise OutputError(f"{target} is a folder; remove it or choose another name.")
                check_output(target, force)
            for file in written:
                file.replace(path.with_name(file.name))
        finally:
            shutil.rmtree(stage)
    except OSError as error:
        raise OutputError(f"Cannot write {path}: {error.strerror or error}.") from error
