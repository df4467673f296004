"""The training loop, which can be stopped at any moment and resumed."""

import logging
import time
from collections.abc import Collection
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ...core import InputError, Progress, StrPath, check_output, silent
from ..metrics import psnr
from ..operators import PixelCode
from ..processor import native_bfloat16
from ..unrolled.basis import principal_spectra
from ..unrolled.network import Architecture, Unrolled
from ..unrolled.problems import PixelProblem, Problem, ShearedProblem
from ..unrolled.weights import load_model, save_model
from .batches import Batch, dd_batch, sd_batch, validation_batch
from .dataset import read_cubes, read_paints
from .instruments import Floats
from .loss import patch_loss
from .muon import Muon
from .scenes import Scenes

log = logging.getLogger(__name__)

_RATE, _WARM_UP_STEPS, _DECAY_SHARE = 3.2e-3, 30, 0.75
_SAVE_EVERY_S = 180


def train(
    folder: StrPath,
    output: StrPath,
    *,
    geometry: str = "dd",
    minutes: float = 60,
    start: StrPath | None = None,
    spectra: StrPath | None = None,
    validate: Collection[str] = (),
    wavelengths_nm: Floats | None = None,
    seed: int = 0,
    force: bool = False,
    progress: Progress = silent,
) -> dict[str, Any]:
    """Train `unrolled` for a set time, from scratch or from the weights `start`; return the run's record.

    A checkpoint lies beside `output` while the run is unfinished, and a later call carries on from it.
    """
    checkpoint = Path(f"{output}.checkpoint")
    check_output(output, force)
    if geometry not in ("dd", "sd") or not minutes > 0:
        raise InputError("Train for more than 0 minutes, with the geometry dd (which serves ss too) or sd.")
    cubes, held_out, bands = read_cubes(folder, wavelengths_nm, validate)
    scenes = Scenes(cubes, None if spectra is None else read_paints(spectra, len(bands)))
    record: dict[str, Any] = {"steps": 0, "seconds": 0.0, "scenes": len(cubes), "seed": seed}
    momenta: dict[str, Tensor] = {}
    if checkpoint.exists():
        model, record, momenta = load_model(checkpoint)
        log.info("Resuming from %s at step %d.", checkpoint, record["steps"])
    elif start is not None:
        model, record["started_from"], _ = load_model(start)
    else:
        model = _untrained(geometry, scenes, bands, seed)
    if model.architecture.geometry != geometry:
        raise InputError(f"The weights to carry on from are for {model.architecture.geometry}, not {geometry}.")

    matrices = dict(model.stages.named_parameters())
    muon, adam = Muon(matrices.values(), _RATE), torch.optim.Adam([model.log_steps, model.log_doubts])
    muon.state.update({matrices[name]: {"average": momentum} for name, momentum in momenta.items()})
    checks = [validation_batch(geometry, cube, bands) for cube in held_out]
    began = time.monotonic() - record["seconds"]
    saved_s, losses = record["seconds"], []
    while (done := record["seconds"] / (60 * minutes)) < 1:
        rng = np.random.default_rng([record["seed"], record["steps"]])
        batch = (dd_batch if geometry == "dd" else sd_batch)(rng, scenes, bands)
        loss = patch_loss(_solve(model, batch), batch.truth, sheared=geometry == "sd")
        model.zero_grad()
        loss.backward()
        record["steps"] += 1
        rate = _RATE * min(record["steps"] / _WARM_UP_STEPS, 1, (1 - done) / _DECAY_SHARE)
        if torch.nn.utils.clip_grad_norm_(model.parameters(), 0.3).isfinite():
            for optimiser, factor in ((muon, 1), (adam, 3)):
                optimiser.param_groups[0]["lr"] = factor * rate
                optimiser.step()
            losses.append(loss.item())
        record["seconds"] = time.monotonic() - began
        progress("Training, in seconds", int(record["seconds"]), int(60 * minutes))
        if record["seconds"] - saved_s > _SAVE_EVERY_S:
            save_model(model, checkpoint, record, {name: muon.state[w]["average"] for name, w in matrices.items()})
            log.info("Step %d: loss %.4f, validation %.2f dB.", record["steps"], np.mean(losses), _score(model, checks))
            saved_s, losses = record["seconds"], []
    record["validation_psnr_db"] = _score(model, checks)
    save_model(model, output, record)
    checkpoint.unlink(missing_ok=True)
    return record


def _untrained(geometry: str, scenes: Scenes, bands: Floats, seed: int) -> Unrolled:
    rng = np.random.default_rng(seed)
    spectra = np.concatenate([scenes.draw(rng, 32, 32)[:, ::4, ::4].reshape(len(bands), -1) for _ in range(1500)], 1)
    with torch.random.fork_rng():
        torch.manual_seed(seed)
        model = Unrolled(Architecture.default(geometry, tuple(bands.tolist())))
    model.basis.copy_(torch.from_numpy(principal_spectra(spectra, model.architecture.rank).copy()))
    return model


def _solve(model: Unrolled, batch: Batch) -> Tensor:
    basis, operator = model.basis_at(batch.wavelengths_nm), batch.operator
    problem: Problem = (
        PixelProblem(batch.frame, batch.noise, operator, basis, operator.codes)
        if isinstance(operator, PixelCode)
        else ShearedProblem(batch.frame, batch.noise, operator, basis, operator.codes)
    )
    return model(problem, native_bfloat16())


@torch.no_grad()
def _score(model: Unrolled, checks: list[Batch]) -> float:
    return float(np.mean([psnr(_solve(model, check)[0].relu().numpy(), check.truth[0].numpy()) for check in checks]))
