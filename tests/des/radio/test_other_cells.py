"""Interference that follows who is on the air in other cells."""

import numpy as np
import pytest
from air_oracle import play_round
from scripted import ends_s
from support import mistakes, run, scenario, steps
from wireless import NOISE_W_PER_HZ, PAPERS_CELL, POWER_W, gain, upload_s

import fedtempo
from fedtempo.channels.reuse import spread_carriers
from fedtempo.des.radio.places import Places


def network(positions_m, band="1 MHz"):
    """Stations `s0`, `s1` and so on, behind links that take no time."""
    stations = {
        f"s{k}": {"position": [f"{x} m", f"{y} m"], "bandwidth": band, "radio_power": "1 W"}
        for k, (x, y) in enumerate(positions_m)
    }
    return PAPERS_CELL | {
        "network.nodes.cloud": {},
        **{f"network.nodes.{name}": station for name, station in stations.items()},
        "network.links": [{"between": ["cloud", name], "rate": "unlimited"} for name in stations],
        "radio.interference": "cells",
        "devices.phones.attach": "nearest",
        "workload.work_per_sample": "0 FLOP",
    }


def at(positions_m):
    return {
        "devices.phones.count": len(positions_m),
        "devices.phones.position": [[f"{x} m", f"{y} m"] for x, y in positions_m],
    }


# Stations 500 m apart, and a device 200 m from each on the line between.
TWO_CELLS = network([(0, 0), (500, 0)]) | at([(200, 0), (300, 0)])
NOISE_W = NOISE_W_PER_HZ * 1e6
SINR = POWER_W * gain(200) / (NOISE_W + POWER_W * gain(300))
ALONE_S = upload_s(1e6, POWER_W * gain(200) / NOISE_W)


def uploads(result):
    return np.concatenate(list(result.timeline.uploads))


def test_two_cells_slow_each_other_as_worked_by_hand():
    result = run(TWO_CELLS)
    assert 10 * np.log10(uploads(result)["sinr"]) == pytest.approx([6.502] * 2, abs=5e-4)
    assert ends_s(result) == pytest.approx([11.464e-3] * 2, abs=5e-7)
    assert ends_s(run(TWO_CELLS, {"radio.interference": None})) == pytest.approx([3.809e-3] * 2, abs=5e-7)


def test_rates_change_as_a_sender_starts_and_stops():
    starts_at_2_ms = {"workload.work_per_sample": "2 MFLOP", "devices.phones.samples": [1, 2]}
    together_s = (1 - 2e-3 / ALONE_S) * upload_s(1e6, SINR)
    assert ends_s(run(TWO_CELLS, starts_at_2_ms)) == pytest.approx([4e-3 + together_s, 6e-3 + together_s], rel=1e-9)


def test_a_narrower_band_hears_only_its_part():
    result = run(TWO_CELLS, {"network.nodes.s1.bandwidth": "4 MHz"})
    heard_w = POWER_W * gain(300) * np.array([1 / 4, 1])
    expected = POWER_W * gain(200) / (NOISE_W * np.array([1, 4]) + heard_w)
    assert np.sort(uploads(result), order="actor")["least_sinr"] == pytest.approx(expected)


def test_a_sinr_far_above_the_noise_leaves_no_rounding_error_behind():
    changes = {"radio.noise": "-300 dBm", "radio.max_efficiency": 200, "workload.work_per_sample": "2 MFLOP"}
    three = network([(0, 0), (500, 0), (0, 700)]) | at([(200, 0), (300, 0), (0, 400)])
    result = run(three, changes, {"devices.phones.samples": [900, 1, 2]})
    assert uploads(result)["sinr"][-1] == pytest.approx(POWER_W * gain(200) / 1e-33)


FADINGS = {
    "none": None,
    "by round": {"coherence": "round"},
    "in time": {"coherence": "7 ms"},
    "rician": {"kind": "rician", "k_factor": "3 dB", "coherence": "7 ms", "doppler": "10 Hz"},
}


def against_oracle(changes, sharing, downlink, step_s=7e-3):
    """Return the run's ends and radiated joules, and the oracle's."""
    changes = changes | {
        "radio.sharing": sharing,
        "radio.downlink": "broadcast" if downlink == "broadcast" else None,
        "devices.phones.downlink": "radio" if downlink else "unlimited",
        "devices.phones.position": None,
        "devices.phones.samples": {"uniform": [1, 400]},
        "workload.work_per_sample": "0.1 MFLOP",
    }
    result = run(changes)
    system = result.timeline.system
    places = Places.of_scenario(system)
    stations = system.topology.indices(system.topology.network.base_stations)
    movers = system.fleet.movers()

    def gains_at(time_s, is_downlink):
        for rows, mover in movers:
            places.move(rows, mover(np.floor(time_s / step_s + 1e-9) * step_s))
        block = system.radio.block_at(1, time_s + 1e-12)
        return system.radio.faded(*places.links(system.fleet.everyone[:, None], stations, is_downlink), np.array(block))

    oracle_ends_s, radiated_s = play_round(
        np.searchsorted(stations, places.nodes),
        system.fleet.samples * 1e-4,
        gains_at,
        step_s,
        bits=28.1e3,
        band_hz=1e6,
        device_w=POWER_W,
        station_w=1.0 if downlink else None,
        noise_w=system.radio.noise_w,
        sharing=sharing,
        broadcast=downlink == "broadcast",
    )
    ended_s = steps(result, "upload").set_index("actor")["end_s"][result.devices["device"]].to_numpy()
    return (ended_s, result.devices["transmit_j"].to_numpy()), (oracle_ends_s, radiated_s * POWER_W)


SQUARE = network([(200, 200), (600, 200), (200, 600), (600, 600)]) | {
    "network.area": ["800 m", "800 m"],
    "devices.phones.count": 14,
    "radio.shadowing": "4 dB",
}


@pytest.mark.parametrize("downlink", [None, "unicast", "broadcast"])
@pytest.mark.parametrize("sharing", ["frequency", "time", "turns"])
@pytest.mark.parametrize("fading", FADINGS)
def test_a_round_is_that_of_a_naive_simulator(fading, sharing, downlink):
    seed = len(f"{fading}{sharing}{downlink}")
    changes = {"radio.fading": FADINGS[fading], "seed": seed, "radio.noise": ["-174 dBm/Hz", "-110 dBm"][seed % 2]}
    if fading == "rician":  # its draws are slow in the oracle
        changes["devices.phones.count"] = 6
    np.testing.assert_allclose(*against_oracle(SQUARE | changes, sharing, downlink), rtol=1e-8)


@pytest.mark.parametrize("sharing", ["frequency", "turns"])
def test_it_follows_movement(sharing):
    moving = {
        "devices.phones.mobility": {"kind": "random-waypoint", "velocity": "900 m/s"},
        "devices.phones.attach": [f"s{k % 4}" for k in range(14)],
        "network.position_step": "7 ms",
        "radio.fading": FADINGS["in time"],
        "radio.path_loss.exponent": 2,
    }
    np.testing.assert_allclose(*against_oracle(SQUARE | moving, sharing, "unicast"), rtol=1e-8)


def test_a_device_that_is_handed_over_changes_sides(tmp_path):
    """The second device leaves the first one's cell at 2 ms. They shared its time, and now interfere."""
    rows = ["0,0,200,0", "1,0,200,0", "1,0.0019,200,0", "1,0.002,300,0"]
    (tmp_path / "moves.csv").write_text("\n".join(["device,time (s),x (m),y (m)", *rows]))
    moving = {
        "radio.sharing": "time",
        "network.position_step": "2 ms",
        "devices.phones.position": None,
        "devices.phones.mobility": {"kind": "trace", "file": str(tmp_path / "moves.csv")},
    }
    expected_s = 2e-3 + (1 - 1e-3 / ALONE_S) * upload_s(1e6, SINR)
    assert ends_s(run(TWO_CELLS, moving)) == pytest.approx([expected_s] * 2, rel=1e-9)


@pytest.mark.parametrize("downlink", ["unlimited", "radio"])
def test_a_large_network_stays_within_its_tolerance(downlink):
    large = network([(400 * (k % 5), 400 * (k // 5)) for k in range(25)]) | {
        "network.area": ["1600 m", "1600 m"],
        "devices.phones.count": 900,
        "devices.phones.position": None,
        "devices.phones.downlink": downlink,
        "radio.fading": {"coherence": "100 ms"},
    }
    exact_s = np.array(ends_s(run(large, {"radio.interference_tolerance": 0}), "upload"))
    errors = np.abs(np.array(ends_s(run(large), "upload")) / exact_s - 1)
    assert 1e-9 < np.mean(errors) < 1e-3
    assert np.quantile(errors, 0.99) < 2e-3

    if downlink == "unlimited":  # devices come one by one and none ends, so both runs have the same senders throughout
        endless = {
            "workload": {"model_size": "1 GB", "work_per_sample": "1 MFLOP"},
            "devices.phones.samples": {"uniform": [1, 900]},
            "protocol.deadline": "1 s",
        }
        runs = [run(large, endless, {"radio.interference_tolerance": tolerance}) for tolerance in (0.001, 0)]
        assert 1e-9 < np.abs(runs[0].devices["sent_bits"] / runs[1].devices["sent_bits"] - 1).max() < 1e-3


@pytest.mark.parametrize("sharing", ["frequency", "turns"])
@pytest.mark.parametrize("downlink", [None, "unicast"])
def test_far_links_that_do_not_fade_change_little(sharing, downlink):
    """81 stations, of which a device's 24 strongest have their fading."""
    many = network([(400 * (k % 9), 400 * (k // 9)) for k in range(81)]) | {
        "network.area": ["3200 m", "3200 m"],
        "devices.phones.count": 150,
        "radio.fading": {"coherence": "7 ms"},
    }
    (ended_s, _), (exact_s, _) = against_oracle(many, sharing, downlink)
    errors = ended_s / exact_s - 1
    assert 1e-9 < np.median(np.abs(errors)) < 2e-3
    assert abs(np.mean(errors)) < 2e-3


OUTAGES = {"radio.fading": {"coherence": "round"}, "radio.max_efficiency": 1e-6, "record": "totals"}


def test_the_chance_of_success_under_rayleigh_fading_is_a_product():
    three = network([(0, 0), (500, 0), (0, 700)]) | at([(200, 0), (300, 0), (0, 400)])
    rounds = 2000
    changes = {"radio.errors": {"kind": "outage", "threshold": "3 dB"}, "protocol.rounds": rounds}
    lost = run(three, OUTAGES, changes, {"radio.noise": "-100 dBm"}).devices["lost_updates"][0]
    x = 10**0.3
    chance = np.exp(-x * 1e-13 / (POWER_W * gain(200))) / np.prod(1 + x * gain([300, 400]) / gain(200))
    assert 1 - lost / rounds == pytest.approx(chance, abs=4 * np.sqrt(chance * (1 - chance) / rounds))


@pytest.mark.parametrize("reuse", [[["s0"], ["s1"]], 2])
def test_cells_on_other_carriers_are_not_heard(reuse):
    changes = {"radio.reuse": reuse}
    assert ends_s(run(TWO_CELLS, changes)) == pytest.approx([ALONE_S] * 2)
    assert fedtempo.load(scenario(TWO_CELLS, changes).plain()).radio == scenario(TWO_CELLS, changes).radio


@pytest.mark.parametrize("carriers", [3, 4, 7, 9, 12, 13])
def test_on_a_hexagonal_grid_a_carrier_returns_at_the_reuse_distance(carriers):
    span = range(-5, 6)
    grid = np.array([q + r * np.exp(1j * np.pi / 3) for q in span for r in span]) * 500 * np.exp(0.3j)
    carrier_of = spread_carriers(np.column_stack([grid.real, grid.imag]), carriers)
    distances_m = np.abs(grid[:, None] - grid)[carrier_of[:, None] == carrier_of]
    assert len(set(carrier_of)) == carriers
    assert distances_m[distances_m > 0].min() == pytest.approx(500 * np.sqrt(carriers))


def test_senders_that_drown_each_other_for_good_are_named():
    with pytest.raises(fedtempo.StuckError, match=r"radio\.interference"):
        run(TWO_CELLS, {"radio.min_snr": "10 dB"})


@pytest.mark.parametrize(
    ("changes", "key", "words"),
    [
        ({"radio.reuse": [["s0"]]}, "radio.reuse", "s1"),
        ({"radio.reuse": [["s0", "s1"], ["s1"]]}, "radio.reuse", "twice"),
        ({"radio.reuse": [["s0", "s1"], ["cloud"]]}, "radio.reuse", "no base station"),
        ({"radio.reuse": 3, "radio.interference": None}, "radio.reuse", "no effect"),
        ({"radio.interference": "cell"}, "radio.interference", "cells"),
    ],
)
def test_what_cannot_work_is_refused(changes, key, words):
    assert words in mistakes(TWO_CELLS, changes)[key]
