"""`ddcassi reconstruct`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from ..console import progress
from ..options import CalibrationFile, Force, Key, Output


def reconstruct(
    frame: Annotated[Path, Argument(help="A coded frame.")],
    calibration: CalibrationFile,
    output: Output,
    method: Annotated[
        str | None, Option(metavar="NAME", help="unrolled (the default), gap-tv or preview.")
    ] = None,
    weights: Annotated[Path | None, Option(metavar="FILE", help="Weights from `ddcassi train`.")] = None,
    white: Annotated[
        Path | None, Option(metavar="FILE", help="Frames of a white surface, for reflectance.")
    ] = None,
    dark: Annotated[
        Path | None, Option(metavar="FILE", help="Dark frames, instead of the calibration's.")
    ] = None,
    check: Annotated[
        bool, Option(help="Check each frame against the calibration, and correct drift.")
    ] = True,
    key: Key = None,
    force: Force = False,
) -> None:
    """Turn coded frames into spectral cubes, each with an sRGB picture beside it."""
    from ...calibration import Calibration
    from ...core import check_output, mean_capture
    from ...core.formats import check_cube_path, read_frames, write_picture

    picture = output.with_suffix(".png")
    check_cube_path(output)
    for path in (output, picture):
        check_output(path, force, [file for file in (frame, calibration, white, dark) if file])
    capture, loaded = read_frames(frame, key)[0], Calibration.load(calibration)
    references = {
        name: mean_capture(read_frames(path)) for name, path in (("white", white), ("dark", dark)) if path
    }

    from ...reconstruction import Reconstructor

    with progress() as show:
        cube = Reconstructor(loaded, method, weights=weights, check=check, **references)(capture, show)
    cube.save(output, force)
    write_picture(picture, cube.to_srgb(), force)
    print(f"{output}: {' × '.join(map(str, cube.shape))}, {cube.units}, by {cube.metadata['method']}")
