"""The coalition game, against its definition written out in plain NumPy."""

import numpy as np
import pytest

import fedtempo
from fedtempo.des.places import Places
from fedtempo.des.system import System


class Outcome:
    """A solved `hfl-incentives`, with the paper's quantities worked out afresh from its decisions."""

    def __init__(self, seed, changes=()):
        rng = np.random.default_rng(seed)
        self.rho, self.alpha = rng.integers(8, 16, 4), rng.uniform(0.05, 0.15, 4)
        prices = {"seed": seed, "game.unit_price": self.rho, "game.congestion": self.alpha}
        scenario = fedtempo.load("hfl-incentives", prices | dict(changes))
        system = System(scenario)
        gains = Places(system, np.zeros(0), np.zeros(0)).gains(system.fleet.everyone[:, None], np.arange(1, 5))
        self.efficiency = np.log2(1 + system.fleet.radio_power_w[:, None] * gains / 1e-7)
        self.speed = system.fleet.speed(scenario.workload.work_per_sample.kind) / 3e9
        self.decisions = fedtempo.solve(scenario)

    def edges(self):
        for edge in set(self.decisions["edge_of"]) - {None}:
            members = [n for n, at in enumerate(self.decisions["edge_of"]) if at == edge]
            yield (
                edge,
                members,
                self.decisions["bandwidth_hz"][edge] / 1e6 / len(members) * self.efficiency[members, edge],
            )

    def data(self, members, rates_mbps, rounds):
        return (20 / rounds - 3 / rates_mbps) * self.speed[members]


@pytest.mark.parametrize("start", ["best-offer", "random"])
@pytest.mark.parametrize("rule", ["altruistic", "selfish", "pareto", "bandwidth-only"])
def test_decisions_are_consistent_and_each_edge_answers_its_price(rule, start):
    for seed in range(25):
        outcome = Outcome(seed, {"game.rule": rule, "game.start": start})
        decisions = outcome.decisions
        assert sum(decisions["bandwidth_hz"]) <= 5e6 * (1 + 1e-12)
        for edge, members, rates_mbps in outcome.edges():
            rounds, price, rho = decisions["edge_rounds"][edge], decisions["price"][edge], outcome.rho[edge]
            data = outcome.data(members, rates_mbps, rounds)
            assert data.min() >= -1e-9
            shares = rho * np.sqrt(rounds * data.sum()) * data / data.sum()
            utilities = shares + 1 - outcome.alpha[edge] * rates_mbps.sum() ** 2
            assert np.take(decisions["device_utility"], members) == pytest.approx(utilities, abs=1e-8)

            profits = {}
            for k in range(1, int(20 * rates_mbps.min() / 3 + 1e-9) + 1):
                if (z2 := k * outcome.data(members, rates_mbps, k).sum()) > 1e-7:
                    profits[k] = price * (3 - 3 / z2**0.5 - 3 / k) - rho * z2**0.5 - len(members)
            assert profits[rounds] == pytest.approx(decisions["edge_utility"][edge], abs=1e-7)
            assert profits[rounds] >= max(profits.values()) - 1e-7
            assert profits[rounds] >= -1e-7 or price == 0


def test_total_utility_rises_with_every_altruistic_switch():
    for seed in range(20):
        result = fedtempo.run(fedtempo.load("hfl-incentives", {"seed": seed, "protocol.rounds": 1}))
        totals = [switch["total_utility"] for switch in result.decisions["history"]]
        assert (np.diff(totals) > 0).all()
        assert totals[-1] == pytest.approx(result.summary["total_utility"])
        assert result.summary["converged"]


def test_devices_that_no_edge_can_serve_are_left_out():
    silent = {"devices.devices.radio_power": ["0 W", "1e-12 W"] + ["0.3 W"] * 10}
    result = fedtempo.run(fedtempo.load("hfl-incentives", silent))
    assert [edge is None for edge in result.decisions["edge_of"]] == [True] * 2 + [False] * 10
    assert result.devices["energy_j"].tolist()[:2] == [0, 0]


@pytest.mark.parametrize(("band", "served"), [("200 kHz", range(1, 12)), ("1 Hz", [0])])
def test_a_band_too_narrow_for_everyone_serves_those_who_fit(band, served):
    result = fedtempo.run(fedtempo.load("hfl-incentives", {"game.total_bandwidth": band}))
    assert 12 - result.summary["unserved_devices"] in served
    assert (result.summary["late_updates"], result.summary["duration_s"]) == (0, 200)


def test_given_edge_rounds_are_kept():
    decisions = Outcome(3, {"protocol.edge_rounds": [2, 3, 4, 5]}).decisions
    assert decisions["edge_rounds"] == [k * (edge in decisions["edge_of"]) for edge, k in enumerate([2, 3, 4, 5])]


def test_a_device_never_trains_on_more_than_it_holds():
    decisions = Outcome(1, {"devices.devices.samples": 20}).decisions
    assert decisions["samples"] == [min(int(32 * units), 20) for units in decisions["data_units"]]
    assert max(decisions["data_units"]) > 1
