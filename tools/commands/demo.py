"""`ddcassi demo`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from ..console import progress, say
from ..options import Force

_SWEPT_NM = range(400, 701, 30)
_FILES = ("sweep", "calibration.h5", "frame.tif", "cube.tif", "cube.png", "figure.png")


def demo(
    output: Annotated[Path, Option("-o", "--output", metavar="DIR", help="Where to leave the results.")] = Path("demo"),
    force: Force = False,
) -> None:
    """Sweep, calibrate, capture and reconstruct on the simulated bench."""
    from ...acquisition import SimulatedBench, record_sweep
    from ...calibration import calibrate
    from ...core import check_output
    from ...core.formats import write_picture
    from ...core.formats.recording import write_recording
    from ...reconstruction import evaluate, reconstruct
    from ...rigs import Rig
    from ..demo_figure import draw_demo

    sweep, calibration_file, frame_file, cube_file, picture, figure = paths = [output / name for name in _FILES]
    for path in paths[1:]:
        check_output(path, force)
    bench = SimulatedBench(Rig.load("simulated"))
    with progress() as show:
        say("Sweeping the simulated bench.")
        record_sweep(bench.camera, bench.source, sweep, _SWEPT_NM, force=force, progress=show)
        say("Calibrating from the sweep's frames.")
        calibration = calibrate(sweep, progress=show)
        say("Capturing and reconstructing the test chart.")
        frame = bench.capture()
        cube = reconstruct(frame, calibration, white=bench.capture("white"), progress=show)
    calibration.save(calibration_file, force)
    write_recording(frame_file, [frame], force)
    cube.save(cube_file, force)
    write_picture(picture, cube.to_srgb(), force)
    draw_demo(frame, cube, bench.scene, figure, force)
    print(f"{figure}: the cube is {evaluate(cube, bench.scene).psnr_db:.1f} dB from the true reflectance")
