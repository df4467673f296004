import h5py
import numpy as np
import pytest

from ddcassi.calibration import Calibration, Drift, describe_file, file, write_report
from ddcassi.core import InputError, OutputError


def test_a_swept_calibration_comes_back_whole(small_calibration, tmp_path):
    saved = small_calibration.moved(Drift(0.2, -0.1, 1e-3))
    saved.save(tmp_path / "cal.h5")
    loaded = Calibration.load(tmp_path / "cal.h5")
    np.testing.assert_array_equal(loaded.codes(), saved.codes())
    np.testing.assert_equal(vars(loaded.sensor), vars(saved.sensor))
    assert (loaded.findings, loaded.fingerprint) == (saved.findings, saved.fingerprint)
    assert describe_file(tmp_path / "cal.h5")["shift_px"] == saved.shift_px.tolist()
    with pytest.raises(OutputError, match="--force"):
        saved.save(tmp_path / "cal.h5")


def test_a_large_stack_is_mapped_not_read(tmp_path, monkeypatch):
    monkeypatch.setattr(file, "_MAPPED_FROM_BYTES", 1000)
    stack = np.random.default_rng(0).random((3, 20, 30), np.float32)
    Calibration.from_mask(stack, [450, 550, 650]).save(tmp_path / "cal.h5")
    loaded = Calibration.load(tmp_path / "cal.h5")
    assert isinstance(loaded.optics.images, np.memmap)
    np.testing.assert_array_equal(loaded.codes(), stack)


def test_files_that_are_not_this_version_s_calibrations_are_refused(small_calibration, tmp_path):
    path = tmp_path / "cal.h5"
    small_calibration.save(path)
    with h5py.File(path, "r+") as opened:
        opened.attrs["version"] = 2
    with pytest.raises(InputError, match="version 2"):
        Calibration.load(path)
    path.write_bytes(path.read_bytes()[:50_000])
    with pytest.raises(InputError, match="damaged"):
        Calibration.load(path)
    h5py.File(path, "w").close()
    with pytest.raises(InputError, match="not a calibration"):
        Calibration.load(path)


@pytest.mark.parametrize(
    ("mask", "options", "message"),
    [
        (np.ones((4, 9)), {}, "--step"),
        (np.ones((4, 9)), {"step_px": 5}, "too narrow"),
        (np.ones((2, 4, 9)), {}, "2 images but there are 3"),
        (np.zeros((3, 4, 9)), {}, "black"),
        (np.resize([1, -1, 1, -1, 1], (3, 4, 9)), {}, "negative"),
        (np.ones((3, 4, 9)), {"geometry": "xd"}, "no geometry"),
    ],
)
def test_a_mask_that_cannot_be_used_says_why(mask, options, message):
    with pytest.raises(InputError, match=message):
        Calibration.from_mask(mask, [450, 550, 650], **options)


def test_the_report_stands_alone_and_keeps_names_as_text(small_calibration, tmp_path, monkeypatch):
    monkeypatch.setitem(small_calibration.findings, "warnings", ["<script>550nm.tif was left out."])
    write_report(small_calibration, tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert page.count("src=") == page.count('src="data:image/png') == 4
    assert "&lt;script&gt;550nm.tif" in page
    assert "Verdict: usable" in page


def test_a_stack_tells_its_own_dispersion(small_calibration):
    turned = Calibration.from_mask(small_calibration.codes().transpose(0, 2, 1), small_calibration.wavelengths_nm)
    np.testing.assert_allclose(turned.shift_px, small_calibration.shift_px, atol=0.06)
    np.testing.assert_allclose(turned.optics.axis, small_calibration.optics.axis[::-1], atol=0.01)
    unrelated = Calibration.from_mask(np.random.default_rng(0).random((3, 64, 64)), [450, 550, 650])
    assert not unrelated.shift_px.any()
