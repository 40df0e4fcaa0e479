"""Trains real models on the schedule that the timeline produces."""

import copy
import math
from collections.abc import Iterator
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
import torch
from torch import Tensor, nn

from ..core.arrays import Floats, Ints
from ..core.batching import Batching
from ..core.errors import refusal
from ..core.schedule import Blend, Learned, Publish, Record, Train, Version
from ..core.streams import Streams
from .data import Samples
from .feeds import Feeds
from .settings import Learning
from .worker import Batch, Part, evaluate, train_split, train_whole


class Score(NamedTuple):
    """One round's results; NaN where the model was not tested, or nothing was trained."""

    accuracy: float
    test_loss: float
    train_loss: float


class TorchTrainer:
    """A model version is one vector of weights, which lives as long as the timeline refers to it."""

    def __init__(self, learning: Learning, batching: Batching, held: Ints, devices: Streams, seed: int, rounds: int):
        self._learning, self._rounds = learning, rounds
        self.device, self._dtype = _device(learning), getattr(torch, learning.precision)
        streams, (train, test) = Streams.seeded(seed), learning.data.load()
        self._train, self._test = self._resident(train, test)
        self._feeds = Feeds(
            learning.partition.deal(train.labels, held, streams.named("partition")), held, batching, devices
        )
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(int(streams.named("weights").keys[0]))
            self._blocks = learning.model.build(learning.data.shape, learning.data.classes).to(self.device, self._dtype)
        self._model = Part(self._blocks, learning.optimizer)
        self._initial = self._latest = self._model.weights.clone()
        self._weights: WeakKeyDictionary[Version, Tensor] = WeakKeyDictionary()
        self._loss, self._seen = torch.zeros((), device=self.device, dtype=torch.float64), 0
        self.scores: list[Score] = []
        self._last_losses = np.full(len(held), np.nan)

    def follow(self, record: Record) -> None:
        match record:
            case Train():
                with torch.enable_grad():
                    self._weights[record.result] = self._trained(record)
            case Blend():
                parts = zip(record.parts, record.coefficients, strict=True)
                self._weights[record.result] = torch.stack([self._of(part) * share for part, share in parts]).sum(0)
            case Publish():
                self._publish(record)

    def losses(self, model: Version, devices: Ints) -> Floats:
        self._model.load(self._of(model))
        held = (torch.from_numpy(self._feeds.held_by(device)).to(self.device) for device in devices.tolist())
        return np.array([evaluate(self._blocks, self._train[0][rows], self._train[1][rows])[1] for rows in held])

    def last_losses(self, devices: Ints) -> Floats:
        return self._last_losses[devices]

    def wants_to_stop(self) -> bool:
        return False

    def finish(self) -> Learned:
        scores = dict(zip(Score._fields, np.array(self.scores).T, strict=True))
        return Learned(scores, model=self.final_model(), provenance={"trained_on": self.device.type})

    def final_model(self) -> nn.Module:
        """Return the last global model, on the CPU."""
        self._model.load(self._latest)
        return copy.deepcopy(self._blocks).cpu().eval()

    def _of(self, version: Version) -> Tensor:
        return self._weights[version] if version.number else self._initial

    def _resident(self, train: Samples, test: Samples) -> list[Batch]:
        """Put both sets on the training device, scaled by the training set's mean and deviation in each channel."""
        images = [torch.tensor(part.images, device=self.device).to(self._dtype) for part in (train, test)]
        std, mean = torch.std_mean(images[0], dim=(0, 2, 3), keepdim=True)
        labels = [torch.tensor(part.labels, device=self.device) for part in (train, test)]
        return [(x.sub_(mean).div_(std), y) for x, y in zip(images, labels, strict=True)]

    def _batches(self, device: int, samples: int) -> Iterator[Batch]:
        rows, sizes = self._feeds.take(device, samples)
        self._seen += len(rows)
        for batch in torch.from_numpy(rows).to(self.device).split(sizes):
            yield self._train[0][batch], self._train[1][batch]

    def _half(self, blocks: slice, weights: Tensor) -> Part:
        part = Part(copy.deepcopy(self._blocks[blocks]), self._learning.optimizer)
        part.load(weights[: len(part.weights)] if blocks.start is None else weights[-len(part.weights) :])
        return part

    def _trained(self, record: Train) -> Tensor:
        start, split = self._of(record.start), record.split
        turns = [self._batches(*turn) for turn in zip(record.devices.tolist(), record.samples.tolist(), strict=True)]
        shares = (record.samples / record.samples.sum()).tolist()
        if split and split.server == "shared":
            return self._trained_on_shared_server(record, turns, shares)
        parts = (
            [self._half(slice(split.cut), start), self._half(slice(split.cut, None), start)] if split else [self._model]
        )
        average = torch.zeros_like(start)
        for device, batches, share in zip(record.devices, turns, shares, strict=True):
            loss_before, seen_before = float(self._loss), self._seen
            for part, weights in zip(parts, start.split([len(part.weights) for part in parts]), strict=True):
                part.load(weights)
            for loss in train_split(parts[0], parts[1], batches) if split else train_whole(self._model, batches):
                self._loss += loss
            self._last_losses[device] = (float(self._loss) - loss_before) / (self._seen - seen_before)
            trained = torch.cat([part.weights for part in parts])
            if split and split.server == "relay":
                start = average = trained
            else:
                average.add_(trained, alpha=share)
        return average

    def _trained_on_shared_server(self, record: Train, turns: list[Iterator[Batch]], shares: list[float]) -> Tensor:
        assert record.split and record.split.server_order is not None
        start, cut = self._of(record.start), record.split.cut
        server, clients = self._half(slice(cut, None), start), [self._half(slice(cut), start) for _ in turns]
        sessions = (train_split(client, server, batches) for client, batches in zip(clients, turns, strict=True))
        session_of = dict(zip(record.devices.tolist(), sessions, strict=True))
        for device in record.split.server_order.tolist():
            self._loss += next(session_of[device])
        average = torch.stack([client.weights * share for client, share in zip(clients, shares, strict=True)]).sum(0)
        return torch.cat([average, server.weights])

    def _publish(self, record: Publish) -> None:
        self._latest, every = self._of(record.model), self._learning.evaluate_every
        if not self._latest.isfinite().all():
            raise refusal(
                ("learning", "optimizer", "lr"), f"training diverged in round {record.round}; lower this rate"
            )
        tested = math.nan, math.nan
        if record.round == self._rounds or (every and record.round % every == 0):
            self._model.load(self._latest)
            tested = evaluate(self._blocks, *self._test)
        self.scores.append(Score(*tested, float(self._loss) / self._seen if self._seen else math.nan))
        self._loss.zero_()
        self._seen = 0


def _device(learning: Learning) -> torch.device:
    if learning.run_on == "cuda" and not torch.cuda.is_available():
        raise refusal(("learning", "run_on"), "torch finds no CUDA device here; use `cpu` or `auto`")
    return torch.device("cuda" if learning.run_on != "cpu" and torch.cuda.is_available() else "cpu")
