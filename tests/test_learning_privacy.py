"""The inversion attack and its score."""

import numpy as np
import pytest
import torch
from scipy.ndimage import gaussian_filter
from support import needs_fashion
from torch import nn

import fedtempo
from fedtempo.learning.inversion import ssim
from fedtempo.learning.privacy import leakage

SMALL = {"devices": 2, "samples": 200, "rounds": 2, "attacker_samples": 320, "attack_epochs": 6, "victims": 100}


def two_doors():
    """Cut 1 sends nearly the image, and cut 2 a single number."""
    blocks = nn.Conv2d(1, 4, 3, padding=1), nn.Sequential(nn.Flatten(), nn.Linear(256, 1)), nn.Linear(1, 10)
    return nn.Sequential(*blocks)


def test_ssim_is_wangs_formula():
    first, noise = np.random.default_rng(0).random((2, 3, 1, 28, 28))
    second = 0.6 * first + 0.3 * noise

    def mean(images):
        return gaussian_filter(images, 1.5, mode="mirror", radius=5, axes=(2, 3))

    a, b = mean(first), mean(second)
    spread, together = mean(first**2 + second**2) - a * a - b * b, mean(first * second) - a * b
    expected = (2 * a * b + 1e-4) * (2 * together + 9e-4) / (a * a + b * b + 1e-4) / (spread + 9e-4)
    assert ssim(torch.tensor(first), torch.tensor(second)) == pytest.approx(expected.mean(), abs=1e-6)


def test_noise_and_a_narrow_cut_leave_the_attacker_little_more_than_the_mean_image():
    learning = {"data": "digits", "model": two_doors, "optimizer": "adam"}
    (clear, drowned), (narrow,) = leakage(learning, [1], [0, 100], **SMALL), leakage(learning, [2], [0], **SMALL)
    assert clear.ssim > clear.blind_ssim + 0.25
    assert drowned.ssim < drowned.blind_ssim + 0.02 and narrow.ssim < clear.ssim - 0.15
    assert clear.accuracy == clear.noisy_accuracy == narrow.accuracy


@needs_fashion
def test_a_shadow_can_learn_from_the_servers_half_alone():
    learning = {"data": "fashion-mnist", "model": "lenet", "optimizer": {"name": "adam", "lr": 0.005}}
    (found,) = leakage(learning, [1], [0], shadow="server", **SMALL)
    assert found.ssim > found.blind_ssim + 0.1


@pytest.mark.parametrize(
    ("cuts", "settings", "message"),
    [
        ([3], SMALL, "from 1 to 2"),
        (1, SMALL, "cuts: .* list"),
        ([1], {}, "need 7,000 samples, but there are 1,437"),
        ([1], {"victim": 1}, "victims"),
    ],
)
def test_an_impossible_experiment_is_refused(cuts, settings, message):
    with pytest.raises(fedtempo.ScenarioError, match=message):
        leakage({"data": "digits", "model": two_doors}, cuts, [0], **settings)
