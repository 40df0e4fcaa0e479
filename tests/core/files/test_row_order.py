"""Reordering the rows of a scenario's files only reorders its results."""

import random

import pandas as pd
import pytest
from features import CITY, USES, compatible
from input_files import in_a_fresh_folder, write  # noqa: F401
from support import scenario

import fedtempo

# Relay learning takes its turns in device order. Over-selection breaks ties in it, and equal uploads that a failed
# link or a broadcast has held back end together.
BY_ORDER = {"relay SL", "over-selection"}
# A link that comes back releases equal activations together, and the one server half takes them in device order.
# Likewise a station that moves hands over several waiting devices at once.
TIED_IN_A_QUEUE = [{"SFLv2", "link failures"}, {"turns", "a drone"}]
# Draws of one device out of several, which the usual selection of the fastest four does not make.
ONE_AT_RANDOM = {"protocol.select": {"kind": "random", "count": 1}}
NAMES = ["ant", "bee", "cat", "dog", "elk", "fox"]


def files(rng):
    """Return each file's header, and each device's rows in it. No two devices are alike, as ties go by order."""

    def rows(cells):
        return {name: "".join(f"{name},{','.join(map(str, row))}\n" for row in cells()) for name in NAMES}

    u = rng.uniform
    return {
        "table": ("name,speed_gflops,latency_ms", rows(lambda: [(u(1, 4), u(0, 9))])),
        "column": ("device,idle_w", rows(lambda: [(u(0.05, 0.2),)])),
        "rates": ("device,time_s,rate_mbps", rows(lambda: [(time_s, u(5, 30)) for time_s in (0, u(0.1, 1), 2)])),
        "spells": ("device,start_s,end_s", rows(lambda: [(0, u(2, 9)), (u(10, 14), 1e6)])),
        "route": ("device,time_s,x,y", rows(lambda: [(time_s, u(0, 600), u(0, 600)) for time_s in (0, 40)])),
    }


FROM_FILES = {
    "table": {"devices.phones.table": "table.csv", "devices.phones.speed": None},
    "column": {"devices.phones.power.idle": {"csv": "column.csv", "column": "idle"}},
    "rates": {"devices.phones.downlink": {"trace": "rates.csv"}},
    "spells": {"devices.phones.availability": {"kind": "trace", "file": "spells.csv"}},
    "route": {"devices.phones.mobility": {"kind": "trace", "file": "route.csv"}},
}


def shuffle(contents, rng):
    for file, (header, rows) in contents.items():
        write(f"{file}.csv", header + "\n" + "".join(rng.sample(list(rows.values()), len(rows))))


def mix(rng, seed):
    """Return some features that go together, and the changes that use them."""
    changes = [CITY, {"seed": seed}, *(FROM_FILES[f] for f in FROM_FILES if f == "table" or rng.random() < 0.5)]
    names = []
    for name in rng.sample([name for name in USES if name not in BY_ORDER], 10):
        if compatible([*names, name]) and not any(pair <= {*names, name} for pair in TIED_IN_A_QUEUE):
            try:
                scenario(*changes, USES[name])
            except fedtempo.ScenarioError:
                continue
            names.append(name)
            changes.append(USES[name])
    return names, changes + [ONE_AT_RANDOM] * ("selection" in names and rng.random() < 0.5)


def outcome(changes):
    try:
        result = fedtempo.run(scenario(*changes))
    except fedtempo.StuckError:
        return None
    return result.devices.set_index("device").sort_index(), result.rounds, result.links


def is_alike_when_shuffled(contents, changes, rng, about):
    """Fail unless two orders give the same results. Return whether there were any."""
    shuffle(contents, rng)
    first = outcome(changes)
    shuffle(contents, rng)
    second = outcome(changes)
    assert (first is None) == (second is None), about
    for one, other in zip(first or (), second or (), strict=True):
        pd.testing.assert_frame_equal(one, other, rtol=1e-6, atol=1e-9, obj=str(about))
    return first is not None


def check(seed):
    rng = random.Random(seed)
    contents = files(rng)
    shuffle(contents, rng)
    names, changes = mix(rng, seed)
    return is_alike_when_shuffled(contents, changes, rng, f"seed {seed}, {names}")


def test_reordering_rows_only_reorders_the_results():
    assert sum(map(check, range(40))) > 30


@pytest.mark.slow
def test_many_more_orders():
    assert sum(map(check, range(40, 600))) > 450


@pytest.mark.parametrize(
    "uses",
    [
        ONE_AT_RANDOM,
        USES["async"] | {"protocol.select": {"kind": "random", "count": 2}, "protocol.rounds": 12},
        USES["the coalition game"],
        USES["the coalition game"] | {"game.rule": "search"},
        {"learning": {"data": "digits", "model": {"name": "mlp", "hidden": [4]}}, "workload.split": None},
    ],
    ids=["one at random", "async", "proposals", "search", "training"],
)
def test_draws_over_several_devices_follow_their_names(uses):
    rng = random.Random(0)
    contents = files(rng)
    for seed in range(3):
        assert is_alike_when_shuffled(contents, [CITY, FROM_FILES["table"], uses, {"seed": seed}], rng, seed)
