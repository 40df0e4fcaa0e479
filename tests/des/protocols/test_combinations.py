"""Features together: each pair runs or is refused with its reason, and any mix keeps the books straight."""

import random
import re
from collections import Counter
from itertools import combinations

import numpy as np
import pytest
from features import CITY, USES, compatible
from paths import ROOT
from scalars import Scalars
from support import scenario

import fedtempo
from fedtempo.core.schedule import Train
from fedtempo.des.combinations import USES as IN_SCENARIO
from fedtempo.des.combinations import PacketModel, declared
from fedtempo.des.incentives.catalogue import MECHANISMS
from fedtempo.des.protocols.catalogue import PROTOCOLS

FEATURES = {feature.value: use for feature, use in IN_SCENARIO.items()}
OWNERS = (*PROTOCOLS.kinds.values(), *MECHANISMS, PacketModel)
REFUSED = {(each.feature.value, rival): each.reason for owner in OWNERS for each, rival in declared(owner)}


def check_books(result, trainer):
    summary, devices, events, rounds = result.summary, result.devices, result.events, result.rounds
    states = [name for name in ("compute_s", "transmit_s", "receive_s", "overhead_s", "idle_s") if name in devices]
    np.testing.assert_allclose(devices[states].sum(axis=1), summary["duration_s"], rtol=1e-9)
    assert rounds["end_s"].is_monotonic_increasing
    assert ((events["start_s"] <= events["end_s"]) & (events["end_s"] <= summary["duration_s"])).all()
    own = events[events["actor"].str.startswith("phones")].sort_values(["actor", "start_s", "end_s"])
    assert (own["start_s"] >= own.groupby("actor")["end_s"].shift(fill_value=0) * (1 - 1e-12)).all()
    busy = own[own["state"] != "idle"]
    assert (busy["end_s"] - busy["start_s"]).sum() == pytest.approx(devices[states[:-1]].sum().sum(), abs=1e-9)
    assert result.links["utilisation"].max() <= 1 + 1e-12
    assert (devices["wasted_s"] <= devices[states[:-1]].sum(axis=1) + 1e-9).all()
    if not summary.get("ended_early"):
        assert len(rounds) == result.scenario.protocol.rounds
        assert rounds["energy_j"].sum() == pytest.approx(summary["energy_j"], rel=1e-9)
    if "battery_used" in devices:
        assert (devices["energy_j"] <= result.timeline.system.fleet.battery_j * (1 + 1e-9)).all()
    if summary["network_model"] == "packets":
        check_packets(result)
    merged = Counter(f"phones[{d}]" for record in trainer.records if isinstance(record, Train) for d in record.devices)
    assert merged <= Counter(own.query("kind == 'upload' and finished")["actor"])


def check_packets(result):
    summary, events, links = result.summary, result.events, result.links
    parts_s = events[["latency_s", "shared_s", "loss_s"]]
    assert (parts_s >= -1e-12).all(axis=None)
    assert (parts_s.sum(axis=1) <= events["end_s"] - events["start_s"] + 1e-9).all()
    assert (events["queued_s"] <= events["shared_s"]).all()
    assert events["resent_packets"].sum() <= summary["resent_packets"]
    assert links["lost_packets"].sum() <= summary["lost_packets"]
    assert (links["queueing_s"] <= links["most_queueing_s"]).all()
    assert not (events["kind"] == "relay").any()
    assert result.explanation.time["time_s"].sum() == pytest.approx(summary["duration_s"])


def play(names, seed):
    trainer = Scalars()
    loaded = scenario(CITY, *(USES[name] for name in names), {"seed": seed})
    check_books(fedtempo.run(loaded, trainer=trainer), trainer)
    return loaded


def test_every_pair_runs_or_is_refused_for_a_listed_reason():
    assert USES.keys() >= FEATURES.keys()
    reasons, refusals = {f"{a} does not work with {b}: {why}" for (a, b), why in REFUSED.items()}, set()
    for way in ("turns", "over-the-air aggregation"):  # these are refused wherever time sharing is
        reasons |= {reason.replace("time sharing", way) for reason in reasons}
    for pair in filter(compatible, combinations(USES, 2)):
        try:
            loaded = play(pair, seed=1)
            assert pair not in REFUSED and pair[::-1] not in REFUSED
            assert all(FEATURES[name].is_in(loaded) for name in pair if name in FEATURES)
        except fedtempo.ScenarioError as error:
            refusals |= {mistake.message for mistake in error.mistakes}
    assert refusals == reasons


def test_the_manual_lists_every_refusal():
    page = (ROOT / "docs" / "combinations.md").read_text()
    rows = re.findall(r"^\| (.+?) \| (.+?) \| (.+?) \|$", page, re.MULTILINE)[1:]
    assert set(rows) == {(a[0].upper() + a[1:], b, why[0].upper() + why[1:]) for (a, b), why in REFUSED.items()}


def check_mixes(seeds):
    ran = 0
    for seed in seeds:
        rng, names = random.Random(seed), []
        for name in rng.sample(list(USES), 16):
            if compatible([*names, name]):
                try:
                    scenario(CITY, *(USES[each] for each in [*names, name]))
                    names.append(name)
                except fedtempo.ScenarioError:
                    continue
        try:
            play(names, seed)
            ran += 1
        except fedtempo.StuckError as error:
            assert "`" in str(error), seed
    assert ran > 0.9 * len(seeds)


def test_any_mix_keeps_the_books_straight():
    check_mixes(range(120))


@pytest.mark.slow
def test_many_more_mixes():
    check_mixes(range(120, 2000))
