"""The camera interface on a GenICam camera."""

import atexit
import logging
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import asdict, replace
from typing import Any, TypeVar

from ...core import DeviceError, StrPath
from ...rigs import Rig
from ..camera import Camera, Frame, Settings
from .producers import ENUMERATION_S, cameras_in_view
from .worker import Worker

T = TypeVar("T")

_SLACK_S = 2  # some producers take a second to stop

log = logging.getLogger(__name__)


class GenicamCamera(Camera):
    """The camera with the rig's serial number, or else the first one found."""

    def __init__(self, rig: Rig, cti: StrPath | None = None) -> None:
        super().__init__(rig)
        self._worker, self._undo = Worker(), ExitStack()
        self._stale = False
        self._triggered_at: float | None = None
        self._format_asked = rig.camera.pixel_format
        try:
            self.settings = self._worker.call(lambda: self._open(cti or rig.camera.cti), ENUMERATION_S)
            self._follow_rig()
            self.settings = self._call(self._set_named_nodes)
        except BaseException:
            self.close()
            raise
        atexit.register(self.close)  # while the worker still runs

    def _call(self, function: Callable[[], T]) -> T:
        return self._worker.call(function, self.rig.camera.timeout_s + _SLACK_S)

    def _open(self, cti: StrPath | None) -> Settings:
        cameras = self._undo.enter_context(cameras_in_view(cti))
        from .link import Link  # only now is harvesters known to import

        serial = self.rig.camera.serial
        matches = [each for each in cameras if serial in (None, each[0].serial)]
        if not matches:
            serials = ", ".join(dict.fromkeys(found.serial for found, _, _ in cameras))
            raise DeviceError(f"No camera has the serial number {serial}; use one of {serials}.")
        found = matches[0][0]
        if len({each[0].serial for each in matches}) > 1:
            log.info("Using %s %s, the first of several cameras; --serial picks one.", found.model, found.serial)
        self._link = Link(*matches[0], self.rig.camera, self._undo)
        self.identity = asdict(found)
        self._link.nodes.prepare()
        return self._link.nodes.apply({})

    def _set_named_nodes(self) -> Settings:
        nodes = self._link.nodes
        if rate_hz := self.rig.camera.frame_rate_hz:
            nodes.limit_frame_rate(rate_hz)
        for name, value in self.rig.camera.nodes.items():
            nodes.set_by_name(name, value)
        self.identity["nodes"] = nodes.noted()
        return nodes.apply({})

    def _apply(self, changes: dict[str, Any]) -> Settings:
        self._stale = self._stale or bool(changes.keys() & {"exposure_ms", "gain_db"})
        self._format_asked = changes.get("pixel_format", self._format_asked)
        return self._call(lambda: self._link.nodes.apply(changes))

    def _start(self) -> None:
        self._triggered_at = None
        self._call(lambda: self._link.start(self._frames_wanted))

    def _poll(self) -> Frame | None:
        if self.settings.trigger == "software":
            patience_s = 1 + 2 * (self.settings.exposure_ms or 0) / 1000  # then the trigger or frame was lost
            if self._triggered_at is None or time.monotonic() - self._triggered_at > patience_s:
                self._call(lambda: self._link.nodes.execute("TriggerSoftware"))
                self._triggered_at = time.monotonic()
        frame = self._call(lambda: self._link.fetch(self.settings))
        if frame is None:
            return None
        self._triggered_at = None
        stale, self._stale = self._stale, False
        if stale and self.settings.trigger == "free":  # a new exposure can take effect a frame late
            return None
        if frame.pixel_format not in (None, self.settings.pixel_format):
            if self._format_asked:
                log.warning("The camera accepted %s but delivers %s.", self._format_asked, frame.pixel_format)
            self._format_asked = None
            self.settings = replace(self.settings, pixel_format=str(frame.pixel_format))
        return frame

    def _stop(self) -> None:
        with suppress(DeviceError):
            self._call(self._link.stop)

    def _release(self) -> None:
        atexit.unregister(self.close)
        with suppress(DeviceError):
            self._call(self._undo.close)
        self._worker.close(_SLACK_S)
