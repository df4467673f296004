"""Recording a stream of frames, with the disk on its own thread."""

import logging
from collections import deque
from collections.abc import Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass, replace
from typing import Any

from ..core import Capture, Progress, StrPath, silent
from ..core.formats.recording import RecordingWriter
from .camera import Camera

_QUEUE_BYTES = 2**29
_QUEUE_FRAMES = 1024
_SATURATED = 2e-4  # hot pixels alone stay below this fraction

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class RecordingSummary:
    frames: int
    dropped_frames: int
    incomplete_frames: int
    saturated_fraction: float  # of the worst frame
    interrupted: bool  # by Ctrl-C


def record(
    camera: Camera,
    path: StrPath,
    frames: int | None = None,
    *,
    average: int = 1,
    notes: Mapping[str, Any] | None = None,
    force: bool = False,
    progress: Progress = silent,
) -> RecordingSummary:
    """Record `frames` frames, or until Ctrl-C. `notes` join each frame's metadata.

    Whatever ends the run, the frames that arrived are written and the file is kept. When the disk
    falls behind by more than the queue holds, the camera drops frames, and those are counted.
    """
    saturated, failed, interrupted = 0.0, False, False
    waiting: deque[Future[None]] = deque()

    def write(shot: Capture) -> None:
        nonlocal saturated, failed
        if not failed:  # or a later frame might follow a missing one
            failed = True
            writer.append(replace(shot, metadata={**shot.metadata, **(notes or {})}))
            saturated, failed = max(saturated, shot.saturated_fraction), False

    writer = RecordingWriter(path, force)
    try:
        with writer, ThreadPoolExecutor(1) as disk, closing(camera.stream(frames, average)) as shots:
            try:
                for done, shot in enumerate(shots, 1):
                    waiting.append(disk.submit(write, shot))
                    room = min(_QUEUE_BYTES // shot.pixels.nbytes, _QUEUE_FRAMES)
                    while waiting and (waiting[0].done() or len(waiting) > room):
                        waiting[0].result()
                        waiting.popleft()
                    lost = camera.dropped_frames + camera.incomplete_frames
                    progress("Recording (losing frames)" if lost else "Recording", done, frames or done + 1)
            except KeyboardInterrupt:
                interrupted = True
        for write_done in waiting:
            write_done.result()
    except Exception:
        if writer.frames and not failed:
            log.info("%s keeps the %d frames that arrived.", path, writer.frames)
        raise
    finally:
        if camera.dropped_frames or camera.incomplete_frames:
            log.warning(
                "%d frames were dropped and %d came incomplete; lower the frame rate or use a faster disk.",
                camera.dropped_frames,
                camera.incomplete_frames,
            )
    if saturated > _SATURATED:
        log.warning("Up to %.2f%% of a frame is saturated; shorten the exposure.", 100 * saturated)
    return RecordingSummary(writer.frames, camera.dropped_frames, camera.incomplete_frames, saturated, interrupted)
