"""The camera behind the live page. It runs on its own thread, which never waits for a browser."""

import logging
import threading
import time
from collections import deque
from collections.abc import Callable, Generator
from concurrent.futures import Future
from contextlib import closing
from datetime import datetime
from itertools import count
from pathlib import Path
from queue import SimpleQueue
from typing import Any, Self, TypeVar, cast

from ...acquisition import Camera, record
from ...core import Capture, DdcassiError, DeviceError
from ...core.formats.recording import write_recording

T = TypeVar("T")

_RETRY_S = 1.0

log = logging.getLogger(__name__)


class Feed:
    """Keeps the newest frame, and takes turns between streaming and the jobs that it is given."""

    def __init__(self, camera: Camera, folder: Path) -> None:
        self.camera = camera
        self.number = 0  # of the frames so far
        self.problem: str | None = None  # why there are no frames
        self.message = ""  # the last thing saved, or why it was not
        self.recorded: int | None = None  # frames, while recording
        self._folder = folder
        self._shot: Capture | None = None
        self._arrivals: deque[float] = deque(maxlen=16)
        self._news = threading.Condition()
        self._saving = threading.Lock()
        self._jobs: SimpleQueue[Callable[[], None]] = SimpleQueue()
        self._closing, self._stop_recording = threading.Event(), threading.Event()
        self._thread = threading.Thread(target=self._run, name="camera")

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *error: object) -> None:
        """Finish any recording, and close the camera."""
        self._closing.set()
        self._stop_recording.set()
        self.camera.close()  # which ends the wait for a long exposure
        self._thread.join()

    @property
    def feature_px(self) -> float:
        """The size of the mask's cells in the frame."""
        return self.camera.rig.optics.feature_px / self.camera.settings.binning

    @property
    def rate_hz(self) -> float:
        with self._news:
            times = list(self._arrivals)
        return (len(times) - 1) / (times[-1] - times[0]) if len(times) > 1 else 0

    def newest(self, after: int = 0, timeout_s: float = 1) -> tuple[int, Capture | None]:
        """The newest frame and its number, after waiting a while for one newer than `after`."""
        with self._news:
            self._news.wait_for(lambda: self.number > after, timeout_s)
            return self.number, self._shot

    def shot(self) -> Capture:
        if (shot := self.newest()[1]) is None:
            raise DeviceError(self.problem or "The camera has sent no frame yet; wait for one.")
        return shot

    def check_idle(self) -> None:
        if self.recorded is not None:
            raise DeviceError("A recording is running; stop it first.")

    def between_frames(self, job: Callable[[], T]) -> "Future[T]":
        """Run a job that needs the camera to itself."""
        future: Future[T] = Future()

        def run() -> None:
            try:
                future.set_result(job())
            except Exception as error:
                future.set_exception(error)

        with self._news:
            if self._closing.is_set():
                raise DeviceError("The camera is closed; start ddcassi live again.")
            self._jobs.put(run)
        return future

    def snap(self) -> None:
        with self._saving:
            path = self._new_path("snap")
            write_recording(path, [self.shot()])
        self._report(f"Saved {path}")

    def start_recording(self, frames: int | None) -> None:
        with self._saving:
            self.check_idle()
            self.recorded = 0
            self._stop_recording.clear()
        self.between_frames(lambda: self._record(frames))

    def stop_recording(self) -> None:
        self._stop_recording.set()

    def _record(self, frames: int | None) -> None:
        path = self._new_path("recording")
        try:
            done = record(cast(Camera, _Watched(self.camera, self._recorded_frames)), path, frames)
            lost = done.dropped_frames + done.incomplete_frames
            self._report(f"Saved {path}: {done.frames} frames, {lost} lost" if done.frames else "No frames came.")
        except DdcassiError as error:
            self._report(f"The recording {path} ended early. {error}")
        finally:
            self.recorded = None

    def _recorded_frames(self, frames: int | None, average: int) -> Generator[Capture, None, None]:
        try:
            with closing(self.camera.stream(frames, average)) as shots:
                for self.recorded, shot in enumerate(shots, 1):
                    self._publish(shot)
                    yield shot
                    if self._stop_recording.is_set():
                        return
        except DeviceError:
            if not self._closing.is_set():
                raise

    def _run(self) -> None:
        while not self._closing.is_set():
            self._run_jobs()
            try:
                with closing(self.camera.stream()) as shots:
                    for shot in shots:
                        self._publish(shot)
                        if not self._jobs.empty():
                            break
            except DeviceError as error:  # a trigger may yet come
                self.problem = str(error)
                self._closing.wait(_RETRY_S)
        with self._news:
            self._run_jobs()  # they fail, so nobody waits for them

    def _run_jobs(self) -> None:
        while not self._jobs.empty():
            self._jobs.get()()

    def _publish(self, shot: Capture) -> None:
        with self._news:
            self.number, self._shot, self.problem = self.number + 1, shot, None
            self._arrivals.append(time.perf_counter())
            self._news.notify_all()

    def _report(self, message: str) -> None:
        self.message = message
        log.info("%s", message)

    def _new_path(self, kind: str) -> Path:
        stem = f"{kind}_{datetime.now():%Y%m%d_%H%M%S}"
        paths = (self._folder / f"{stem}{f'_{again}' if again > 1 else ''}.tif" for again in count(1))
        return next(path for path in paths if not path.exists())


class _Watched:
    """The camera as the recorder sees it, with a stream that the page shows and can end."""

    def __init__(self, camera: Camera, stream: Callable[[int | None, int], Any]) -> None:
        self._camera, self.stream = camera, stream

    def __getattr__(self, name: str) -> Any:
        return getattr(self._camera, name)
