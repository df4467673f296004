"""A model's file: safetensors, with the architecture and the training's record as JSON metadata."""

import hashlib
import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Any, ClassVar, TypeVar

import numpy as np
import torch
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor, nn

from ..core import InputError, StrPath, staged
from .spectra import check_covered, resampling

_PREFIX = "ddcassi-"


class Model(nn.Module):
    """A network that is built from its `architecture`, a dataclass of the type `Architecture`."""

    method: ClassVar[str]
    version: ClassVar[int] = 1
    Architecture: ClassVar[Any]
    architecture: Any

    @classmethod
    def shipped_name(cls, geometry: str) -> str:
        return f"{cls.method}-{geometry}"

    def resampling_to(self, wavelengths_nm: NDArray[np.float64]) -> Tensor:
        """The matrix that takes spectra from the model's bands to these, on the model's device."""
        return next(self.parameters()).new_tensor(
            resampling(np.array(self.architecture.wavelengths_nm), wavelengths_nm)
        )


M = TypeVar("M", bound=Model)


def shipped_weights(name: str) -> Path:
    return Path(__file__).parent / "weights" / f"{name}.safetensors"


def save_model(model: Model, path: StrPath, record: dict[str, Any], optimiser: dict[str, Tensor] | None = None) -> None:
    """Replace `path` in one step. Weights are halved in size unless they are a checkpoint, with an `optimiser`."""
    tensors = model.state_dict()
    if optimiser is None:
        tensors |= {name: weight.detach().half() for name, weight in model.named_parameters()}
    tensors |= {f"optimiser.{name}": tensor for name, tensor in (optimiser or {}).items()}
    header = {"version": model.version, "architecture": asdict(model.architecture), "training": record}
    plain = {name: tensor.cpu().contiguous() for name, tensor in tensors.items()}
    with staged(path, force=True) as stage:
        stage.write_bytes(save(plain, {_PREFIX + model.method: json.dumps(header)}))


def method_of(path: StrPath) -> str:
    """The name of the method that a file's weights are for."""
    with _opened(path) as file:
        (key,) = (key for key in file.metadata() if key.startswith(_PREFIX))
        return key.removeprefix(_PREFIX)


def load_model(kind: type[M], path: StrPath) -> tuple[M, dict[str, Any], dict[str, Tensor]]:
    """The model, its training's record, and the optimiser's state if the file is a checkpoint."""
    if (method := method_of(path)) != kind.method:
        raise InputError(f"{path} holds weights for {method}, not {kind.method}; use --method {method}.")
    with _opened(path) as file:
        header = json.loads(file.metadata()[_PREFIX + method])
        if header["version"] > kind.version:
            raise InputError(f"{path} is a model of format version {header['version']}; upgrade ddcassi.")
        tensors = {name: file.get_tensor(name).float() for name in file.keys()}  # noqa: SIM118
        if not all(tensor.isfinite().all() for tensor in tensors.values()):
            raise ValueError("weights are not finite")
        model = kind(kind.Architecture(**header["architecture"]))
        optimiser = {name[10:]: tensors.pop(name) for name in list(tensors) if name.startswith("optimiser.")}
        model.load_state_dict(tensors)
        return model, header["training"], optimiser


def open_model(
    kind: type[M], weights: StrPath | None, geometry: str, bands_nm: NDArray[np.float64], device: torch.device
) -> tuple[M, dict[str, Any]]:
    """The model, ready to run, and what a cube should record of it."""
    family = "sd" if geometry == "sd" else "dd"
    path = Path(weights or shipped_weights(kind.shipped_name(family)))
    model = load_model(kind, path)[0]
    if (trained := getattr(model.architecture, "geometry", family)) != family:
        raise InputError(f"{path} is for {trained} but the calibration is {geometry}.")
    check_covered(kind.method, model.architecture.wavelengths_nm, bands_nm)
    record = {"weights": f"{path.name} {hashlib.sha256(path.read_bytes()).hexdigest()[:12]}"}
    return model.requires_grad_(False).to(device), record


@contextmanager
def _opened(path: StrPath) -> Iterator[Any]:
    try:
        with safe_open(Path(path), "pt") as file:
            yield file
    except InputError:
        raise
    except (ValueError, OSError, SafetensorError, KeyError, RuntimeError, TypeError) as error:
        raise InputError(f"{path} is missing, damaged or not from `ddcassi train`; give such a file.") from error
