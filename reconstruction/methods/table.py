"""The methods by name."""

import logging
from collections.abc import Callable
from functools import partial
from inspect import signature
from typing import Any

from ...calibration import Calibration
from ...core import InputError, Region
from ..models import method_of
from ..spectra import UncoveredBandsError
from ..variational import gap_tv, sparsa, twist
from .lwhrn import LwhrnMethod
from .method import Method
from .preview import Preview
from .spectral_prior import SpectralPriorMethod
from .unrolled import UnrolledMethod
from .variational import Variational

log = logging.getLogger(__name__)

_SPARSEST_SD = 1 / 8  # the open share of a mask below which gap-tv mostly does better than the shipped SD weights

# Each is called with those of the calibration and the user's options that it names.
METHODS: dict[str, Callable[..., Method]] = {
    "unrolled": UnrolledMethod,
    "spectral-prior": SpectralPriorMethod,
    "lwhrn": LwhrnMethod,
    "gap-tv": partial(Variational, gap_tv),
    "twist": partial(Variational, twist),
    "sparsa": partial(Variational, sparsa),
    "preview": Preview,
}


def make_method(name: str | None, calibration: Calibration, **options: Any) -> tuple[str, Method]:
    """The method and its name.

    The default is the method of the `weights`, or else `unrolled`, or `gap-tv` for bands or masks beyond it.
    """
    options = {option: value for option, value in options.items() if value not in (None, False)}
    if name is None and "weights" in options:
        name = method_of(options["weights"])
    if name is None and calibration.geometry == "sd" and options.keys() <= {"device"} and _is_sparse(calibration):
        log.warning("The SD mask is under %.1f%% open, so the method is gap-tv.", 100 * _SPARSEST_SD)
        name = "gap-tv"
    if name is None:
        try:
            return make_method("unrolled", calibration, **options)
        except UncoveredBandsError as error:
            log.warning("%s, so the method is gap-tv.", error.cause)
            name, options = "gap-tv", {"device": options.get("device")}
    name = name.lower().replace("_", "-")
    if name not in METHODS:
        raise InputError(f"There is no method {name!r}; choose from {', '.join(METHODS)}.")
    taken = signature(METHODS[name]).parameters
    for option in options.keys() - taken.keys():
        raise InputError(f"{name} has no {option} option; leave out --{option}.")
    return name, METHODS[name](**options, **({"calibration": calibration} if "calibration" in taken else {}))


def _is_sparse(calibration: Calibration) -> bool:
    """Whether little of the mask is open, in any units: for a binary one, that share is mean² over mean square."""
    codes = calibration.codes(Region.of(calibration.frame_shape).middle(512))
    code = codes[len(codes) // 2].astype(float)
    lit = code[code.any(1)][:, code.any(0)]
    return bool(lit.sum() ** 2 < _SPARSEST_SD * lit.size * (lit**2).sum())
