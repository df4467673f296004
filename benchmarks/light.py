"""`unrolled` in dim light and under spiky lamps, on the 256 px centres of a folder of cubes.

Usage: python benchmarks/light.py FOLDER [PICTURE.png]
"""

import sys
from dataclasses import replace
from pathlib import Path

import colour
import numpy as np
from matplotlib.figure import Figure

from ddcassi.calibration import linearise
from ddcassi.core import Cube, silent
from ddcassi.reconstruction import METHODS, best_gain, cube_paths, reconstruct
from ddcassi.reconstruction.metrics import psnr
from ddcassi.tools.benchmark.quality import solved
from ddcassi.tools.benchmark.report import markdown
from ddcassi.tools.benchmark.settings import centre, prototype_shot, shots

BANDS_NM = np.arange(400.0, 701, 10)


def lamps() -> dict[str, np.ndarray]:
    def standard(name):
        lamp = colour.SDS_ILLUMINANTS[name]
        return np.interp(BANDS_NM[:, None] + np.arange(-4.5, 5), lamp.wavelengths, lamp.values).mean(1)

    return {
        "Flat": np.ones(len(BANDS_NM)),
        "White LED (CIE LED-B3)": standard("LED-B3"),
        "Red LED, 20 nm wide": np.exp(-0.5 * ((BANDS_NM - 630) / 8.5) ** 2) + 0.01,
        "Fluorescent (CIE FL11)": standard("FL11"),
        "Laser at 530 nm": (BANDS_NM == 530) + 0.01,
    }


def exposures(scenes) -> list[list[str]]:
    table = [["Share of the automatic exposure", "PSNR (dB)", "With no sensor model", "`gap-tv`"]]
    for share in (1, 1 / 4, 1 / 16, 1 / 64):
        scores = []
        for shot in (prototype_shot(scene, share) for scene in scenes):
            signal = replace(linearise(shot.frame, shot.calibration.sensor), noise_model=None)
            untold = METHODS["unrolled"](shot.calibration)(signal, shot.calibration, silent)
            cubes = solved("unrolled", shot)[0].data, untold, solved("gap-tv", shot)[0].data
            scores.append([psnr(cube * best_gain(cube, shot.truth.data), shot.truth.data) for cube in cubes])
        table.append([f"1/{1 / share:g}".removesuffix("/1"), *(f"{score:.1f}" for score in np.mean(scores, 0))])
    return table


def error(cube: np.ndarray, truth: np.ndarray) -> float:
    return np.linalg.norm(cube - truth) / np.linalg.norm(truth)


def against_white(scene: Cube, light: np.ndarray) -> float:
    """The error of the prototype's reflectance, with each band weighted by the lamp."""
    shot, white = (prototype_shot(replace(scene, data=data)) for data in (scene.data, light + 0 * scene.data))
    return error(light * reconstruct(shot.frame, shot.calibration, white=white.frame).data, scene.data)


def spiky(scenes, figure: Figure) -> list[list[str]]:
    table = [["Lamp", "`dd`", "`dd`, `gap-tv`", "`sd`", "`prototype`", "With `--white`"]]
    cases = [("dd", "unrolled"), ("dd", "gap-tv"), ("sd", "unrolled"), ("prototype", "unrolled")]
    for axes, (name, lamp) in zip(figure.subplots(1, len(lamps())), lamps().items(), strict=True):
        light = (lamp / lamp.max()).astype(np.float32)[:, None, None]
        lit, row = [replace(scene, data=scene.data * light) for scene in scenes], [name]
        for setting, method in cases:
            pairs = [(solved(method, shot)[0].data, shot.truth.data) for shot in shots(setting, lit)]
            row.append(f"{np.mean([error(*pair) for pair in pairs]):.0%}")
            if method == "unrolled" and setting != "sd":
                axes.plot(BANDS_NM, pairs[0][0].mean((1, 2)), label=setting)
        row.append(f"{np.mean([against_white(scene, light) for scene in lit]):.0%}")
        axes.plot(BANDS_NM, lit[0].data.mean((1, 2)), "k--", linewidth=0.8, label="true")
        axes.set(title=name, xlabel="nm", yticks=[], ylim=0)
        table.append(row)
    figure.axes[0].legend()
    return table


def main(folder: Path, picture: Path | None = None) -> None:
    scenes = [centre(Cube.load(path), 256).resampled(BANDS_NM) for path in cube_paths(folder)]
    figure = Figure((13, 2.6), layout="constrained")
    print(markdown(exposures(scenes)), markdown(spiky(scenes, figure)), sep="\n")
    if picture:
        figure.savefig(picture, dpi=80)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
