"""The coalition game, against its definition written out in plain NumPy."""

import numpy as np
import pytest
from coalition_oracle import exhaustive_total, switch_gains

import fedtempo
from fedtempo.des.radio.places import Places
from fedtempo.des.system.system import System


class Outcome:
    """A solved `hfl-incentives`, with the paper's quantities worked out afresh from its decisions."""

    def __init__(self, seed, changes=()):
        rng = np.random.default_rng(seed)
        self.rho, self.alpha = rng.integers(8, 16, 4), rng.uniform(0.05, 0.15, 4)
        prices = {"seed": seed, "game.unit_price": self.rho, "game.congestion": self.alpha}
        scenario = fedtempo.load("hfl-incentives", prices | dict(changes))
        system = System(scenario)
        links = Places(system, np.zeros(0), np.zeros(0)).links(system.fleet.everyone[:, None], np.arange(1, 5))
        gains = system.radio.faded(*links, np.array(0))
        self.efficiency = np.log2(1 + system.fleet.radio_power_w[:, None] * gains / 1e-7)
        self.speed = system.fleet.speed(scenario.workload.work_per_sample.kind) / 3e9
        self.decisions = fedtempo.solve(scenario)

    def edges(self):
        for edge in set(self.decisions["edge_of"]) - {None}:
            members = [n for n, at in enumerate(self.decisions["edge_of"]) if at == edge]
            share_mhz = self.decisions["bandwidth_hz"][edge] / 1e6 / len(members)
            yield edge, members, share_mhz * self.efficiency[members, edge]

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


ACCEPTS = {
    "altruistic": lambda gains, mover: sum(gains.values()) > 1e-4,
    "selfish": lambda gains, mover: gains[mover] > 1e-4,
    "pareto": lambda gains, mover: gains[mover] > 1e-4 and min(gains.values()) > 0,
}


def accepted_switches(outcome, rule):
    edge_of = outcome.decisions["edge_of"]
    proposals = [(n, edge) for n, at in enumerate(edge_of) for edge in set(edge_of) - {at, None} if at is not None]
    return [p for p in proposals if (gains := switch_gains(outcome, *p)) and ACCEPTS[rule](gains, p[0])]


@pytest.mark.parametrize("rule", ACCEPTS)
def test_a_converged_partition_is_stable_under_its_rule(rule):
    outcomes = [
        Outcome(seed, {"game.rule": rule, "game.start": ["best-offer", "random"][seed % 2]}) for seed in range(12)
    ]
    assert [accepted_switches(o, rule) for o in outcomes if o.decisions["converged"]] == [[]] * 12
    assert any(accepted_switches(Outcome(seed, {"game.rule": "bandwidth-only"}), rule) for seed in range(200))


def test_a_game_that_cycles_says_so():
    scenario = fedtempo.load("hfl-incentives", {"game.rule": "selfish", "game.form": "printed"})
    outcomes = [fedtempo.solve(scenario.model_copy(update={"seed": seed})) for seed in range(400)]
    unsettled = [outcome for outcome in outcomes if not outcome["converged"]]
    assert unsettled
    assert all(outcome["cycled"] for outcome in unsettled)
    assert sum(outcome["cycled"] for outcome in outcomes) < 20


def test_the_printed_form_lets_no_band_pass_between_other_edges():
    for seed in range(20):
        start, end = (Outcome(seed, {"game.form": "printed", "game.rule": r}) for r in ("bandwidth-only", "altruistic"))
        assert sum(end.decisions["bandwidth_hz"]) <= sum(start.decisions["bandwidth_hz"]) * (1 + 1e-12)


def test_gradient_projection_leads_to_the_same_decisions():
    for seed in range(10):
        ours, papers = (Outcome(seed, {"game.bandwidth": method}).decisions for method in ("water-filling", "gradient"))
        assert papers["edge_of"] == ours["edge_of"]
        assert papers["total_utility"] == pytest.approx(ours["total_utility"], rel=1e-7)


@pytest.mark.parametrize(
    "changes", [{}, {"devices.devices.count": 18}, {"protocol.edge_rounds": 3}, {"game.form": "printed"}], ids=str
)
def test_search_leaves_no_party_worse_off(changes):
    gains = []
    for seed in range(8):
        before = Outcome(seed, changes).decisions
        after = Outcome(seed, changes | {"game.rule": "search"}).decisions
        for party in ("total_utility", "total_edge_utility", "cloud_utility", "all_parties_utility"):
            assert after[party] >= before[party] - 1e-8
        assert after["search_gain"] == pytest.approx(after["total_utility"] - before["total_utility"], abs=1e-9)
        assert after["unserved_devices"] <= before["unserved_devices"]
        gains.append(after["search_gain"])
    assert max(gains) > 0.1


def search_gaps(count, seeds):
    gaps = []
    for seed in seeds:
        held = {"devices.devices.count": count, "protocol.edge_rounds": 7}
        before = Outcome(seed, held).decisions
        outcome = Outcome(seed, held | {"game.rule": "search"})
        if not before["unserved_devices"]:
            # Switches divide only two edges' bands, so the start may beat every partition with the whole band divided.
            best = max(before["total_utility"], exhaustive_total(outcome, 7, before["cloud_utility"]))
            gaps.append(1 - outcome.decisions["total_utility"] / best)
    return np.array(gaps)


def test_with_rounds_held_search_finds_the_best_partition():
    assert np.abs(search_gaps(5, range(4))).max() < 1e-6


@pytest.mark.slow
@pytest.mark.parametrize("count", [5, 6])
def test_with_rounds_held_search_is_within_a_thousandth_of_exhaustive(count):
    gaps = search_gaps(count, range(20))
    assert len(gaps) > 15
    assert gaps.min() > -1e-6
    assert gaps.mean() < 1e-3


def late_share(changes):
    runs = [
        fedtempo.run(fedtempo.load("hfl-incentives", changes | {"seed": seed, "record": "totals"})) for seed in range(8)
    ]
    late, arrived = (sum(run.summary[key] for run in runs) for key in ("late_updates", "updates"))
    return late / (late + arrived)


def test_a_cautious_plan_is_late_as_rarely_as_its_quantile():
    fading = {"radio.fading.coherence": "round", "protocol.rounds": 30, "radio.noise": "1e-8 W"}
    mean, cautious = (late_share(fading | {"game.plan_on": plan}) for plan in ("mean", {"quantile": 0.1}))
    assert 0.05 < cautious < 0.11  # samples round down, which leaves a little slack
    assert 0.45 < mean < 1 - np.exp(-1)


def test_a_game_that_settles_again_each_interval_keeps_up_with_the_fading():
    fading = {"radio.fading.coherence": "round"}
    assert late_share(fading) > 0.2
    assert late_share(fading | {"game.replan": "each-interval"}) == 0
    result = fedtempo.run(fedtempo.load("hfl-incentives", fading | {"game.replan": "each-interval"}))
    plans, merges = result.decisions["rounds"], result.aggregations.query("node != 'cloud'").groupby("round").size()
    assert merges.tolist() == [sum(plan["edge_rounds"]) for plan in plans]
    assert result.rounds["total_utility"].tolist() == [plan["total_utility"] for plan in plans]
    assert len({tuple(plan["edge_of"]) for plan in plans}) > 5


def test_settling_again_changes_nothing_while_the_channel_holds():
    once, again = (
        fedtempo.run(fedtempo.load("hfl-incentives", {"game.replan": r})) for r in ("never", "each-interval")
    )
    assert again.devices.equals(once.devices)


def test_one_proposal_an_interval_climbs_from_the_start_to_a_stable_partition():
    result = fedtempo.run(
        fedtempo.load("hfl-incentives", {"game.replan": "one-proposal", "protocol.rounds": 900, "record": "totals"})
    )
    plans, totals = result.decisions["rounds"], result.rounds["total_utility"]
    assert (
        totals[0] == fedtempo.solve(fedtempo.load("hfl-incentives", {"game.rule": "bandwidth-only"}))["total_utility"]
    )
    assert [plan["proposals"] for plan in plans] == list(range(900))
    assert totals.is_monotonic_increasing
    assert (plans[0]["converged"], plans[-1]["converged"], result.summary["late_updates"]) == (False, True, 0)


def test_the_baseline_keeps_the_best_offers_whatever_the_start():
    outcome = Outcome(4, {"game.rule": "bandwidth-only", "game.start": "random"})
    assert outcome.decisions["edge_of"] == np.argmax(outcome.rho * outcome.efficiency, axis=1).tolist()
