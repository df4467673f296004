import numpy as np
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from PIL import Image

from ddcassi.core import Capture, InputError, OutputError, Region
from ddcassi.core.formats import read_frames, recording
from ddcassi.core.formats.recording import RecordingWriter, open_recording, write_recording

STACK = np.random.default_rng(0).integers(0, 4096, (5, 9, 14), np.uint16)


def pixels_of(path):
    return np.array([frame.pixels for frame in open_recording(path)])


@given(
    arrays.arrays(st.sampled_from(["u1", "<u2", ">u2", "i4", "f4", "f8"]), arrays.array_shapes(min_dims=3, max_dims=3)),
    st.dictionaries(st.text(), st.text() | st.integers()),
)
def test_any_frames_come_back_here_and_in_tifffile(tmp_path_factory, stack, metadata):
    path = tmp_path_factory.mktemp("recording") / "run.tif"
    write_recording(path, [Capture(frame, metadata=metadata) for frame in stack])
    np.testing.assert_array_equal(pixels_of(path), stack)
    np.testing.assert_array_equal(tifffile.imread(path), stack if len(stack) > 1 else stack[0])
    assert open_recording(path)[-1].metadata == metadata


def test_every_field_is_stored(tmp_path):
    shot = Capture(STACK[0], 2.5, 3.0, 12, 4095, Region(2, 4, 14, 9), 2, 7, 2**62 + 1, 4, None, {"shape": [1]})
    write_recording(tmp_path / "a.tif", [shot, shot])
    opened = open_recording(tmp_path / "a.tif")
    assert vars(opened[1]) | {"pixels": None} == vars(shot) | {"pixels": None, "source": f"{tmp_path / 'a.tif'}[1]"}
    assert opened.shape == (2, 9, 14)
    assert opened.metadata["exposure_ms"] == 2.5


def test_another_reader_agrees(tmp_path):
    write_recording(tmp_path / "a.tif", map(Capture, STACK))
    with Image.open(tmp_path / "a.tif") as image:
        image.seek(4)
        np.testing.assert_array_equal(image, STACK[4])


def test_a_file_is_whole_after_each_frame_and_turns_bigtiff_when_it_must(tmp_path, monkeypatch):
    monkeypatch.setattr(recording, "_CLASSIC_LIMIT", 2400)
    kinds = []
    with RecordingWriter(tmp_path / "a.tif") as writer:
        for count, frame in enumerate(STACK, 1):
            writer.append(Capture(frame))
            np.testing.assert_array_equal(pixels_of(writer.path), STACK[:count])
            with tifffile.TiffFile(writer.path) as tiff:
                kinds.append(tiff.is_bigtiff)
    assert kinds == [False, False, True, True, True]


def test_a_forced_writer_keeps_the_old_file_until_it_has_a_frame(tmp_path):
    path = tmp_path / "a.tif"
    path.write_text("old")
    with pytest.raises(OutputError, match="--force"):
        RecordingWriter(path)
    RecordingWriter(path, force=True).close()
    assert path.read_text() == "old"


def test_frames_of_two_sizes_leave_no_file(tmp_path):
    with pytest.raises(InputError, match="one size"):
        write_recording(tmp_path / "a.tif", [Capture(STACK[0]), Capture(STACK[0].T)])
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("count", "options"),
    [
        (5, {}),
        (5, {"imagej": True}),
        (5, {"imagej": True, "truncate": True, "byteorder": ">"}),
        (5, {"compression": "lzw", "predictor": True}),
        (5, {"compression": "zlib", "tile": (16, 16), "bigtiff": True}),
        (5, {"ome": True, "metadata": {"axes": "TYX"}}),
        (4, {"photometric": "rgb", "planarconfig": "separate"}),
    ],
)
def test_other_softwares_stacks_open(tmp_path, count, options):
    tifffile.imwrite(tmp_path / "a.tif", STACK[:count], **options)
    np.testing.assert_array_equal(pixels_of(tmp_path / "a.tif"), STACK[:count])
    assert open_recording(tmp_path / "a.tif")[0].exposure_ms is None


def test_grey_saved_as_rgb_opens_and_colour_does_not(tmp_path):
    tifffile.imwrite(tmp_path / "grey.tif", np.dstack([STACK[0]] * 3), photometric="rgb")
    np.testing.assert_array_equal(pixels_of(tmp_path / "grey.tif"), STACK[:1])
    tifffile.imwrite(tmp_path / "colour.tif", np.dstack(STACK[:3]), photometric="rgb")
    with pytest.raises(InputError, match="colour"):
        pixels_of(tmp_path / "colour.tif")


def test_pages_are_baseline_tiff_with_values_on_words(tmp_path):
    write_recording(tmp_path / "a.tif", [Capture(np.ones((3, 5), np.uint8))])
    with tifffile.TiffFile(tmp_path / "a.tif") as tiff:
        tags = tiff.pages.first.tags
        assert {256, 257, 258, 259, 262, 273, 278, 279, 282, 283, 296} <= {tag.code for tag in tags}
        assert tags["XResolution"].value == (1, 1) and not any(tag.valueoffset % 2 for tag in tags)


def test_frames_are_never_lost_in_silence(tmp_path, caplog):
    ours, theirs = tmp_path / "ours.tif", tmp_path / "theirs.tif"
    write_recording(ours, map(Capture, STACK))
    tifffile.imwrite(theirs, STACK)
    for path in (ours, theirs):
        path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    np.testing.assert_array_equal(pixels_of(ours), STACK[:2])
    assert "cut short; its first 2 frames" in caplog.text
    with pytest.raises(InputError, match="truncated"):
        open_recording(theirs)


def test_frames_in_a_folder_keep_their_exposure(tmp_path):
    for number in (1, 2):
        write_recording(tmp_path / f"white{number}.tif", [Capture(STACK[number], exposure_ms=7)])
    assert [frame.exposure_ms for frame in read_frames(tmp_path)] == [7, 7]


def test_a_damaged_file_is_refused(tmp_path):
    path = tmp_path / "a.tif"
    path.write_bytes(b"not a picture")
    with pytest.raises(InputError, match="not a readable TIFF"):
        open_recording(path)
