from pathlib import Path

import numpy as np
import tifffile
from PIL import Image

from ddcassi.acquisition import SimulatedBench
from ddcassi.calibration import Calibration
from ddcassi.rigs import Rig


def test_another_programs_sweep_gives_the_same_calibration(ddcassi):
    bench = SimulatedBench(Rig.load("simulated").updated({"camera": {"width": 128, "height": 96}}))
    tidy, untidy = Path("tidy"), Path("étalonnage du 4 déc")
    tidy.mkdir()
    untidy.mkdir()
    (untidy / "Thumbs.db").write_bytes(b"\xd0\xcf")
    powers = {nm: bench.source.power(nm) for nm in range(400, 701, 30)}
    for nm in (*powers, None):
        stack = [bench.capture("white" if nm else "dark", nm, exposure_ms=50).pixels for _ in range(2)]
        tifffile.imwrite(tidy / (f"{nm}nm.tif" if nm else "dark.tif"), np.stack(stack))
        for number, pixels in enumerate(stack, 9):
            name = f"cal_20261204_{f'{nm} NM' if nm else 'DARK'}_{number}.PNG"
            Image.fromarray(pixels << 4).save(untidy / name)
    rows = "".join(f"{nm},{power}\n" for nm, power in powers.items())
    (tidy / "source.csv").write_text("wavelength_nm,power\n" + rows)
    (untidy / "SOURCE.CSV").write_text("Lampe 2\nnm;mW\n" + rows.replace(",", ";").replace(".", ","))

    ddcassi("calibrate", tidy, "-o", "tidy.h5")
    ddcassi("calibrate", untidy, "-o", "untidy.h5")
    one, other = Calibration.load("tidy.h5"), Calibration.load("untidy.h5")
    assert one.units == other.units
    np.testing.assert_allclose(other.shift_px, one.shift_px, atol=1e-4)
    np.testing.assert_allclose(other.codes(), one.codes(), atol=1e-4 * one.codes().max())
