"""Trains one model on mini-batches, whole or in two halves."""

from collections.abc import Iterator

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from .optimizers import Optimizer

Batch = tuple[Tensor, Tensor]


def flatten(module: nn.Module) -> Tensor:
    """Move a module's parameters into one vector, in order, and return it. Writing to the vector loads the module."""
    parameters = list(module.parameters())
    weights = nn.utils.parameters_to_vector(parameters).detach()
    nn.utils.vector_to_parameters(weights, parameters)
    return weights


class Part:
    """A module with its weights as one vector, and an optimiser that starts afresh with each load."""

    def __init__(self, module: nn.Module, optimizer: Optimizer) -> None:
        self.module, self.weights = module, flatten(module)
        self._optimizer = optimizer.build(list(module.parameters()))

    def load(self, weights: Tensor) -> None:
        self.weights.copy_(weights)
        self._optimizer.state.clear()

    def step(self) -> None:
        self._optimizer.step()
        self._optimizer.zero_grad()


def train_whole(model: Part, batches: Iterator[Batch]) -> Iterator[Tensor]:
    """Train on each batch, and yield its summed loss."""
    for images, labels in batches:
        loss = cross_entropy(model.module(images), labels)
        loss.backward()
        model.step()
        yield loss.detach() * len(labels)


def train_split(client: Part, server: Part, batches: Iterator[Batch]) -> Iterator[Tensor]:
    """Like `train_whole`, with only the activations and their gradient crossing the cut."""
    for images, labels in batches:
        activations = client.module(images)
        received = activations.detach().requires_grad_()
        loss = cross_entropy(server.module(received), labels)
        loss.backward()
        server.step()
        activations.backward(received.grad)
        client.step()
        yield loss.detach() * len(labels)


@torch.no_grad()
def evaluate(module: nn.Module, images: Tensor, labels: Tensor) -> tuple[float, float]:
    """Return the accuracy and the mean loss."""
    module.eval()
    logits = torch.cat([module(part) for part in images.split(512)])
    module.train()
    return int((logits.argmax(1) == labels).sum()) / len(labels), float(cross_entropy(logits, labels))
