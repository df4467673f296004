"""The forward operator Φ of every coded-aperture geometry."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Protocol

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor

Slices = tuple[slice, slice]
LinearMap = Callable[[Tensor], Tensor]


class Operator(Protocol):
    """A linear map from cubes (N, C, h, w) to frames (N, 1, H, W), or to several images each."""

    def forward(self, cube: Tensor) -> Tensor:
        """Φx."""

    def adjoint(self, frame: Tensor) -> Tensor:
        """Φᵀy."""

    def gram(self) -> Tensor:
        """The diagonal of ΦΦᵀ as a frame; an upper bound on ΦΦᵀ where that is not diagonal."""


@dataclass(frozen=True)
class PixelCode:
    """DD and SS coding, y(p) = Σ_k code_k(p) x_k(p): equation 2 of Choi et al. 2017."""

    codes: Tensor  # (N, C, H, W)

    def forward(self, cube: Tensor) -> Tensor:
        return (self.codes * cube).sum(1, keepdim=True)

    def adjoint(self, frame: Tensor) -> Tensor:
        return self.codes * frame

    def gram(self) -> Tensor:
        return self.forward(self.codes)


@dataclass(frozen=True)
class ShearedCode:
    """SD coding, y(p) = Σ_k code_k(p) x_k(p − offset_k): equation 1 of Choi et al. 2017.

    The codes are as the sensor sees them, so they already hold the mask's own shift. Fractional
    offsets are interpolated with Keys' cubic, and the scene is dark beyond `cube_shape`.
    """

    codes: Tensor  # (N, C, H, W)
    offsets_px: NDArray[np.float64]  # (C, 2): the row and column where each band's corner lands
    cube_shape: tuple[int, int]

    def forward(self, cube: Tensor) -> Tensor:
        return _Linear.apply(cube, self._forward, self._adjoint)

    def adjoint(self, frame: Tensor) -> Tensor:
        return _Linear.apply(frame, self._adjoint, self._forward)

    def gram(self) -> Tensor:
        whole = replace(self, codes=self.codes.square(), offsets_px=np.round(self.offsets_px))
        if self._kernels:
            return whole.codes.sum(1, keepdim=True)
        return whole.forward(self.codes.new_ones(()).expand(*self.codes.shape[:2], *self.cube_shape))

    def _forward(self, cube: Tensor) -> Tensor:
        for kernel in self._kernels:
            reach = (kernel.shape[2] - 1, kernel.shape[3] - 1)
            cube = F.conv2d(cube, kernel.flip(2, 3), padding=reach, groups=len(kernel))
        frame = cube.new_zeros(len(cube), 1, *self.codes.shape[2:])
        for band, (on_frame, on_cube) in enumerate(self._overlaps):
            frame[:, 0, *on_frame].addcmul_(self.codes[:, band, *on_frame], cube[:, band, *on_cube])
        return frame

    def _adjoint(self, frame: Tensor) -> Tensor:
        cube = frame.new_zeros(len(frame), self.codes.shape[1], *(self.cube_shape + 3 * self._fractional))
        for band, (on_frame, on_cube) in enumerate(self._overlaps):
            torch.mul(self.codes[:, band, *on_frame], frame[:, 0, *on_frame], out=cube[:, band, *on_cube])
        for kernel in self._kernels:
            cube = F.conv2d(cube, kernel, groups=len(kernel))
        return cube

    @cached_property
    def _fractional(self) -> NDArray[np.bool_]:
        """Which of the two axes need interpolation."""
        return np.any(self.offsets_px % 1 != 0, axis=0)

    @cached_property
    def _kernels(self) -> list[Tensor]:
        """For each fractional axis, every band's weights for moves of −1, 0, 1 and 2 pixels."""
        kernels = []
        for axis in np.flatnonzero(self._fractional):
            t = np.abs(self.offsets_px[:, axis, None] % 1 - np.arange(-1, 3))
            taps = np.where(t <= 1, (1.5 * t - 2.5) * t**2 + 1, ((2.5 - 0.5 * t) * t - 4) * t + 2)
            kernels.append(self.codes.new_tensor(taps).view((-1, 1, 1, 4) if axis else (-1, 1, 4, 1)))
        return kernels

    @cached_property
    def _overlaps(self) -> list[tuple[Slices, Slices]]:
        """For each band, the part of the frame that it lights and the part of the band that does."""
        corners = np.floor(self.offsets_px).astype(int) - self._fractional
        starts = np.clip(corners, 0, self.codes.shape[2:])
        stops = np.clip(corners + self.cube_shape + 3 * self._fractional, starts, self.codes.shape[2:])
        return [
            (_between(start, stop), _between(start - corner, stop - corner))
            for start, stop, corner in zip(starts, stops, corners, strict=True)
        ]


@dataclass(frozen=True)
class Resampled:
    """An operator on cubes in other bands, which `matrix` (C, those bands) takes to its own."""

    inner: Operator
    matrix: Tensor

    def forward(self, cube: Tensor) -> Tensor:
        return self.inner.forward(mix(self.matrix, cube))

    def adjoint(self, frame: Tensor) -> Tensor:
        return mix(self.matrix.T, self.inner.adjoint(frame))

    def gram(self) -> Tensor:
        return self.inner.gram() * (self.matrix.T @ self.matrix).abs().sum(1).max()


@dataclass(frozen=True)
class Filters:
    """K whole images of the scene, each through one row of `matrix` (K, C)."""

    matrix: Tensor

    def forward(self, cube: Tensor) -> Tensor:
        return mix(self.matrix, cube)

    def adjoint(self, frame: Tensor) -> Tensor:
        return mix(self.matrix.T, frame)

    def gram(self) -> Tensor:
        return (self.matrix @ self.matrix.T).abs().sum(1)[None, :, None, None]


@dataclass(frozen=True)
class Blurred:
    """An operator behind a Gaussian blur. The scene is mirrored at its edges, which makes the blur its own adjoint."""

    inner: Operator
    sigma_px: float

    def forward(self, cube: Tensor) -> Tensor:
        return self.inner.forward(self._blurred(cube))

    def adjoint(self, frame: Tensor) -> Tensor:
        return self._blurred(self.inner.adjoint(frame))

    def gram(self) -> Tensor:
        return self.inner.gram()

    def _blurred(self, cube: Tensor) -> Tensor:
        reach = int(np.ceil(3 * self.sigma_px))
        taps = np.exp(-0.5 * (np.arange(-reach, reach + 1) / (self.sigma_px + 1e-9)) ** 2)
        return separable(cube, [(np.pad(np.arange(size), reach, "symmetric"), taps) for size in cube.shape[2:]])


def in_bands(operator: Operator, matrix: Tensor) -> Operator:
    """`Resampled`, but folded into the codes where it can be."""
    if isinstance(operator, PixelCode):
        return PixelCode(mix(matrix.T, operator.codes))
    if isinstance(operator, Blurred):
        return replace(operator, inner=in_bands(operator.inner, matrix))
    if isinstance(operator, Resampled):
        return Resampled(operator.inner, operator.matrix @ matrix)
    return Resampled(operator, matrix)


def mix(matrix: Tensor, images: Tensor) -> Tensor:
    """Apply a matrix (M, R), or one a sample, to the channels of (N, R, ...)."""
    return torch.bmm(matrix.expand(len(images), -1, -1), images.flatten(2)).unflatten(2, images.shape[2:])


def mix_rows(matrix: Tensor, images: Tensor) -> Tensor:
    """`mix` for (N, R, H, W), row by row. That stays in the cache, but leaves a row's channels together in memory."""
    return (matrix.unsqueeze(-3) @ images.transpose(1, 2)).transpose(1, 2)


def separable(cube: Tensor, axes: list[tuple[NDArray[np.int_], NDArray[np.float64]]]) -> Tensor:
    """For the rows and then the columns: take those at the indices, and filter them by taps scaled to a sum of 1."""
    for indices, taps in axes:
        kernel = cube.new_tensor(taps / taps.sum()).view(1, 1, -1, 1).expand(cube.shape[1], -1, -1, -1)
        cube = F.conv2d(cube[:, :, torch.from_numpy(indices)], kernel, groups=cube.shape[1]).mT
    return cube


def _between(start: NDArray[np.int_], stop: NDArray[np.int_]) -> Slices:
    return slice(start[0], stop[0]), slice(start[1], stop[1])


class _Linear(torch.autograd.Function):
    """Differentiates a linear map by its adjoint, which is far cheaper than tracing its slices."""

    @staticmethod
    def forward(ctx: Any, value: Tensor, apply: LinearMap, adjoint: LinearMap) -> Tensor:
        ctx.adjoint = adjoint
        return apply(value)

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor, None, None]:
        return ctx.adjoint(gradients[0]), None, None
