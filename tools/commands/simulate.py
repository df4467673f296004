"""`ddcassi simulate`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, BadParameter, Option

from ..options import Force, Key, Output, Wavelengths


def simulate(
    cube: Annotated[Path, Argument(help="The scene.")],
    output: Output,
    calibration: Annotated[
        Path | None, Option("-c", "--calibration", help="Apply this calibration's operator, without noise.")
    ] = None,
    rig: Annotated[
        str | None, Option(metavar="RIG", help="Or photograph the scene on this rig's simulated bench.")
    ] = None,
    save_calibration: Annotated[
        Path | None, Option(metavar="FILE", help="With an ideal rig, also write its exact calibration.")
    ] = None,
    wavelengths: Wavelengths = None,
    key: Key = None,
    force: Force = False,
) -> None:
    """Make the coded frame that a cube would give."""
    from ...calibration import Calibration
    from ...core import check_output, parse_wavelengths
    from ...core.formats import files_read, read_cube
    from ...core.formats.recording import write_recording

    if (calibration is None) == (rig is None):
        raise BadParameter("give one of the two.", param_hint="--calibration, --rig")
    if output.suffix.lower() not in (".tif", ".tiff"):
        raise BadParameter("a frame is a TIFF, so end its name with .tif.", param_hint="--output")
    if save_calibration and (calibration or save_calibration.resolve() == output.resolve()):
        raise BadParameter("it needs --rig, and a name of its own.", param_hint="--save-calibration")
    scene = read_cube(cube, parse_wavelengths(wavelengths) if wavelengths else None, key, lazy=calibration is not None)
    for path in filter(None, (output, save_calibration)):
        check_output(path, force, filter(None, (*files_read(cube), calibration, rig, wavelengths)))
    if calibration:
        from ... import reconstruction

        frame = reconstruction.simulate(scene, Calibration.load(calibration))
    else:
        from ..twins import bench_for, exact_calibration

        bench = bench_for(str(rig), scene)
        frame = bench.capture()
        if save_calibration:
            exact_calibration(bench).save(save_calibration, force)
    write_recording(output, [frame], force)
    print(f"{output}: a frame of {frame.shape[1]} x {frame.shape[0]}")
