"""The attack on smashed data: a shadow of the device's half, and a decoder that turns its output back into images.

It follows the inverse networks of He, Zhang and Lee (2019).
"""

import math
from collections.abc import Callable

import torch
from torch import Tensor, nn
from torchmetrics.functional.image import structural_similarity_index_measure

_CHANNELS, _BATCH, _RATE = 32, 32, 0.005


def fit(module: nn.Module, loss_on: Callable[[Tensor], Tensor], rows: Tensor, epochs: int) -> None:
    """Train the module with Adam on batches of the rows, at a rate that falls to zero."""
    weights, batches = [w for w in module.parameters() if w.requires_grad], max(1, len(rows) // _BATCH)
    if weights:
        optimizer = torch.optim.Adam(weights, _RATE)
        schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, epochs * batches)
        module.train()
        for _ in range(epochs):
            for batch in rows[torch.randperm(len(rows))].tensor_split(batches):
                optimizer.zero_grad()
                with torch.enable_grad():
                    loss_on(batch).backward(inputs=weights)
                optimizer.step()
                schedule.step()
    module.eval()


def decoder(smashed: torch.Size, image: torch.Size) -> nn.Module:
    """Return convolutions that double the smashed data's size until it is the image's."""
    channels, height, width = image

    def convolution(inputs: int, outputs: int) -> list[nn.Module]:
        return [nn.Conv2d(inputs, outputs, 3, padding=1), nn.BatchNorm2d(outputs), nn.ReLU()]

    layers: list[nn.Module] = []
    # A map of a few pixels keeps position in its channels, where no convolution would find it.
    if len(smashed) != 3 or min(smashed[1:]) <= 4:
        seed = torch.Size([_CHANNELS, math.ceil(height / 4), math.ceil(width / 4)])
        layers, smashed = [nn.Flatten(), nn.Linear(smashed.numel(), seed.numel()), nn.Unflatten(1, seed)], seed
    layers += convolution(smashed[0], _CHANNELS)
    features = _CHANNELS
    for halvings in reversed(range(max(1, round(math.log2(height / smashed[1]))))):
        size = math.ceil(height / 2**halvings), math.ceil(width / 2**halvings)
        narrower = _CHANNELS if halvings else _CHANNELS // 2
        layers += [nn.Upsample(size), *convolution(features, narrower)]
        features = narrower
    return nn.Sequential(*layers, nn.Conv2d(features, channels, 3, padding=1), nn.Sigmoid())


def ssim(guesses: Tensor, images: Tensor) -> float:
    """Return the mean SSIM of images in [0, 1], with the 11 x 11 Gaussian window of Wang et al. (2004)."""
    score = structural_similarity_index_measure(guesses.contiguous(), images.contiguous(), data_range=1.0)
    return float(score)
