"""Muon (Jordan et al. 2024): momentum whose matrix is orthogonalised before each step."""

from collections.abc import Iterable

import torch
from torch import Tensor


class Muon(torch.optim.Optimizer):
    """Unlike `torch.optim.Muon` it takes convolutions and stays in float32, which every CPU runs fast."""

    def __init__(self, weights: Iterable[Tensor], lr: float, momentum: float = 0.9, decay: float = 0.02) -> None:
        super().__init__(weights, {"lr": lr, "momentum": momentum, "decay": decay})

    @torch.no_grad()
    def step(self, closure: None = None) -> None:  # type: ignore[override]
        for group in self.param_groups:
            for weight in group["params"]:
                if weight.grad is None:
                    continue
                average = self.state[weight].setdefault("average", torch.zeros_like(weight))
                average.lerp_(weight.grad, 1 - group["momentum"])
                direction = _orthogonalised(weight.grad.lerp(average, group["momentum"]).flatten(1))
                weight.mul_(1 - group["lr"] * group["decay"])
                weight.add_(direction.reshape(weight.shape), alpha=-group["lr"])


def _orthogonalised(matrix: Tensor) -> Tensor:
    """Five Newton-Schulz steps, taken on the small Gram matrix and applied to the wide one once."""
    if matrix.shape[0] > matrix.shape[1]:
        return _orthogonalised(matrix.T).T
    matrix = matrix / (matrix.norm() + 1e-12)
    gram = matrix @ matrix.T
    product = torch.eye(len(gram), device=gram.device)
    for _ in range(5):
        factor = torch.addmm(gram, gram, gram, beta=-4.775, alpha=2.0315)
        factor.diagonal().add_(3.4445)
        product, gram = factor @ product, factor @ gram @ factor
    return product @ matrix
