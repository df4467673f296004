"""`ddcassi train`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from ..console import progress
from ..options import Force, Output, Wavelengths


def train(
    folder: Annotated[Path, Argument(help="A folder of cubes, or of CAVE scenes.")],
    output: Output,
    geometry: Annotated[str, Option(help="dd, which serves ss too, or sd.")] = "dd",
    minutes: Annotated[float, Option(help="How long the whole run lasts.")] = 60,
    start: Annotated[Path | None, Option(help="Weights to fine-tune, rather than starting afresh.")] = None,
    spectra: Annotated[Path | None, Option(help="A table of reflectances to repaint the scenes with.")] = None,
    validate: Annotated[list[str] | None, Option(metavar="SCENE", help="Hold this scene out; repeatable.")] = None,
    wavelengths: Wavelengths = None,
    seed: Annotated[int, Option(min=0)] = 0,
    force: Force = False,
) -> None:
    """Train the default method. Run the same command again to resume an interrupted run."""
    from ... import reconstruction
    from ...core import parse_wavelengths

    with progress() as show:
        record = reconstruction.train(
            folder,
            output,
            geometry=geometry.lower(),
            minutes=minutes,
            start=start,
            spectra=spectra,
            validate=validate or (),
            wavelengths_nm=parse_wavelengths(wavelengths) if wavelengths else None,
            seed=seed,
            force=force,
            progress=show,
        )
    print(f"{output}: {record['steps']} steps, {record['validation_psnr_db']:.2f} dB on the validation scenes")
