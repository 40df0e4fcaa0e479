"""One turn's optimiser steps and random draws, alike for stacks and loops."""

from collections.abc import Sequence
from typing import SupportsInt

import torch
from torch import Tensor

from .optimizers import Optimizer


def generator_for(key: SupportsInt, device: torch.device) -> torch.Generator:
    return torch.Generator(device).manual_seed(int(key))


class Stepper:
    """A fresh optimiser, with its rate multiplied by `factor`, and FedProx's pull towards the weights as they are."""

    def __init__(self, weights: Sequence[Tensor], settings: Optimizer, factor: float) -> None:
        self._weights, self._proximal = weights, settings.proximal
        self._anchors = [weight.clone() for weight in weights] if settings.proximal else []
        self._rate = (settings.plain_rate or 0) * factor
        self._optimizer = settings.build(weights) if weights and settings.plain_rate is None else None
        for group in self._optimizer.param_groups if self._optimizer else ():
            group["lr"] *= factor

    def step(self, gradients: Sequence[Tensor | None]) -> None:
        """A weight that the pass did not use has no gradient, and stays as it is."""
        for index, (weight, gradient) in enumerate(zip(self._weights, gradients, strict=True)):
            if gradient is None:
                weight.grad = None
            elif not self._optimizer:
                weight.add_(gradient, alpha=-self._rate)
            elif self._anchors:
                weight.grad = torch.sub(weight, self._anchors[index]).mul_(self._proximal).add_(gradient)
            else:
                # Fused optimisers read memory in order, so the two must be laid out alike.
                weight.grad = gradient.to_dense().contiguous()
        if self._optimizer:
            self._optimizer.step()
