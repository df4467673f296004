"""The live page's aid to aligning the prisms: two wavelengths in turn, and how far the picture moved."""

import threading
from dataclasses import asdict
from functools import partial
from typing import Any

from ...acquisition import SimulatedCamera, open_source
from ...acquisition.alignment import movement
from ...core import Capture, DdcassiError, DeviceError
from .feed import Feed


class PrismCheck:
    """Runs on its own thread, so that the picture stays live while a person changes a filter."""

    def __init__(self, feed: Feed) -> None:
        self._feed = feed
        self._thread: threading.Thread | None = None
        self._prompt: str | None = None
        self._answered, self._cancelled = threading.Event(), threading.Event()
        self._result: dict[str, Any] = {}

    @property
    def running(self) -> bool:
        return self._thread is not None and self._thread.is_alive()

    def state(self) -> dict[str, Any]:
        return {"running": self.running, "prompt": self._prompt, **self._result}

    def check_idle(self) -> None:
        if self.running:
            raise DeviceError("The movement is being measured; stop that first.")

    def start(self, first_nm: float, second_nm: float, repeat: bool) -> None:
        self.check_idle()
        self._feed.check_idle()
        self._cancelled.clear()
        self._result = {}
        self._thread = threading.Thread(target=self._run, args=[(first_nm, second_nm), repeat], daemon=True)
        self._thread.start()

    def answer(self) -> None:
        self._answered.set()

    def cancel(self) -> None:
        self._cancelled.set()
        self._answered.set()

    def _ask(self, task: str) -> None:
        self._answered.clear()
        if not self._cancelled.is_set():
            self._prompt = task
            self._answered.wait()
            self._prompt = None

    def _run(self, wavelengths_nm: tuple[float, float], repeat: bool) -> None:
        camera = self._feed.camera
        before_ms = camera.settings.exposure_ms
        try:
            try:
                if isinstance(camera, SimulatedCamera):
                    camera.source.target = "scene"
                self._measure(wavelengths_nm, repeat)
            finally:
                if isinstance(camera, SimulatedCamera):
                    camera.source.broad()
                camera.configure(exposure_ms=before_ms)
                self._feed.newest(self._feed.number)  # so that no frame of this run is taken for the usual light
        except DdcassiError as error:
            self._result = {"error": str(error)}

    def _measure(self, wavelengths_nm: tuple[float, float], repeat: bool) -> None:
        camera = self._feed.camera
        exposures_ms: dict[float, float | None] = {}  # found once, since searching is slow

        def expose(wavelength_nm: float) -> Capture:
            if wavelength_nm not in exposures_ms and camera.settings.exposure_ms is not None:
                exposures_ms[wavelength_nm] = camera.auto_expose()
            return camera.capture(exposures_ms.get(wavelength_nm))

        with open_source(camera, self._ask) as source:
            while repeat or not self._result:
                shots = []
                for wavelength_nm in wavelengths_nm:
                    source.tune(wavelength_nm)
                    if self._cancelled.is_set():
                        return
                    shots.append(self._feed.between_frames(partial(expose, wavelength_nm)).result())
                self._result = asdict(movement(shots[0], shots[1], self._feed.feature_px))
