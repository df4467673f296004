"""The methods by name."""

import logging
from collections.abc import Callable

from ...calibration import Calibration
from ...core import InputError, StrPath
from .gap_tv import GapTv
from .method import Method
from .preview import Preview
from .unrolled import UncoveredBandsError, UnrolledMethod

log = logging.getLogger(__name__)

METHODS: dict[str, Callable[..., Method]] = {"unrolled": UnrolledMethod, "gap-tv": GapTv, "preview": Preview}
_LEARNED = {"unrolled"}


def make_method(name: str | None, calibration: Calibration, weights: StrPath | None) -> tuple[str, Method]:
    """The method and its name. The default is `unrolled`, or `gap-tv` for bands that it does not know."""
    if name is None:
        try:
            return make_method("unrolled", calibration, weights)
        except UncoveredBandsError as error:
            if weights is not None:
                raise
            log.warning("%s, so the method is gap-tv.", error.cause)
            name = "gap-tv"
    name = name.lower().replace("_", "-")
    if name not in METHODS:
        raise InputError(f"There is no method {name!r}; choose from {', '.join(METHODS)}.")
    if weights is not None and name not in _LEARNED:
        raise InputError(f"{name} has no weights; leave out --weights.")
    return name, METHODS[name](calibration, weights) if name in _LEARNED else METHODS[name]()
