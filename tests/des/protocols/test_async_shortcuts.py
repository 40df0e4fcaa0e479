"""Each shortcut of an asynchronous run is held against the long way, which a user's class takes."""

import numpy as np
import pytest
from features import CITY, USES
from same_run import assert_same
from support import run, scenario

from fedtempo.des.accounting import energy
from fedtempo.des.devices.spells import KnownSpells, Spells
from fedtempo.des.policies.fair import ProportionalFair
from fedtempo.des.protocols.asynchronous import Polynomial
from fedtempo.des.protocols.minima import Minima
from fedtempo.des.run import Run
from fedtempo.des.selection import BestChannel, Fastest, InTurn, PowerOfChoice, RandomSelector
from fedtempo.des.work.variation import TurnVariation

ASYNC = {"protocol.kind": "async", "protocol.rounds": 120, "devices.phones.count": 300}  # more than one block
UNLIKE = ASYNC | {
    "devices.phones.speed": {"uniform": ["1 GFLOP/s", "4 GFLOP/s"]},
    "devices.phones.uplink": {"choice": ["4 Mbit/s", "8 Mbit/s"]},
    "devices.phones.samples": {"uniform": [6, 14]},
    "devices.phones.power": {"compute": "2 W", "transmit": "1 W", "idle": "0.1 W"},
}
BY_RADIO = CITY | ASYNC | {"workload.split": None, "radio.sharing": "time", "protocol.rounds": 50}
COMING_AND_GOING = USES["availability"] | {"devices.phones.battery": {"uniform": ["0 J", "12 J"]}}
SURROUNDINGS = {
    "all alike": ASYNC,
    "coming and going": UNLIKE | COMING_AND_GOING,
    "contacts": UNLIKE | USES["contacts"] | {"protocol.rounds": 50},
    "a first turn's cost": UNLIKE
    | USES["availability"]
    | {"devices.phones.overhead.first_round": {"uniform": ["0 s", "3 s"]}},
    "fading": BY_RADIO | {"radio.fading": {"coherence": "300 ms"}},
    "movement": BY_RADIO | USES["mobility"],
}


def shown_everyone(selector):
    return type("Own", (selector,), {"__module__": __name__})


@pytest.mark.parametrize("surroundings", SURROUNDINGS)
@pytest.mark.parametrize("selector", [RandomSelector, InTurn, Fastest, BestChannel, ProportionalFair])
def test_a_pool_makes_the_selectors_own_choice(selector, surroundings):
    quick, long = (
        run(SURROUNDINGS[surroundings], {"protocol.select": kind(count=9)})
        for kind in (selector, shown_everyone(selector))
    )
    assert quick.events.equals(long.events)


class NotingLosses:
    def __init__(self):
        self.asked = []

    def follow(self, record):
        pass

    def losses(self, model, devices):
        self.asked.append(devices.tolist())
        return np.sin(devices + model.number)

    def wants_to_stop(self):
        return False


def test_power_of_choice_draws_the_same_candidates_from_its_pool(monkeypatch):
    monkeypatch.setattr(PowerOfChoice, "reads_losses", False)  # so that no `learning` is needed
    quick, long = NotingLosses(), NotingLosses()
    for kind, trainer in ((PowerOfChoice, quick), (shown_everyone(PowerOfChoice), long)):
        changes = {"devices.phones.samples": {"uniform": [1, 40]}, "protocol.select": kind(count=3)}
        Run(scenario(UNLIKE, USES["availability"], changes)).play(None, False, trainer)
    assert len(quick.asked) > 120
    assert quick.asked == long.asked


@pytest.mark.parametrize(
    "more",
    [
        {"protocol.buffer": 40, "devices.phones.count": 7, "protocol.rounds": 5, "workload.steps": 1},
        COMING_AND_GOING | USES["failures"] | {"protocol.max_staleness": 50},
        USES["failures"] | {"devices.phones.count": 2, "protocol.buffer": 3, "workload.steps": 9},
        USES["failures"] | {"protocol.select": {"kind": "fastest", "count": 5}},
        USES["availability"] | {"protocol.select": {"kind": "in-turn", "count": 290}, "protocol.rounds": 500},
    ],
)
def test_plain_numbers_give_what_arrays_and_models_do(more, monkeypatch):
    quick = run(UNLIKE, more)
    monkeypatch.setattr(TurnVariation, "is_steady", property(lambda _: False, lambda *_: None), raising=False)
    assert_same(quick, run(UNLIKE, more, {"protocol.staleness": shown_everyone(Polynomial)()}))


def test_places_that_wait_together_are_all_filled(tmp_path):
    """Turns take 3 s. One device comes at 1 s and three at 2 s, for three places."""
    log = tmp_path / "online.csv"
    log.write_text("device,start_s,end_s\n0,1,99\n1,2,99\n2,2,99\n3,2,99\n")
    changes = {"devices.phones.count": 4, "devices.phones.availability": {"kind": "trace", "file": str(log)}}
    result = run(ASYNC, changes, {"protocol.select": {"kind": "in-turn", "count": 3}, "protocol.rounds": 6})
    assert result.rounds["end_s"].tolist() == pytest.approx([4, 5, 5, 7, 8, 8])


@pytest.mark.parametrize(
    "surroundings",
    [UNLIKE | COMING_AND_GOING, SURROUNDINGS["contacts"], SURROUNDINGS["fading"] | {"record": "totals"}],
)
def test_tails_added_after_the_run_are_those_in_the_accounts(surroundings, monkeypatch):
    tails = {"devices.phones.power.tail": "0.5 W", "devices.phones.power.tail_time": {"uniform": ["0.1 s", "2 s"]}}
    added = run(surroundings, tails)
    monkeypatch.setattr(energy, "_ACCOUNTS_PER_UPDATE", 10**9)
    read = run(surroundings, tails)
    assert added.rounds["energy_j"].to_numpy() == pytest.approx(read.rounds["energy_j"].to_numpy(), abs=1e-9)
    assert added.rounds["energy_j"].sum() == pytest.approx(added.devices["energy_j"].sum())


@pytest.mark.parametrize("kind", ["on-off", "trace"])
def test_remembered_spells_are_those_that_are_asked_for_each_time(kind, tmp_path):
    log = tmp_path / "online.csv"
    log.write_text("device,start_s,end_s\n" + "".join(f"{k},{k % 3},{4 + k}\n{k},{6 + k},16\n" for k in range(9)))
    logged = {"devices.phones.availability": {"kind": "trace", "file": str(log), "repeat": "16 s"}}
    fleet = Run(scenario({"devices.phones.count": 9}, logged if kind == "trace" else USES["availability"])).system.fleet
    asked, behind = (Spells(fleet, "availability", lambda group: group.availability) for _ in range(2))
    known = KnownSpells(behind, fleet.count)
    rng = np.random.default_rng(3)
    for time_s in rng.exponential(0.7, 400).cumsum().tolist():
        devices = rng.permutation(9)[: rng.integers(1, 3)]
        answer = known.status(devices, time_s) if len(devices) > 1 else known.status_of(devices.item(), time_s)
        assert np.ravel(answer).tolist() == np.ravel(asked.status(devices, time_s)).tolist()


def test_minima_follow_their_values():
    rng = np.random.default_rng(1)
    values = np.full(700, np.inf)
    minima = Minima(700, np.inf)
    for _ in range(200):
        devices = rng.permutation(700)[: rng.choice([1, 40])]
        values[devices] = rng.integers(0, 300, len(devices))
        if len(devices) == 1:
            minima.put(devices.item(), values[devices].item())
        else:
            minima.put_all(devices, values[devices])
        assert (minima.first(), minima.lowest()) == (values.argmin(), values.min())
        assert minima.up_to(9).tolist() == np.flatnonzero(values <= 9).tolist()
