"""The contract of every camera. test_producers.py runs it on the real producers too."""

import json
import threading
import time
from dataclasses import asdict

import numpy as np
import pytest

from ddcassi.acquisition import open_camera
from ddcassi.core import DeviceError, InputError, Region


def test_a_frame_is_raw_counts_with_its_settings(camera):
    began_ns = time.time_ns()
    shot = camera.capture()
    assert shot.shape == (120, 160)
    assert shot.region == camera.settings.region == Region(0, 0, 160, 120)
    assert shot.pixels.dtype.kind == "u"
    assert shot.pixels.min() < shot.pixels.max() <= shot.saturation == 2**shot.bit_depth - 1
    assert shot.metadata["camera"]["pixel_format"] == f"Mono{shot.bit_depth}"
    assert abs(shot.timestamp_ns - began_ns) < 60e9
    assert json.loads(json.dumps(asdict(camera.settings)))["exposure_ms"] == shot.exposure_ms


def test_frames_are_in_order_and_are_never_overwritten(camera):
    kept = [(shot, shot.pixels.copy()) for shot in camera.stream(70)]
    ids = [shot.frame_id for shot, _ in kept]
    assert ids == sorted(set(ids))
    assert len(ids) == 70 == ids[-1] - ids[0] + 1 - camera.dropped_frames
    assert all(np.array_equal(shot.pixels, copy) for shot, copy in kept)
    assert not np.array_equal(kept[0][1], kept[-1][1])


def test_settings_are_snapped_and_read_back(camera):
    region = camera.configure(region=Region(0, 0, np.int64(131), 10**6), pixel_format="Mono8").region
    assert abs(region.width - 131) <= 2
    assert region.height in (120, 800, 4096)
    shot = camera.capture()
    assert (shot.shape, shot.pixels.dtype) == ((region.height, region.width), np.uint8)


def test_a_change_during_a_stream_shows_in_the_very_next_frame(camera):
    frames = camera.stream(2)
    next(frames)
    time.sleep(0.05)  # old frames pile up
    camera.configure(region=Region(0, 0, 120, 100))
    assert [shot.shape for shot in frames] == [(100, 120)]


def test_a_refused_setting_leaves_the_camera_usable(camera):
    with pytest.raises(DeviceError, match=r"Mono8"):
        camera.configure(pixel_format="RGBa8")
    with pytest.raises(InputError, match="positive"):
        camera.capture(exposure_ms=float("nan"))
    shot = camera.capture(average=3)
    assert (shot.shape, shot.pixels.dtype, shot.averaged) == ((120, 160), np.float32, 3)


def test_closing_from_another_thread_ends_a_stream_and_frees_the_camera(camera, rig):
    frames = camera.stream()
    next(frames)
    closer = threading.Thread(target=camera.close)
    closer.start()
    with pytest.raises(DeviceError, match="closed"):
        for _ in frames:
            pass
    closer.join()
    with pytest.raises(DeviceError, match="closed"):
        camera.configure(trigger="free")
    with open_camera(rig) as again:
        assert again.settings.region.width == 160
