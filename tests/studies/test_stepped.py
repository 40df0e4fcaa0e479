"""A stepped run equals the plain one that makes the same choices, and a choice takes effect or is refused."""

import numpy as np
import pytest
import torch
from features import BY_CUT, CITY, USES
from plain_training import DIGITS, flat
from same_run import assert_same
from support import RADIO, SPLIT, run, scenario

import fedtempo
from fedtempo.des.allocation import FinishTogether
from fedtempo.des.incentives.round_games import Deal
from fedtempo.des.protocols.cut_policies import CutPolicy, FastestCut
from fedtempo.des.selection import RandomSelector, Selector

PRICE = {"game": {"kind": "flat-price", "price": 1}}


def stepped(*changes, choose=lambda view: {}):
    """Return the result, once each step's row is seen to be that of the rounds' table."""
    stepping = fedtempo.SteppedRun(scenario(*changes))
    rows = []
    while not stepping.done:
        rows.append(stepping.step(**choose(stepping.view)))
    result = stepping.result()
    for row, expected in zip(rows, result.rounds.to_dict("records"), strict=True):
        assert {name: row[name] for name in expected} == pytest.approx(expected, rel=1e-12, nan_ok=True)
    return result


@pytest.mark.parametrize("name", [name for name in USES if name != "async"])
def test_without_choices_it_is_the_plain_run(name):
    assert_same(stepped(CITY, USES[name]), run(CITY, USES[name]))


@pytest.mark.parametrize("name", ["fading by round", "hierarchical", "split learning", "availability", "packets"])
def test_the_built_in_choices_give_the_plain_run(name):
    def choose(view):
        devices = RandomSelector(count=4).chosen(view, 4)
        band_hz = FinishTogether().allocate(view.of(devices)).band_hz
        return {"devices": devices[::-1], "band_hz": band_hz[::-1]}

    built_in = {"protocol.select": {"kind": "random", "count": 4}, "protocol.allocate": "finish-together"}
    assert_same(stepped(CITY, USES[name], choose=choose), run(CITY, USES[name], built_in))


def test_training_is_the_same_with_losses_in_view():
    changes = DIGITS, {"protocol.rounds": 3}
    selecting = {"protocol.select": {"kind": "oort", "count": 2}}
    selector = scenario(*changes, selecting).protocol.select
    result = stepped(*changes, choose=lambda view: {"devices": selector.chosen(view, 2)})
    expected = run(*changes, selecting)
    assert_same(result, expected)
    assert torch.equal(flat(result.model), flat(expected.model))


def test_a_band_holds_for_one_round():
    def upload_s(band_hz):
        return 8e6 / (band_hz * np.log2(1 + 10**-11.4 / (10**-20.4 * band_hz)))

    stepping = fedtempo.SteppedRun(scenario(RADIO, {"protocol.rounds": 9}))
    assert stepping.step(band_hz=[1e5, 9e5])["round_s"] == pytest.approx(upload_s(1e5), rel=1e-9)
    assert stepping.step()["round_s"] == pytest.approx(upload_s(5e5), rel=1e-9)
    assert stepping.step([1], last=True)["round_s"] == pytest.approx(upload_s(1e6), rel=1e-9)
    assert stepping.done and stepping.result().devices["rounds_joined"].tolist() == [2, 3]


def test_a_clock_on_a_wired_device():
    stepping = fedtempo.SteppedRun(scenario({"devices.phones.flop_per_cycle": 1, "protocol.rounds": 3}))
    rows = stepping.step(), stepping.step(clock_hz=0.5e9), stepping.step()
    assert [row["round_s"] for row in rows] == pytest.approx([3, 4, 3])


def test_prices_and_deals():
    cheaper = {"game.price": 0.15}
    assert_same(stepped(CITY, PRICE, choose=lambda view: {"price": 0.15}), run(CITY, PRICE, cheaper))
    # A round costs a device 2 J, which is 2 units of reward, or 0.2 for each sample.
    costs = {"devices.phones.reward_value": "1 J", "devices.phones.power.compute": "2 W", "protocol.rounds": 3}
    stepping = fedtempo.SteppedRun(scenario(PRICE, costs))
    rows = stepping.step([1, 0], price=[0.3, 0.1]), stepping.step(deal=Deal([5, 0], [7, 0])), stepping.step()
    assert [(row["samples"], row["owner_cost"]) for row in rows] == [(10, 3), (5, 7), (20, 20)]
    assert stepping.result().devices["pay"].tolist() == [17, 13]


class Alternating(CutPolicy):
    def choose(self, view):
        return view.cuts[(view.devices // view.round + view.last_cuts) % len(view.cuts)]


CHOOSING = BY_CUT | {"protocol.kind": "split", "protocol.choose_cut": "fastest", "protocol.rounds": 4}
ALTERNATING = {"protocol.choose_cut": Alternating}
SELDOM_ONLINE = {"devices.phones.availability": {"kind": "on-off", "mean_online": "9 s", "mean_offline": "90 s"}}


@pytest.mark.parametrize(
    "more",
    [
        USES["fading by round"] | {"workload.cuts.2.client_size": "1.05 MB"},
        USES["a policy for cuts, at edges"],
        USES["a device's overhead"] | USES["relay SL"],
        USES["selection"] | USES["an allocator"],
        USES["availability"] | PRICE,
    ],
)
def test_a_policys_cuts_give_the_plain_run_with_that_policy(more):
    changes = CITY, CHOOSING, more
    result = stepped(*changes, choose=lambda view: {"cut": Alternating().choose(view)})
    assert_same(result, run(*changes, ALTERNATING))
    assert_same(stepped(*changes, ALTERNATING, choose=lambda view: {"cut": FastestCut().choose(view)}), run(*changes))


def test_cuts_after_a_wait_for_devices():
    changes = CITY, CHOOSING, SELDOM_ONLINE
    assert_same(stepped(*changes, choose=lambda view: {"cut": FastestCut().choose(view)}), run(*changes))


def test_devices_and_bands_are_chosen_at_the_steps_cuts():
    built_in = USES["selection"] | USES["an allocator"] | ALTERNATING
    selector = scenario(CITY, CHOOSING, built_in).protocol.select

    def choose(view):
        cuts = view.cuts[view.devices % 2]
        devices = selector.chosen(view.at(cuts), 4)
        band_hz = FinishTogether().allocate(view.at(cuts).of(devices)).band_hz
        return {"devices": devices, "band_hz": band_hz, "cut": cuts[devices]}

    given = {"protocol.choose_cut": None, "devices.phones.cut": [1, 2] * 3}
    expected = run(CITY, CHOOSING, built_in, given).summary | {"stepped": True}
    assert stepped(CITY, CHOOSING, choose=choose).summary == expected


def test_training_is_the_same_at_a_steps_cuts():
    cutting = {"protocol.kind": "split", "protocol.choose_cut": "fastest", "protocol.rounds": 3}
    changes = DIGITS, cutting, {"learning.smashed_noise": 0.1}
    result = stepped(*changes, choose=lambda view: {"cut": Alternating().choose(view)})
    expected = run(*changes, ALTERNATING)
    assert_same(result, expected)
    assert torch.equal(flat(result.model), flat(expected.model))
    assert not torch.equal(flat(result.model), flat(run(*changes).model))


def test_cuts_by_hand():
    """At cut 1 a turn is 2 s for the half and two batches of 0.9 s. At cut 2 it is 4 s, and two of 0.87 s."""
    memory = {f"workload.cuts.{cut}.client_memory": f"{cut} MB" for cut in (1, 2)}
    own = {"devices.phones.memory": ["1.5 MB", "2 MB"], "protocol.rounds": 3}
    stepping = fedtempo.SteppedRun(scenario(SPLIT, CHOOSING, memory, own))
    assert stepping.view.allowed.tolist() == [[True, False], [True, True]]
    np.testing.assert_allclose(stepping.view.round_s, [[3.8, 5.74]] * 2, rtol=1e-12)
    for choice, words in (
        ({"cut": 2}, r"phones\[0\].*memory"),
        ({"cut": [1, 3]}, r"only the cuts \[1, 2\]"),
        ({"cut": 0}, "only the cuts"),
        ({"cut": 1.5}, "whole number"),
        ({"cut": [1]}, "each of the 2"),
        ({"cut": [1, 2], "band_hz": 1}, "radio"),
    ):
        with pytest.raises(fedtempo.FedtempoError, match=words):
            stepping.step(**choice)
    rows = [stepping.step(), stepping.step([1, 0], cut=[2, 1])]
    assert stepping.view.last_cuts.tolist() == [1, 2]
    rows.append(stepping.step([0], cut=1))
    assert [row["round_s"] for row in rows] == pytest.approx([3.8, 5.74, 3.8], rel=1e-12)
    assert [(row["participants_at_cut_1"], row["participants_at_cut_2"]) for row in rows] == [(2, 0), (1, 1), (1, 0)]


class Drawing(Selector):
    def choose(self, view, count):
        return np.random.permutation(len(view))[:count]


def test_the_callers_draws_and_a_users_class_do_not_meet():
    changes = CITY, {"protocol.select": Drawing(count=2)}
    assert_same(stepped(*changes, choose=lambda view: {"last": np.random.rand() > 1}), run(*changes))


@pytest.mark.parametrize(
    ("choice", "words"),
    [
        ({"devices": [2]}, "device 2 cannot"),
        ({"devices": [-1]}, "device -1 cannot"),
        ({"devices": [1, 1]}, "twice"),
        ({"devices": [True, False]}, "mask"),
        ({"band_hz": 6e5}, "more band"),
        ({"band_hz": [1.0]}, "each of the 2"),
        ({"band_hz": np.nan}, "finite"),
        ({"price": 1}, "flat-price"),
        ({"cut": 1}, "choose_cut"),
        ({"deal": Deal(1, 1)}, "hires"),
    ],
)
def test_an_impossible_choice_changes_nothing(choice, words):
    stepping = fedtempo.SteppedRun(scenario(RADIO))
    with pytest.raises(fedtempo.FedtempoError, match=words):
        stepping.step(**choice)
    stepping.step()
    assert_same(stepping.result(), run(RADIO))
    with pytest.raises(fedtempo.FedtempoError, match="has ended"):
        stepping.step()


def test_what_cannot_be_stepped():
    for changes, words in (({"protocol.kind": "async"}, "no round begins"), ({"protocol.until": "9 s"}, "taken back")):
        with pytest.raises(fedtempo.ScenarioError, match=words):
            fedtempo.SteppedRun(scenario(changes))
    with pytest.raises(fedtempo.FedtempoError, match="game decides"):
        fedtempo.SteppedRun(scenario(CITY, USES["the split game"])).step([0])
    selecting = fedtempo.SteppedRun(scenario(CITY, USES["selection"]))
    with pytest.raises(fedtempo.FedtempoError, match="give `devices` too"):
        selecting.step(band_hz=1e5)
    with pytest.raises(fedtempo.FedtempoError, match="has not ended"):
        selecting.result()


def test_saved_results_say_that_they_were_stepped(tmp_path):
    for result, is_stepped in ((stepped(choose=lambda view: {"devices": view.devices[:1]}), True), (run(), False)):
        folder = result.save(tmp_path / str(is_stepped))
        assert ('"stepped": true' in (folder / "summary.json").read_text()) == is_stepped
        assert (folder / "scenario.yaml").read_text().startswith("# A program stepped") == is_stepped
        assert "stepped" not in fedtempo.run(folder / "scenario.yaml").summary
