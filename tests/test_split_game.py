"""The split game, against reference cases that two other methods agree on, and against its own definition."""

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from support import named, reference

from fedtempo.core.batching import Batching
from fedtempo.games.split.clients import equilibrium
from fedtempo.games.split.costs import Clients, Tariff, paper_load
from fedtempo.games.split.game import SplitGame
from fedtempo.games.split.owner import Owner, best_reward


def decide(given, **settings):
    def column(key):
        return np.broadcast_to(np.array(given[key], float), given["n_clients"])

    def tariff(power, rate):
        return Tariff(column(power) / rate, np.zeros(given["n_clients"]))

    clients = Clients(
        np.nan_to_num(column("cap_samples"), nan=1e15),
        column("psi_j_per_reward"),
        tariff("compute_power_w", column("cpu_hz") * column("flop_per_cycle")),
        *(
            tariff(power, column(f"{server}_{way}_bit_per_s"))
            for server in ("main", "fed")
            for power, way in (("tx_power_w", "up"), ("rx_power_w", "down"))
        ),
    )
    fixed = "reward" in given
    game = SplitGame.read(
        {
            "reward": given["reward"] if fixed else {"min": given["min_reward"], "max": given["max_reward"]},
            "cut": given["cut_layer"] if fixed else {"min": given["min_cut_layer"], "max": given["max_cut_layer"]},
            "data_weight": given["tau1_reward"],
            "offload_weight": given["tau2_reward"],
            "required_samples": given["required_samples"],
            "baseline_utility": f"{given['offset_j']} J",
        }
        | settings
    )
    sizes = {"activations": given["smashed_bits"], "gradients": given["gradient_bits"]}
    loads = [paper_load(cut) for cut in game.cuts(())]
    loads = [type(a)(**vars(a) | {k: a.gradients._replace(per_batch=v) for k, v in sizes.items()}) for a in loads]
    return game.decide(
        clients, loads, given["rounds"], Batching(given["epochs_per_round"], count=given["batches_per_epoch"])
    )


CASES = reference("split-game")["cases"]


@named(CASES)
def test_reference_case(case):
    contract, expected = decide(case["inputs"]), case["expected"]
    got = {
        "contribution_samples": contract.contributed,
        "total_samples": contract.contributed.sum(),
        "payment_reward": contract.payment,
        "energy_j": contract.energy_j,
        "client_utility_j": contract.client_utility_j,
        "owner_utility_reward": contract.owner_utility,
        "optimal_cut_layer": contract.cut,
        "optimal_reward": contract.reward,
        "best_reward_by_cut": [each.reward for each in contract.considered],
        "owner_utility_by_cut_reward": [each.owner_utility for each in contract.considered],
    }
    for key in expected.keys() - {"n_dropped", "n_capped"}:
        rtol = 1e-8 if "reward" in case["inputs"] else 1e-6
        np.testing.assert_allclose(got[key], expected[key], rtol=rtol, atol=1e-6, err_msg=key)


def random_clients(seed):
    rng = np.random.default_rng(seed)
    count = rng.integers(2, 30)
    cost = rng.lognormal(-5, rng.uniform(0, 1.5), count) * (rng.random(count) > 0.05)
    return cost, np.ceil(rng.lognormal(rng.uniform(5, 10), 1, count))


@given(seed=st.integers(0, 2**32), reward=st.floats(0.01, 1e4))
def test_no_client_gains_by_deviating(seed, reward):
    cost, cap = random_clients(seed)
    given = equilibrium(cost, cap, reward).contributions(cost, cap)
    others = given.sum() - given
    tries = np.minimum(np.geomspace(1e-6, 1e6, 4001)[:, None], cap)
    best = (reward * tries / (tries + others) - cost * tries).max(axis=0)
    assert (best <= reward * given / given.sum() - cost * given + 1e-9 * reward).all()
    assert ((given >= 0) & (given <= cap)).all()


@example(seed=543, data_weight=1.0)  # one client's data is free
@given(seed=st.integers(0, 2**32), data_weight=st.floats(0, 2000))
def test_no_reward_on_a_grid_beats_the_owners(seed, data_weight):
    (cost, cap), owner = random_clients(seed), Owner(data_weight, 2000)
    best = best_reward(owner, cost, cap, 1, 1000)
    gains = [owner.gain(equilibrium(cost, cap, reward).total, reward) for reward in np.geomspace(1, 1000, 150)]
    assert owner.gain(best.total, best.reward) >= max(gains) - 1e-9


def test_free_data_is_all_given():
    cost, cap = np.zeros(3), np.array([5.0, 7, 9])
    assert best_reward(Owner(400, 2000), cost, cap, 60, 1000).contributions(cost, cap) == pytest.approx(cap)
