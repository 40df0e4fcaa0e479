"""Schedules, server optimisers, aggregators, buffers, compression, noise and targets."""

import copy
import math

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from plain_training import DIGITS, OPTIMIZERS, PlainLoop, assert_same, flat, split, weights
from support import mistakes, run, scenario
from torch import nn
from torch.nn.functional import cross_entropy
from torch.nn.utils import vector_to_parameters

import fedtempo
from fedtempo.core.batching import Batching
from fedtempo.core.schedule import Publish, Split, Train, Version
from fedtempo.learning.aggregators import Aggregator, WeightedMean
from fedtempo.learning.compression import Quantize, TopK
from fedtempo.learning.feeds import Feeds
from fedtempo.learning.lossy import Lossy
from fedtempo.learning.merging import Merge, blend
from fedtempo.learning.trainer import TorchTrainer
from fedtempo.scenarios.builder import resolve

SAMPLES = np.array([5, 33, 1, 20])
TOP_TENTH = {"kind": "top-k", "fraction": 0.1}
WEIGHTS = 64 * 16 + 16 + 16 * 12 + 12 + 12 * 10 + 10


def with_batch_norm():
    return nn.Sequential(
        nn.Sequential(nn.Flatten(), nn.Linear(64, 8), nn.BatchNorm1d(8), nn.ReLU()),
        nn.Sequential(nn.Linear(8, 8), nn.BatchNorm1d(8), nn.ReLU(), nn.Linear(8, 10)),
    )


def rounds_of(changes, step):
    """Run three plain rounds, in which `step` turns the devices' changes, as NumPy rows, into the global one."""
    plain = PlainLoop(changes)
    for _ in range(3):
        start = plain.weights()
        updates = np.array([(flat(plain.local(plain.model, device)) - start).numpy() for device in range(4)])
        vector_to_parameters(start + torch.tensor(step(updates)), plain.model.parameters())
    return plain.weights()


def top_tenth(values):
    threshold = np.sort(np.abs(values), axis=-1)[..., -math.ceil(values.shape[-1] / 10), None]
    return np.where(np.abs(values) >= threshold, values, 0)


@pytest.mark.parametrize(
    ("schedule", "factors"),
    [
        ({"kind": "step", "every": 2, "decay": 0.1}, [1, 1, 0.1]),
        ({"kind": "exponential", "decay": 0.5}, [1, 0.5, 0.25]),
        ({"kind": "cosine", "floor": 0.2}, [1, 0.8, 0.4]),
        ({"warmup": 2}, [0.5, 1, 1]),
    ],
)
@pytest.mark.parametrize("optimizer", OPTIMIZERS[:2])
def test_a_schedule_sets_each_rounds_rate(schedule, factors, optimizer):
    changes = {"learning.optimizer": optimizer | {"schedule": schedule}}
    plain = PlainLoop(changes)
    for factor in factors:
        plain.lr = optimizer["lr"] * factor
        plain.after(1)
    assert_same(weights(changes), plain.weights())


def test_fedavgm_is_torchs_momentum_on_the_mean_change():
    changes, moved = {"learning.server_optimizer": {"name": "fedavgm", "lr": 0.7}}, torch.zeros(WEIGHTS).double()
    server = torch.optim.SGD([moved], lr=0.7, momentum=0.9)

    def step(updates):
        moved.zero_().grad = -torch.tensor(np.average(updates, 0, SAMPLES))
        server.step()
        return moved.numpy()

    assert_same(weights(changes), rounds_of(changes, step))


def test_fedadam_follows_its_paper():
    changes, state = {"learning.server_optimizer": "fedadam"}, [0.0, 1e-6]

    def step(updates):
        change = np.average(updates, 0, SAMPLES)
        state[:] = 0.9 * state[0] + 0.1 * change, 0.99 * state[1] + 0.01 * change**2
        return 0.01 * state[0] / (np.sqrt(state[1]) + 1e-3)

    assert_same(weights(changes), rounds_of(changes, step))


class Largest(Aggregator):
    def merge(self, updates, samples):
        return updates[samples.argmax()]


@pytest.mark.parametrize(
    ("aggregator", "step"),
    [
        ("median", lambda updates: np.median(updates, 0)),
        ({"kind": "trimmed-mean", "trim": 0.3}, lambda updates: np.sort(updates, 0)[1:3].mean(0)),
        ({"kind": "trimmed-mean", "trim": 0.2}, lambda updates: updates.mean(0)),
        (Largest, lambda updates: updates[1]),
    ],
)
def test_aggregators(aggregator, step):
    changes = {"learning.aggregator": aggregator}
    assert_same(weights(changes), rounds_of(changes, step))


def test_averages_are_weighted_at_every_tier():
    def edge(values, samples):
        merge = Merge(torch.zeros(2), np.array(samples), WeightedMean.read({}), slice(1))
        merge.add(range(len(values)), torch.tensor(values)[:, None].expand(-1, 2))
        return merge.result()

    edges = [edge([0.0, 4.0], [10, 30]), edge([8.0], [60])]  # a weight and a running mean
    assert [each.tolist() for each in edges] == [[3, 3], [8, 8]]
    assert blend(edges, (0.4, 0.6), trainable=1).tolist() == pytest.approx([6, 6])


def test_a_negative_coefficient_cannot_make_a_variance_negative():
    now, trained, old = torch.tensor([[1.0, 1.0], [3.0, 2.0], [9.0, 9.0]])
    assert blend([now, trained, old], (1, 1, -1), trainable=1).tolist() == [-5, 1.5]


def test_batch_norm_statistics_are_averaged_by_samples():
    changes = {"learning.model": with_batch_norm, "devices.phones.samples": [10, 30, 4, 20]}
    assert_same(weights(changes), PlainLoop(changes).after(3))


@pytest.mark.parametrize(
    "changes",
    [
        {"learning.server_optimizer": {"name": "fedavgm", "lr": 3}},
        {"learning.server_optimizer": {"name": "fedadam", "lr": 0.5}, "learning.aggregator": "median"},
        {"learning.compression.updates": {"kind": "quantize", "bits": 1}},
        {"learning.smashed_noise": 2, "learning.compression.activations": TOP_TENTH} | split("sflv2"),
        {"protocol.kind": "async", "protocol.buffer": 2, "protocol.mixing": 3, "protocol.rounds": 8},
    ],
)
def test_batch_norm_buffers_stay_valid(changes):
    model = run(DIGITS, {"learning.model": with_batch_norm, "learning.optimizer.lr": 0.01}, changes).model
    for layer in (model[0][2], model[1][1]):
        assert layer.running_var.min() > 0 and not layer.running_var.eq(1).any()
        assert layer.num_batches_tracked.dtype == torch.int64 and layer.num_batches_tracked > 0


@pytest.mark.parametrize("model", [with_batch_norm, {"name": "cnn12", "width": 0.02}])
@pytest.mark.parametrize("protocol", [{}, split("sflv2"), split("sl")])
def test_the_samples_on_the_clock_are_the_samples_trained(model, protocol, monkeypatch):
    fed, feed = [], Feeds.feed
    monkeypatch.setattr(Feeds, "feed", lambda *given: fed.append(feed(*given)) or fed[-1])
    changes = {"learning.model": model, "devices.phones.samples": [5, 33, 1, 0], "workload": {"batch": 32}}
    result = run(DIGITS, changes, protocol, {"protocol.rounds": 1, "learning.optimizer.lr": 0.001})
    assert sorted(np.concatenate([each.rows[each.real] for each in fed])) == list(range(39))
    assert result.rounds["samples"].tolist() == [39] and flat(result.model).isfinite().all()


def test_sflv2s_server_learns_from_a_device_whose_half_never_arrives():
    plain, order = PlainLoop(), [1, 0, 1, 0, 0, 0]
    trainer = TorchTrainer(
        plain.scenario.learning, Batching(2, 8), SAMPLES, plain.fleet.streams, plain.scenario.seed, 1
    )
    turns = Split(1, "shared", np.array(order[:4]), np.array([1]), np.array([33]))
    trainer.follow(record := Train(Version(0), np.array([0]), np.array([5]), Version(1), turns))
    trainer.follow(Publish(1, record.result))
    clients, batches = [plain.model[0], copy.deepcopy(plain.model[0])], [plain.batches(0), plain.batches(1)]
    for device in order[:4]:
        model, (images, labels) = nn.Sequential(clients[device], plain.model[1:]), batches[device].pop(0)
        model.zero_grad()
        cross_entropy(model(images), labels).backward()
        plain.optimizer(model).step()
    assert_same(flat(trainer.final_model()), plain.weights())


@pytest.mark.parametrize("feedback", [True, False])
def test_top_k_updates_with_and_without_error_feedback(feedback):
    changes, errors = {"learning.compression.updates": TOP_TENTH | {"error_feedback": feedback}}, np.zeros((4, WEIGHTS))
    noise = torch.utils.data.TensorDataset(torch.randn(99, 1, 8, 8, generator=torch.Generator()), torch.arange(99) % 10)
    changes["learning.data"] = {"name": noise, "normalize": True}  # the digits' blank pixels would tie

    def step(updates):
        sent = top_tenth(updates + errors)
        errors[:] = (updates + errors - sent) * feedback
        return np.average(sent, 0, SAMPLES)

    assert_same(weights(changes), rounds_of(changes, step))


def test_only_the_devices_half_is_compressed_on_its_upload():
    once = {"protocol.rounds": 1, "devices.phones.count": 1, "devices.phones.samples": 30} | split("sflv1")
    start, whole = PlainLoop(once).weights(), weights(once)
    sent = torch.tensor(top_tenth((whole - start)[:1040].numpy()))
    assert_same(
        weights(once, {"learning.compression.updates": TOP_TENTH}), torch.cat([start[:1040] + sent, whole[1040:]])
    )


@pytest.mark.parametrize("variant", ["sflv1", "sflv2", "sl"])
def test_a_lossy_cut_trains_on_what_crosses_it(variant):
    changes = {"devices.phones.count": 1, "devices.phones.samples": 20, "protocol.rounds": 1} | split(variant)
    changes |= {"learning.compression": {"activations": TOP_TENTH, "gradients": TOP_TENTH}}
    plain = PlainLoop(changes)
    for images, labels in plain.batches(0):
        plain.model.zero_grad()
        smashed = plain.model[0](images)
        received = torch.tensor(top_tenth(smashed.detach().numpy()), requires_grad=True)
        cross_entropy(plain.model[1:](received), labels).backward()
        smashed.backward(torch.tensor(top_tenth(received.grad.numpy())))
        plain.optimizer(plain.model).step()
    assert_same(weights(changes), plain.weights())


def test_an_error_in_smashed_data_returns_with_its_own_sample():
    halves = {"learning.compression.activations": {"kind": "top-k", "fraction": 0.5, "error_feedback": True}}
    lossy = Lossy(scenario(DIGITS, split("sflv1"), halves).learning, samples=2)
    sent = [lossy.activations(torch.tensor([[3.0, 2.0]]), 1, torch.tensor([row]), None).tolist() for row in (0, 1, 0)]
    assert sent == [[[3, 0]], [[3, 0]], [[0, 4]]]


def test_the_server_sees_noise_of_the_given_deviation():
    seen = []

    def model():
        module = nn.Sequential(nn.Sequential(nn.Flatten(), nn.Linear(64, 500)), nn.Linear(500, 10))
        nn.init.zeros_(module[0][1].weight), nn.init.zeros_(module[0][1].bias)
        module[1].register_forward_pre_hook(
            lambda layer, given: seen.append(given[0].detach()) if layer.training else None
        )
        return module

    changes = {"learning.model": model, "learning.smashed_noise": 2, "learning.optimizer.lr": 0, "protocol.rounds": 1}
    run(DIGITS, split("sflv1"), changes)
    noise = torch.cat(seen[1:])  # the first is the trainer's probe
    assert len(noise.unique(dim=0)) == len(noise) == 2 * 59
    assert (noise.mean().item(), noise.std().item()) == pytest.approx((0, 2), abs=0.03)


def test_quantisation_by_hand():
    def received(values, **given):
        return Quantize.read(given).received(torch.tensor([values], dtype=torch.float64), None)[0].tolist()

    assert received([-3, 1.4, 0.4, 2.6], bits=3) == [-3, 1, 0, 3]
    assert received([7, 1.4, 0, 2.6], bits=3) == [7, 1, 0, 3]
    assert received([-3, 1, 0, 0, 5], bits=1, bucket=2) == [-2, 2, 0, 0, 5]


@settings(max_examples=60)
@given(st.lists(st.floats(-9, 9, width=16), min_size=1, max_size=60), st.integers(1, 5), st.floats(0.01, 1))
def test_a_message_fits_its_bits_and_errs_less_than_silence(values, bits, fraction):
    message = torch.tensor([values], dtype=torch.float64)
    rounded, sparse = (
        c.received(message, None) for c in (Quantize.read({"bits": bits}), TopK.read({"fraction": fraction}))
    )
    assert len(rounded.unique()) <= 2**bits
    assert sparse.count_nonzero() <= math.ceil(fraction * len(values))
    assert max((rounded - message).norm(), (sparse - message).norm()) <= message.norm()


@pytest.mark.parametrize("bits", [1, 2])
def test_stochastic_rounding_is_unbiased(bits):
    message = torch.tensor([-1.0, -0.3, 0, 0.1, 0.8])
    copies = Quantize.read({"bits": bits, "rounding": "stochastic"}).received(
        message.expand(40_000, 5), torch.Generator()
    )
    assert len(copies.unique()) <= 2**bits
    torch.testing.assert_close(copies.mean(0), message, rtol=0, atol=0.02)


BY_HAND = {"workload.model_size": "32000 bit", "workload.work_per_sample": "1 FLOP"}
EIGHT_BITS = {"learning.compression.updates": "quantize"}


@pytest.mark.parametrize("learning", [True, False])
@pytest.mark.parametrize(
    ("changes", "sent_bits"),
    [
        (EIGHT_BITS, 8 * WEIGHTS + 2 * 32),
        (EIGHT_BITS | BY_HAND, 8000 + 32),
        (EIGHT_BITS | BY_HAND | {"workload.update_size": "3200 bit"}, 800 + 32),
        (BY_HAND | {"learning.compression.updates": {"kind": "top-k", "fraction": 0.07}}, 70 * (32 + 10)),
        (BY_HAND | {"learning.compression.updates": {"kind": "top-k", "fraction": 0.5}}, 500 * 32 + 1000),
        (EIGHT_BITS | {"learning.model": with_batch_norm}, 8 * 714 + 32 + 32 * 34),
        (EIGHT_BITS | split("sflv1"), 8 * 1040 + 2 * 32 + 10 * 16 * 32),
        (split("sflv2") | {"learning.compression.activations": "quantize"}, 32 * 1040 + 10 * (8 * 16 + 32)),
        (
            split("sl")
            | {"learning.compression.activations": "quantize", "workload.split.activation_per_batch": "320 bit"},
            32 * 1040 + 2 * (80 + 32),
        ),
    ],
)
def test_compression_sets_the_bits_on_the_wire_once(changes, sent_bits, learning, tmp_path):
    first = fedtempo.run(scenario(DIGITS, changes, {"protocol.rounds": 1}), learning=learning)
    assert first.devices["sent_bits"][0] == sent_bits
    again = fedtempo.run(fedtempo.load(first.save(tmp_path) / "scenario.yaml"))
    assert again.devices.equals(first.devices) and again.rounds.equals(first.rounds)


def test_changing_a_resolved_scenarios_compression_starts_from_the_whole_size():
    resolved = resolve(scenario(DIGITS, BY_HAND, EIGHT_BITS))
    assert resolve(fedtempo.load(resolved, {"learning.compression.updates.bits": 4})).workload.upload_bits == 4032
    assert resolve(fedtempo.load(resolved, {"learning.compression.updates": None})).workload.upload_bits == 32000


def test_the_split_game_sees_the_compressed_sizes():
    short = {"learning.compression": dict.fromkeys(["activations", "gradients"], "quantize")}
    whole, compressed = (fedtempo.solve(fedtempo.load("sfl-digits", changes)) for changes in ({}, short))
    assert sum(compressed["contributed_samples"]) > 1.1 * sum(whole["contributed_samples"])


TARGET = {"devices.phones.samples": 100, "protocol.rounds": 8, "learning.target_accuracy": 0.5}


@pytest.mark.parametrize("protocol", [{}, {"protocol.kind": "async", "protocol.rounds": 30}])
def test_time_and_energy_to_a_target_and_stopping_there(protocol):
    changes = TARGET | protocol | {"devices.phones.power": {"compute": "2 W"}, "learning.optimizer.lr": 0.1}
    whole, stopped = (run(DIGITS, changes, {"learning.stop_at_target": stop}) for stop in (False, True))
    count = 1 + int(np.flatnonzero(whole.rounds["accuracy"] >= 0.5)[0])
    assert 1 < count == len(stopped.rounds) < len(whole.rounds)
    for summary in (whole.summary, stopped.summary):
        assert (summary["rounds_to_target"], summary["time_to_target_s"]) == (count, whole.rounds["end_s"][count - 1])
        assert summary["energy_to_target_j"] == pytest.approx(whole.rounds["energy_j"][:count].sum())


def test_a_target_that_is_never_met_has_no_time():
    summary = run(DIGITS, {"learning.target_accuracy": 1, "learning.stop_at_target": True}).summary
    assert (summary["target_reached"], summary["time_to_target_s"], summary["rounds"]) == (False, None, 3)


@pytest.mark.parametrize(
    ("changes", "key"),
    [
        ({"learning.stop_at_target": True}, "learning.target_accuracy"),
        ({"learning.target_accuracy": 90}, "learning.target_accuracy"),
        ({"learning.target_accuracy": 0.9, "learning.evaluate_every": 0}, "learning.evaluate_every"),
        ({"learning.smashed_noise": 1}, "learning.smashed_noise"),
        ({"learning.compression.gradients": "quantize"}, "learning.compression.gradients"),
        ({"learning.aggregator": "median", "protocol.kind": "async"}, "learning.aggregator"),
        ({"learning.optimizer.nesterov": True}, "learning.optimizer.nesterov"),
    ],
)
def test_a_setting_that_would_do_nothing_is_refused(changes, key):
    assert list(mistakes(DIGITS, changes)) == [key]
