"""Clipping, noise and epsilon. The exact epsilon is solved here from the Gaussian's privacy profile, in 60 digits."""

import mpmath
import numpy as np
import pytest
import torch
from killing import kill
from plain_training import (
    DIGITS,
    SAMPLES,
    TWO_EDGES,
    PlainLoop,
    assert_same,
    flat,
    rounds_of,
    split,
    weights,
    with_batch_norm,
)
from support import mistakes, run, scenario, steps

import fedtempo
from fedtempo.des.selection import Selector
from fedtempo.learning.algorithms.fednova import FedNova
from fedtempo.learning.device_privacy import Privacy
from fedtempo.learning.executors import choice
from fedtempo.reports.page.sections import headline
from fedtempo.reports.text.facts import _training

STILL = {"learning.optimizer.lr": 0, "learning.model.hidden": [300]}  # only the noise moves its 22,510 weights


def private(clip=1, noise_multiplier=1, delta=1e-5):
    return {"learning.privacy": {"clip": clip, "noise_multiplier": noise_multiplier, "delta": delta}}


def exact_delta(epsilon, multiplier, times):
    """Balle and Wang (2018), theorem 8."""
    with mpmath.workdps(60):
        mu = mpmath.sqrt(times) / multiplier
        return mpmath.ncdf(mu / 2 - epsilon / mu) - mpmath.exp(epsilon) * mpmath.ncdf(-mu / 2 - epsilon / mu)


def assert_tight_bound(epsilon, multiplier, times, delta=1e-5):
    assert exact_delta(epsilon, multiplier, times) <= delta
    assert epsilon == 0 or exact_delta(epsilon / 1.001, multiplier, times) > delta


@pytest.mark.parametrize("multiplier", [0.01, 0.3, 1, 4, 50, 2000])
def test_epsilon_is_never_below_the_exact_one_and_within_a_thousandth_of_it(multiplier):
    for times in (1, 7, 300, 100_000):
        for delta in (1e-14, 1e-8, 1e-5, 1e-2, 0.4):
            privacy = Privacy(clip=1, noise_multiplier=multiplier, delta=delta)
            assert_tight_bound(privacy.epsilon(times), multiplier, times, delta)


@pytest.mark.parametrize(
    "changes",
    [
        {},
        TWO_EDGES,
        {"protocol.select": {"kind": "in-turn", "count": 2}, "protocol.rounds": 5},
        {"protocol.select": {"kind": "fastest", "count": 1}},
        {"protocol.select": {"count": 2}, "protocol.rounds": 8, "devices.phones.failure_probability": 0.3},
        {"protocol.kind": "async", "protocol.buffer": 3, "protocol.rounds": 4},
    ],
)
def test_epsilon_is_that_of_the_device_with_the_most_updates(changes):
    result = run(DIGITS, private(noise_multiplier=2), changes)
    most = steps(result, "upload").query("finished")["actor"].value_counts().max()
    assert_tight_bound(result.summary["epsilon"], 2, int(most))
    assert result.rounds["epsilon"].is_monotonic_increasing


@pytest.mark.parametrize("first", range(len(choice.EXECUTORS)))
def test_clipping_equals_a_plain_loop(first, monkeypatch):
    clipped = []

    def step(updates):
        norms = np.linalg.norm(updates, axis=1, keepdims=True)
        clipped.extend(norms > 0.15)
        return SAMPLES @ (updates * np.minimum(1, 0.15 / norms)) / SAMPLES.sum()

    monkeypatch.setattr(choice, "EXECUTORS", choice.EXECUTORS[first:])
    result = run(DIGITS, private(clip=0.15, noise_multiplier=0))
    assert_same(flat(result.model), rounds_of({}, step))
    assert 0 < np.mean(clipped) < 1
    assert result.rounds["epsilon"].tolist() == [np.inf] * 3


def test_what_compression_has_lengthened_is_clipped():
    alone = {"devices.phones.samples": [0, 33, 0, 0], "protocol.rounds": 1}
    rough = {"learning.compression.updates": {"kind": "quantize", "bits": 2}}
    moved = weights(alone, rough, private(clip=0.01, noise_multiplier=0)) - PlainLoop().weights()
    assert moved.norm() == pytest.approx(0.01)


@pytest.mark.parametrize(
    ("changes", "variance"),
    [
        ({}, 3 * (33 / 59) ** 2),
        ({"learning.weighting": "equal"}, 3 / 16),
        ({"learning.weighting": "equal", "protocol.select": {"count": 2}}, 3 / 4),
        (TWO_EDGES, 6 * ((33 / 59) ** 2 + (20 / 59) ** 2)),
    ],
)
def test_the_noise_is_the_multiplier_times_what_one_device_can_change(changes, variance):
    noise = weights(STILL, changes, private(clip=0.02, noise_multiplier=3)) - PlainLoop(STILL).weights()
    assert noise.std() == pytest.approx(0.06 * variance**0.5, rel=0.02)
    assert abs(noise.mean()) < 0.03 * noise.std()


def test_a_killed_run_resumes_to_the_same_weights_and_epsilon(tmp_path):
    loaded = scenario(DIGITS, private(0.1), {"learning.checkpoint_every": "0 s", "learning.algorithm": "fednova"})
    kill(loaded, tmp_path, after=2)
    resumed = fedtempo.run(loaded, checkpoint=tmp_path)
    whole = fedtempo.run(loaded)
    assert resumed.learned.provenance["resumed_rounds"] == 2
    assert torch.equal(flat(resumed.model), flat(whole.model))
    assert resumed.summary == whole.summary


def test_epsilon_can_be_bounded_and_swept():
    bounded = scenario(DIGITS, private(), {"expect": [{"metric": "epsilon", "at_most": 5}]})
    runs = fedtempo.sweep(bounded, vary={"learning.privacy.noise_multiplier": [1, 2]}, jobs=1).runs
    assert runs["expectations_met"].tolist() == [False, True]
    assert_tight_bound(runs["epsilon"][1], 2, 3)


def test_the_epsilon_that_is_shown_is_rounded_up():
    result = run(DIGITS, private())  # the exact one is 8.38542
    assert ("Epsilon", "8.386") in headline(result)
    assert ("Privacy", "epsilon 8.386 at delta 1e-05") in _training(result)


def test_a_misspelled_key_beside_privacy_is_reported_once():
    assert list(mistakes(DIGITS, private(), {"learning.algorithm": "fednov"})) == ["learning.algorithm.kind"]


class HighestLoss(Selector):
    def choose(self, view, count):
        return np.argsort(-view.last_loss)[:count]


class Curious(FedNova):
    pass


@pytest.mark.parametrize(
    ("changes", "key", "words"),
    [
        (split("sflv1"), "learning.privacy", "smashed data"),
        ({"protocol.select": {"kind": "power-of-choice", "count": 2}}, "learning.privacy", "losses"),
        ({"protocol.select": {"kind": HighestLoss, "count": 2}}, "learning.privacy", "losses"),
        ({"learning.algorithm": "scaffold"}, "learning.algorithm", "more than"),
        ({"learning.algorithm": Curious}, "learning.algorithm", "reveals_only_updates"),
        ({"learning.aggregator": "median"}, "learning.aggregator", "mean"),
        ({"learning.model": with_batch_norm}, "learning.model", "buffers"),
        ({"learning.target_accuracy": 0.5, "learning.stop_at_target": True}, "learning.stop_at_target", "depends on"),
        ({"learning.privacy.delta": 1}, "learning.privacy.delta", ""),
    ],
)
def test_what_epsilon_would_not_cover_is_refused(changes, key, words):
    assert words in mistakes(DIGITS, private(), changes)[key]
