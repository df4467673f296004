"""A training run from end to end: its inputs, its starting point and its result."""

import logging
from collections.abc import Collection
from contextlib import nullcontext
from dataclasses import fields
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from ...calibration import Calibration
from ...core import InputError, OutputError, Progress, StrPath, check_output, claimed, silent
from ..models import Model, load_model, save_model, shipped_weights
from ..processor import keep_freed_memory
from ..unrolled.network import Unrolled
from .courses import COURSES, Course
from .dataset import cube_paths, read_cubes, read_paints
from .instruments import Floats
from .loop import run, score
from .ranks import joined
from .scenes import Scenes

log = logging.getLogger(__name__)


def train(
    folder: StrPath,
    output: StrPath,
    *,
    method: str = "unrolled",
    geometry: str | None = None,
    calibration: Calibration | None = None,
    sizes: dict[str, Any] | None = None,
    minutes: float = 60,
    start: StrPath | None = None,
    spectra: StrPath | None = None,
    validate: Collection[str] = (),
    wavelengths_nm: Floats | None = None,
    device: str | None = None,
    seed: int = 0,
    force: bool = False,
    progress: Progress = silent,
) -> dict[str, Any]:
    """Train a method for a set time, from scratch or from the weights `start`; return the run's record.

    `start` may be "shipped". `sizes` replaces fields of the method's architecture. A checkpoint
    lies beside `output` while the run is unfinished, and a later call carries on from it.
    """
    checkpoint, method = Path(f"{output}.checkpoint"), method.lower().replace("_", "-")
    if method not in COURSES:
        raise InputError(f"{method!r} cannot be trained; choose from {', '.join(COURSES)}.")
    if not 0 < minutes < float("inf"):
        raise InputError("Train for more than 0 minutes.")
    geometry = _geometry(geometry, calibration)
    check_output(output, force, [*filter(None, [spectra, start]), *cube_paths(folder)])
    if Path(output).is_dir():
        raise OutputError(f"{output} is a folder; name a file for the weights, such as own.safetensors.")
    keep_freed_memory()
    with joined(device) as ranks, nullcontext() if ranks.index else claimed(f"{output} by training"):
        cubes, held_out, bands = read_cubes(folder, wavelengths_nm, validate)
        scenes = Scenes(cubes, None if spectra is None else read_paints(spectra, len(bands)))
        course = COURSES[method](scenes, bands, geometry, calibration)
        record: dict[str, Any] = {"steps": 0, "seconds": 0.0, "scenes": len(cubes), "seed": seed}
        momenta: dict[str, Tensor] = {}
        with torch.random.fork_rng([]):
            torch.manual_seed(seed)
            if checkpoint.exists():
                model, record, momenta = load_model(course.kind, checkpoint)
                log.info("Resuming from %s at step %d.", checkpoint, record["steps"])
            else:
                model = _first_model(course, start, sizes or {}, record)
        course.check_model(model, sizes or {})
        checks = [course.check(cube).to(ranks.device) for cube in held_out]
        run(course, model.to(ranks.device), record, momenta, checks, checkpoint, minutes, ranks, progress)
        record["validation_psnr_db"] = score(course.solve, model, checks)
        if ranks.index == 0:
            check_output(output, force)
            save_model(model, output, record)
            checkpoint.unlink(missing_ok=True)
    return record


def _geometry(named: str | None, calibration: Calibration | None) -> str:
    """The geometry to train for: dd, which serves SS too, or sd."""
    given = {each.lower().replace("ss", "dd") for each in (named, calibration and calibration.geometry) if each}
    if len(given) > 1:
        raise InputError(f"The calibration is not {named}; leave out --geometry.")
    if given - {"dd", "sd"}:
        raise InputError(f"There is no geometry {named!r}; choose dd, which serves ss too, or sd.")
    return given.pop() if given else "dd"


def _first_model(course: Course, start: StrPath | None, sizes: dict[str, Any], record: dict[str, Any]) -> Model:
    if unknown := set(sizes) - {field.name for field in fields(course.kind.Architecture)}:
        raise InputError(f"{course.kind.method} has no size called {', '.join(sorted(unknown))}; leave it out.")
    try:
        if start is None:
            return course.untrained(sizes)
        path = shipped_weights(course.kind.shipped_name(course.geometry)) if str(start) == "shipped" else start
        model, record["started_from"], _ = load_model(course.kind, path)
        if isinstance(model, Unrolled) and "coarse_stages" in sizes:
            return model.shortened(sizes["coarse_stages"])
    except InputError:
        raise
    except ValueError as error:
        raise InputError(f"That model cannot be built: {error}.") from error
    return model
