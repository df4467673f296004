"""One open camera, as harvesters sees it. Only its worker thread may touch it."""

import time
from contextlib import ExitStack, suppress
from typing import Any

import numpy as np
from genicam import gentl
from harvesters.core import Callback, ParameterKey, ParameterSet

from ...core import DeviceError
from ...rigs import CameraSpec
from ..camera import POLL_S, Frame, Settings
from ..pixels import FORMATS, unpack
from .nodes import Nodes
from .producers import FoundCamera, usb_memory_advice
from .worker import reason

_BUFFER_BYTES = 2**27
_NAMES = {layout.code: name for name, layout in FORMATS.items()}


class _Flag(Callback):  # type: ignore[misc]
    """harvesters discards an incomplete buffer, and says so only through a callback."""

    raised = False

    def emit(self, context: object = None) -> None:
        self.raised = True


class Link:
    def __init__(self, found: FoundCamera, harvester: Any, index: int, spec: CameraSpec, undo: ExitStack) -> None:
        """Open the camera; `undo` closes it."""
        try:
            config = ParameterSet({ParameterKey.ENABLE_AUTO_CHUNK_DATA_UPDATE: False})
            self._acquirer = harvester.create(index, config=config)
        except gentl.GenericException as error:
            raise DeviceError(
                f"Cannot open {found.model} {found.serial} ({reason(error)}); close other camera programs."
            ) from error
        undo.callback(self._destroy, harvester)
        self._usb = found.link == "U3V"
        self._incomplete = _Flag()
        self._acquirer.add_callback(self._acquirer.Events.INCOMPLETE_BUFFER, self._incomplete)
        self.nodes = Nodes(self._acquirer.remote_device.node_map, spec)

    def start(self, frames: int | None) -> None:
        """Buffers take time to set up, so a short run gets no more than it can fill."""
        buffers = min(max(_BUFFER_BYTES // (self.nodes.get("PayloadSize") or _BUFFER_BYTES), 4), 64)
        self._acquirer.num_buffers = max(min(buffers, (frames or buffers) + 1), self._acquirer.min_num_buffers)
        try:
            self._acquirer.start()
        except gentl.GenericException as error:
            remedy = (self._usb and usb_memory_advice()) or "check its cable and power"
            raise DeviceError(f"The camera would not start ({reason(error)}); {remedy}.") from error

    def fetch(self, settings: Settings) -> Frame | None:
        self._incomplete.raised = False
        buffer = self._acquirer.try_fetch(timeout=POLL_S, is_raw=True)
        arrived_ns = time.time_ns()
        if buffer is None:
            return Frame(None, None, arrived_ns) if self._incomplete.raised else None
        try:
            # The buffer knows best: a camera may accept one format and deliver another.
            code = _fact(buffer, "pixel_format")
            name = _NAMES.get(code) if code else settings.pixel_format
            if name is None or name not in FORMATS:
                raise DeviceError("The camera delivers frames that are not mono; set camera.pixel_format in the rig.")
            pixels = unpack(
                np.frombuffer(buffer.raw_buffer, np.uint8, offset=_fact(buffer, "image_offset") or 0),
                name,
                _fact(buffer, "width") or settings.region.width,
                _fact(buffer, "height") or settings.region.height,
                _fact(buffer, "padding_x") or 0,
            )
            big_endian = _fact(buffer, "pixel_endianness") == gentl.PIXELENDIANNESS_IDS.PIXELENDIANNESS_BIG
            if big_endian and FORMATS[name].stored_bits == 16:
                pixels.byteswap(inplace=True)
            return Frame(pixels, _fact(buffer, "frame_id"), arrived_ns, name, _fact(buffer, "timestamp_ns"))
        finally:
            buffer.parent.queue_buffer(buffer)

    def stop(self) -> None:
        """After an unplugging any step can fail, and the later ones are still needed."""
        try:
            self._acquirer.stop()
        except Exception:
            for stream in self._acquirer.data_streams:
                with suppress(Exception):
                    stream.stop_acquisition(gentl.ACQ_STOP_FLAGS_LIST.ACQ_STOP_FLAGS_KILL)
                with suppress(Exception):
                    stream.flush_buffer_queue(gentl.ACQ_QUEUE_TYPE_LIST.ACQ_QUEUE_ALL_DISCARD)

    def _destroy(self, harvester: Any) -> None:
        self.stop()
        device = self._acquirer.device
        # genicam's chunk adapter would keep itself and the node map, about 0.7 MB, until exit.
        with suppress(Exception):
            self._acquirer._chunk_adapter._finalizer()
        try:
            self._acquirer.__exit__(None, None, None)  # unlike destroy(), this lets it be collected
        except Exception:
            with suppress(Exception):
                device.close()
        harvester.image_acquirers.remove(self._acquirer)


def _fact(buffer: Any, name: str) -> Any:
    """Producers need not know everything about a buffer."""
    try:
        return getattr(buffer, name)
    except gentl.GenericException:
        return None
