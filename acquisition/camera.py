"""The camera interface, and all that is the same for every camera."""

import logging
import math
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Generator, Sequence
from contextlib import closing
from dataclasses import dataclass
from itertools import count, groupby, islice
from typing import Any, Literal, NamedTuple, Self, get_args

from numpy.typing import NDArray

from ..core import Capture, DeviceError, InputError, Region, mean_capture
from ..rigs import Rig, Trigger
from .exposure import find_exposure
from .pixels import FORMATS

POLL_S = 0.05

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Settings:
    """What a camera is set to, as read back from it. None is a control that it does not have."""

    exposure_ms: float | None
    gain_db: float | None
    region: Region
    binning: int
    pixel_format: str
    trigger: Trigger


class Frame(NamedTuple):
    """What a backend delivers. `pixels` is its own copy, or None for a frame that came incomplete."""

    pixels: NDArray[Any] | None
    frame_id: int | None
    timestamp_ns: int
    pixel_format: str | None = None  # None for floats, which never clip
    camera_timestamp_ns: int | None = None


class Camera(ABC):
    """A mono camera, as a context manager. Any thread may configure or close it while one streams.

    `dropped_frames` and `incomplete_frames` count the losses of the current stream, and every
    frame carries their values so far in its metadata.
    """

    settings: Settings

    def __init__(self, rig: Rig) -> None:
        self.rig = rig
        self.identity: dict[str, Any] = {}  # model, serial number and other nodes that were read back
        self.dropped_frames = 0
        self.incomplete_frames = 0
        self._rig_json = rig.model_dump(mode="json", exclude=None if rig.camera.driver == "simulated" else {"bench"})
        self._lock = threading.RLock()
        self._turnstile = threading.Lock()
        self._running = False
        self._closed = False
        self._last_id: int | None = None
        self._frames_wanted: int | None = None

    @abstractmethod
    def _apply(self, changes: dict[str, Any]) -> Settings:
        """Make `changes`, named as in `Settings`, while stopped; return what the camera then says."""

    @abstractmethod
    def _start(self) -> None:
        """Begin acquiring, with nothing left over from before."""

    @abstractmethod
    def _poll(self) -> Frame | None:
        """The next frame, or None if there is none within about `POLL_S`."""

    @abstractmethod
    def _stop(self) -> None:
        """End acquiring. This must not fail, even for a camera that is gone."""

    @abstractmethod
    def _release(self) -> None:
        """Give the device back. This must not fail either."""

    def _follow_rig(self) -> None:
        """Set what the rig gives, and say where the camera could not follow."""
        spec = self.rig.camera
        if spec.binning != self.settings.binning:
            self.configure(binning=spec.binning)
        region = None
        if spec.width or spec.height or spec.left or spec.top:
            own = self.settings.region
            width, height = spec.width or own.width - spec.left, spec.height or own.height - spec.top
            region = Region(spec.left, spec.top, width, height)
        asked: dict[str, Any] = {"exposure_ms": spec.exposure_ms, "gain_db": spec.gain_db, "region": region}
        self.configure(**asked, pixel_format=spec.pixel_format, trigger=spec.trigger)
        for name, wanted in {**asked, "binning": spec.binning}.items():
            got = getattr(self.settings, name)
            near = (
                isinstance(got, float) and wanted is not None and math.isclose(got, wanted, rel_tol=0.02, abs_tol=0.05)
            )
            if None not in (wanted, got) and got != wanted and not near:
                log.warning("The camera cannot set %s to %s, and uses %s.", name, wanted, got)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def close(self) -> None:
        with self._turnstile, self._lock:
            if not self._closed:
                self._closed = True
                try:
                    self._halt()
                finally:
                    self._release()

    def configure(
        self,
        *,
        exposure_ms: float | None = None,
        gain_db: float | None = None,
        region: Region | None = None,
        binning: int | None = None,
        pixel_format: str | None = None,
        trigger: Trigger | None = None,
    ) -> Settings:
        """Change what is given, to the nearest values allowed. Every later frame is exposed after it.

        A change of binning without a region selects the whole sensor.
        """
        if exposure_ms is not None and not 0 < exposure_ms < math.inf:
            raise InputError(f"The exposure must be a positive number of milliseconds, not {exposure_ms}.")
        if gain_db is not None and not math.isfinite(gain_db):
            raise InputError(f"The gain must be a number of decibels, not {gain_db}.")
        if trigger not in (None, *get_args(Trigger)):
            raise InputError(f"The trigger must be free, software or hardware, not {trigger}.")
        changes = {
            "exposure_ms": exposure_ms,
            "gain_db": gain_db,
            "region": region,
            "binning": binning,
            "pixel_format": pixel_format,
            "trigger": trigger,
        }
        with self._turnstile, self._lock:
            self._check_open()
            self._halt()
            try:
                self.settings = self._apply({name: new for name, new in changes.items() if new is not None})
            except DeviceError:
                self.settings = self._apply({})  # some of the changes may have been made
                raise
            return self.settings

    def auto_expose(self) -> float | None:
        """Set, and return, the exposure that brings the brightest part near saturation."""
        if self.settings.exposure_ms is None:
            raise DeviceError("This camera has no exposure control; leave the exposure out.")
        longest_ms = self.rig.camera.max_auto_exposure_ms
        return self.configure(
            exposure_ms=find_exposure(self.capture, self.settings.exposure_ms, longest_ms)
        ).exposure_ms

    def capture(self, exposure_ms: float | Literal["auto"] | None = None, average: int = 1) -> Capture:
        """One frame exposed after this call, or the mean of `average` of them. The exposure stays set."""
        if exposure_ms == "auto":
            self.auto_expose()
        elif exposure_ms is not None:
            self.configure(exposure_ms=exposure_ms)
        with closing(self.stream(1, average)) as frames:
            return next(frames)

    def stream(self, frames: int | None = None, average: int = 1) -> Generator[Capture, None, None]:
        """Yield `frames` frames, or frames without end; acquisition stops when the generator closes."""
        if average < 1:
            raise InputError(f"The number of frames to average must be at least 1, not {average}.")
        with self._lock:
            self._halt()
            self.dropped_frames = self.incomplete_frames = 0
            self._frames_wanted = frames and frames * average
        try:
            for _ in count() if frames is None else range(frames):
                yield self._next() if average == 1 else self._mean_of(average)
        finally:
            with self._lock:
                self._halt()

    def _mean_of(self, frames: int) -> Capture:
        """If another thread changes a setting meanwhile, the mean starts afresh."""
        runs = groupby(iter(self._next, None), _conditions)
        means = (mean_capture(islice(alike, frames)) for _, alike in runs)
        return next(mean for mean in means if mean.averaged == frames)

    def _next(self) -> Capture:
        began = time.monotonic()
        incomplete = self.incomplete_frames
        while True:
            with self._turnstile:  # lets a waiting configure() or close() in, as a lock alone would not
                pass
            with self._lock:
                self._check_open()
                if not self._running:
                    self._running, self._last_id = True, None
                    self._start()
                    began = time.monotonic()
                frame = self._poll()
                if frame is not None and (capture := self._accept(frame)):
                    return capture
            spec = self.rig.camera
            period_s = max((self.settings.exposure_ms or 0) / 1000, 1 / (spec.frame_rate_hz or math.inf))
            if time.monotonic() - began > spec.timeout_s + 2 * period_s:
                if self.incomplete_frames > incomplete:
                    remedy = "all came incomplete, so check its cable and bandwidth"
                elif self.settings.trigger == "hardware":
                    remedy = f"check the trigger on {spec.trigger_line}, or raise camera.timeout_s in the rig"
                else:
                    remedy = "check its cable and power"
                raise DeviceError(f"The camera sent no whole frame for {spec.timeout_s:g} s; {remedy}.")

    def _accept(self, frame: Frame) -> Capture | None:
        if frame.frame_id is not None and self._last_id is not None:
            self.dropped_frames += max(0, frame.frame_id - self._last_id - 1)  # ids may wrap
        if frame.frame_id is not None or self._last_id is None:
            self._last_id = frame.frame_id
        else:
            self._last_id += 1
        if frame.pixels is None:
            self.incomplete_frames += 1
            return None
        settings = self.settings
        metadata = {
            "dropped_frames": self.dropped_frames,
            "incomplete_frames": self.incomplete_frames,
            "camera": {**self.identity, "pixel_format": settings.pixel_format, "trigger": settings.trigger},
            "rig": self._rig_json,
        }
        if frame.camera_timestamp_ns is not None:
            metadata["camera_timestamp_ns"] = frame.camera_timestamp_ns
        layout = FORMATS.get(frame.pixel_format or "")
        return Capture(
            frame.pixels,
            exposure_ms=settings.exposure_ms,
            gain_db=settings.gain_db,
            bit_depth=layout.bit_depth if layout else None,
            saturation=min(layout.saturation, self.rig.camera.saturation or math.inf) if layout else None,
            region=settings.region,
            binning=settings.binning,
            frame_id=frame.frame_id,
            timestamp_ns=frame.timestamp_ns,
            metadata=metadata,
        )

    def _halt(self) -> None:
        if self._running:
            self._running = False
            self._stop()

    def _check_open(self) -> None:
        if self._closed:
            raise DeviceError("The camera is closed; open it again.")


def _conditions(shot: Capture) -> Sequence[object]:
    return shot.exposure_ms, shot.gain_db, shot.region, shot.binning, shot.bit_depth
