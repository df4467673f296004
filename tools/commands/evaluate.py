"""`ddcassi evaluate`."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from ..options import Json


def evaluate(
    cube: Annotated[Path, Argument(help="The reconstruction.")],
    truth: Annotated[Path, Argument(help="The true cube.")],
    peak: Annotated[float, Option(help="The value that PSNR and SSIM take as full scale.")] = 1.0,
    fit_gain: Annotated[bool, Option("--fit-gain", help="First scale the cube by the one best factor.")] = False,
    as_json: Json = False,
) -> None:
    """Score a cube against the truth: PSNR and SSIM as means over bands, and SAM."""
    from ... import reconstruction
    from ...core.formats import read_cube

    scores = reconstruction.evaluate(read_cube(cube, lazy=True), read_cube(truth, lazy=True), peak, fit_gain)
    if as_json:
        print(json.dumps(asdict(scores)))
    else:
        print(f"PSNR {scores.psnr_db:.2f} dB\nSSIM {scores.ssim:.4f}\nSAM  {scores.sam_rad:.4f} rad")
