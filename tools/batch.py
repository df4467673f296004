"""Many frames in one run: reading, computing and writing overlap, and a rerun takes up what is left."""

import glob
import hashlib
import logging
from collections import Counter, deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from ..core import (
    CalibrationError,
    Capture,
    Cube,
    InputError,
    OutputError,
    Progress,
    check_output,
    silent,
    staged,
)
from ..core.formats import (
    FRAME_SUFFIXES,
    check_cube_path,
    describe,
    files_in,
    files_read,
    files_written,
    natural_order,
    read_frames,
    write_cube,
    write_picture,
)
from .engines import Engine

log = logging.getLogger(__name__)


def expand(inputs: Sequence[Path]) -> list[Path]:
    """The files that these files, folders and patterns name, once each. Windows shells expand no patterns."""
    files: dict[Path, Path] = {}
    for given in inputs:
        if given.is_dir():
            found = files_in(given)
        elif given.exists() or not glob.has_magic(str(given)):
            found = [given]
        else:
            matches = map(Path, glob.glob(str(given), recursive=True))  # noqa: PTH207 (it may be absolute)
            found = [path for path in matches if path.suffix.lower() in FRAME_SUFFIXES and path.is_file()]
        if not found:
            raise InputError(f"There are no frames in {given}; check the path.")
        for file in sorted(found, key=natural_order):
            files.setdefault(file.resolve(), file)
    return list(files.values())


class Outputs:
    """Saves cubes, each with its picture, and never over an input."""

    def __init__(self, inputs: Sequence[Path], force: bool) -> None:
        self.force = force
        self._inputs = {_identity(file): [file] for path in inputs for file in _parts(path)}

    def check(self, output: Path) -> None:
        for file in filter(Path.exists, (*files_written(output), output.with_suffix(".png"))):
            check_output(file, self.force, self._inputs.get(_identity(file), ()))

    def check_cube(self, output: Path) -> None:
        """`check`, for a name that a user gave."""
        check_cube_path(output)
        self.check(output)
        check_output(output, self.force)

    def save(self, cube: Cube, output: Path) -> str:
        """Write both files or neither, and say what was written."""
        with staged(output, self.force) as stage, ThreadPoolExecutor(1) as painter:
            picture = painter.submit(lambda: write_picture(stage.with_suffix(".png"), cube.to_srgb()))
            write_cube(cube, stage)
            picture.result()
        return f"{output}: {' × '.join(map(str, cube.shape))}, {cube.units}, by {cube.metadata['method']}"


def only_frame(files: Sequence[Path], output: Path, outputs: Outputs, key: str | None) -> Capture | None:
    """The frame, if `output` names its cube; None if `output` is a folder for a batch."""
    if output.is_dir() or not output.suffix[1:2].isalpha():  # run_1.5 is a folder
        return None
    outputs.check_cube(output)
    frames = read_frames(files[0], key)
    if len(files) > 1 or len(frames) > 1:
        raise OutputError(f"Several frames cannot go into {output}; give a folder, as in -o {output.with_suffix('')}.")
    return frames[0]


def digest_of(options: Mapping[str, object], files: Sequence[Path | None]) -> str:
    """What a run's options and the contents of its files come to, wherever they lie."""

    def contents(path: Path) -> str:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()

    return repr([options, *(path and "".join(map(contents, _parts(path))) for path in files)])


@dataclass(frozen=True)
class _Job:
    capture: Capture
    output: Path
    digest: str  # of the frame and the settings; a cube that carries it is finished


class Batch:
    """One run over `files` into `folder`. `settings` stands for all but the frame that decides a cube."""

    def __init__(
        self,
        files: Sequence[Path],
        folder: Path,
        suffix: str,
        outputs: Outputs,
        settings: str,
        key: str | None,
    ) -> None:
        check_cube_path(folder / f"cube{suffix}")
        if folder.is_file():
            raise OutputError(f"{folder} is a file; give a folder for the cubes.")
        self.written: list[Path] = []
        self.skipped: list[Path] = []
        self.failed: list[str] = []
        self._files, self._folder, self._suffix = files, folder, suffix
        self._outputs, self._settings, self._key = outputs, settings, key
        self._total = len(files)  # grows as recordings are opened
        self._claimed: set[str] = set()

    def run(
        self,
        open_engine: Callable[[], AbstractContextManager[Engine]],
        report: Callable[[str], None],
        progress: Progress = silent,
    ) -> None:
        """Reconstruct what is not finished. A frame that fails is logged, and the rest go on."""

        def finish(job: _Job, result: Callable[[], Cube]) -> None:
            with self._failures(job.capture.source):
                cube = result()
                cube = replace(cube, metadata={**cube.metadata, "digest": job.digest})
                report(self._outputs.save(cube, job.output))
                self.written.append(job.output)
            progress("Frames", len(self.written) + len(self.skipped) + len(self.failed), self._total)

        # The engine closes first, so that an interrupted writer does not wait for a cluster.
        with ThreadPoolExecutor(1) as writer, ExitStack() as stack:
            engine: Engine | None = None
            writing: deque[Future[None]] = deque()
            for job in _read_ahead(self._jobs()):
                engine = engine or stack.enter_context(open_engine())
                result = None
                with self._failures(job.capture.source):
                    result = engine.start(job.capture)
                while len(writing) >= engine.room:
                    writing.popleft().result()
                if result is not None:
                    writing.append(writer.submit(finish, job, result))
            for future in writing:
                future.result()

    def _jobs(self) -> Iterator[_Job]:
        for file, stem in zip(self._files, _stems(self._files), strict=True):
            frames: Sequence[Capture] = ()
            with self._failures(file):
                frames = read_frames(file, self._key)
                self._total += len(frames) - 1
            for index in range(len(frames)):
                name = f"{stem}_{index:04}" if len(frames) > 1 else stem
                with self._failures(f"{file}[{index}]" if len(frames) > 1 else file):
                    if job := self._job(frames[index], self._folder / f"{name}{self._suffix}"):
                        yield job

    def _job(self, capture: Capture, output: Path) -> _Job | None:
        if output.name.casefold() in self._claimed:
            raise OutputError(f"Another frame of this run is saved as {output}; rename one of the inputs.")
        self._claimed.add(output.name.casefold())
        digest = hashlib.sha256(self._settings.encode())
        digest.update(np.ascontiguousarray(capture.pixels).data)
        job = _Job(capture, output, digest.hexdigest()[:16])
        if output.exists() and not self._outputs.force:
            if describe(output).get("metadata", {}).get("digest") != job.digest:
                raise OutputError(
                    f"{output} was not made from this frame with these settings; choose another folder "
                    "or replace it with --force."
                )
            self.skipped.append(output)
            return None
        self._outputs.check(output)
        return job

    @contextmanager
    def _failures(self, source: object) -> Iterator[None]:
        try:
            yield
        except (InputError, OutputError, CalibrationError) as error:
            self.failed.append(str(source))
            log.warning("%s failed. %s", source, error)


def _read_ahead(jobs: Iterator[_Job]) -> Iterator[_Job]:
    with ThreadPoolExecutor(1) as reader:
        coming = reader.submit(next, jobs, None)
        while job := coming.result():
            coming = reader.submit(next, jobs, None)
            yield job


def _stems(files: Sequence[Path]) -> list[str]:
    """Each file's own name, lengthened where two would share one: by the folder, then by the suffix."""
    stems = [file.stem for file in files]
    for lengthened in (
        lambda file: f"{file.resolve().parent.name}_{file.stem}",
        lambda file: f"{file.resolve().parent.name}_{file.stem}_{file.suffix[1:]}",
    ):
        uses = Counter(map(str.casefold, stems))
        stems = [lengthened(f) if uses[stem.casefold()] > 1 else stem for f, stem in zip(files, stems, strict=True)]
    return stems


def _parts(path: Path) -> list[Path]:
    """The files behind an input. What is wrong with it is reported when it is read."""
    try:
        return files_read(path)
    except InputError:
        return [path] if path.is_file() else []


def _identity(path: Path) -> tuple[int, int]:
    """The same for every name of a file, on systems that ignore case too."""
    status = path.stat()
    return status.st_dev, status.st_ino
