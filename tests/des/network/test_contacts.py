"""Contact windows: transfers by hand and against a walk through the windows, and orbits against their geometry."""

import math

import numpy as np
import pytest
from support import EDGES, RADIO, SPLIT, mistakes, run, steps

import fedtempo
from fedtempo.core.streams import Streams
from fedtempo.des.contacts import Orbit

POWER = {"devices.phones.power": {"compute": "2 W", "transmit": "1 W", "receive": "0.5 W", "idle": "0.1 W"}}
ONE = {"devices.phones.count": 1}
RADIUS_M = 6_371_008.8
SIDEREAL_DAY_S = 86_164.0905


@pytest.fixture
def windows(tmp_path):
    def written(*of_each, **keys):
        rows = [f"{device},{start},{end}\n" for device, spans in enumerate(of_each) for start, end in spans]
        (tmp_path / "windows.csv").write_text("device,start (s),end (s)\n" + "".join(rows))
        return {"devices.phones.contacts": {"file": str(tmp_path / "windows.csv")} | keys}

    return written


def test_transfers_wait_and_the_device_is_idle(windows):
    # It downloads from 2 to 2.5 and from 4 to 4.5, computes until 5.5, and uploads from 7 to 7.25 and 9 to 9.75.
    result = run(ONE, POWER, windows([(2, 2.5), (4, 5), (7, 7.25), (9, 20)]))
    device = result.devices.iloc[0]
    assert result.summary["duration_s"] == pytest.approx(9.75)
    assert device[["receive_s", "compute_s", "transmit_s", "idle_s"]].tolist() == pytest.approx([1, 1, 1, 6.75])
    assert device["energy_j"] == pytest.approx(0.5 + 2 + 1 + 0.675)
    assert steps(result, "contact")["end_s"].tolist() == [2, 4, 7, 9]
    assert steps(result, "upload")["amount"].tolist() == pytest.approx([2e6, 6e6])
    assert (result.summary["transfers"], result.summary["wasted_s"]) == (2, 0)


def test_a_transfer_that_ends_with_its_window_is_done(windows):
    assert run(ONE, windows([(0, 1), (2, 3)])).summary["duration_s"] == 3


def test_latency_is_paid_once(windows):
    result = run(ONE, windows([(0, 0.125), (1, 1.5), (3, 20)]), {"devices.phones.latency": "0.25 s"})
    assert result.summary["duration_s"] == pytest.approx(3.625 + 1 + 1.25)


def test_a_waiting_transfer_leaves_its_share_to_the_others(windows):
    shared = {
        "network.nodes.router": {},
        "network.links": [{"between": ["cloud", "router"], "rate": "8 Mbit/s"}],
        "devices.phones.attach": "router",
        "devices.phones.downlink": "unlimited",
    }
    downloads = steps(run(shared, windows([(0, 1), (9, 30)], [(0, 30)])), "download").query("finished")
    assert downloads["end_s"].tolist() == pytest.approx([1.5, 9.5])


def test_a_sender_that_loses_contact_gives_up_its_turn_and_queues_again(windows):
    three = RADIO | {"radio.sharing": "turns", "devices.phones.count": 3}
    alone_s = run(RADIO, ONE).summary["duration_s"]
    spans = [(0, alone_s / 2), (alone_s, 99)], [(0, 99)], [(0, 99)]
    uploads = steps(run(three, windows(*spans)), "upload").query("finished")
    assert uploads["actor"].tolist() == ["phones[1]", "phones[2]", "phones[0]"]
    assert uploads["end_s"].to_numpy() == pytest.approx(alone_s * np.array([1.5, 2.5, 3]))


def test_an_upload_in_pieces_is_lost_by_its_first_as_well(windows, tmp_path):
    """The device has an SNR of 0 dB up to 1 s, and of 30 dB from 2 s on."""
    (tmp_path / "drive.csv").write_text("time (s),x,y\n0,1000,0\n1,1000,0\n2,100,0\n")
    moving = {"devices.phones.mobility": {"kind": "trace", "file": str(tmp_path / "drive.csv")}}
    outage = RADIO | ONE | moving | {"radio.errors": {"kind": "outage", "threshold": "10 dB"}}
    assert run(outage, windows([(0, 0.5), (3, 99)])).summary["lost_updates"] == 1
    assert run(outage, windows([(3, 3.25), (4, 99)])).summary["lost_updates"] == 0


def test_the_radio_table_has_each_piece_even_of_an_upload_that_never_goes_on(windows):
    whole = run(RADIO, ONE).radio.iloc[0]
    cut_s = (whole["start_s"] + whole["end_s"]) / 2
    gap = windows([(0, cut_s), (50, 99)])
    pieces = run(RADIO, ONE, gap).radio
    spans_s = [[whole["start_s"], cut_s], [50, 50 + whole["end_s"] - cut_s]]
    np.testing.assert_allclose(pieces[["start_s", "end_s"]], spans_s)
    assert pieces["finished"].tolist() == [False, True]
    for name in ("gain_db", "sinr_db", "least_sinr_db", "band_hz", "radio_power_w"):
        assert pieces[name].tolist() == pytest.approx([whole[name]] * 2)
    assert run(RADIO, ONE, gap, {"protocol.deadline": "40 s"}).radio["end_s"].tolist() == pytest.approx([cut_s])


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("kind", ["fedavg", "async"])
def test_against_a_walk_through_the_windows(windows, seed, kind):
    rng = np.random.default_rng(seed)
    spans = [np.cumsum(rng.uniform(0.05, 1.5, 400)).reshape(-1, 2).tolist() for _ in range(3)]

    def transferred_s(device, time_s):
        left_s = 1.0
        for start_s, end_s in spans[device]:
            used_s = min(left_s, max(end_s - max(start_s, time_s), 0))
            left_s -= used_s
            if not left_s:
                break
        return max(start_s, time_s) + used_s

    def turn_ends_s(device, time_s):
        return transferred_s(device, transferred_s(device, time_s) + 1)

    ends_s = [0.0]
    next_s = [turn_ends_s(device, 0) for device in range(3)]
    for _ in range(12):
        if kind == "fedavg":
            ends_s.append(max(turn_ends_s(device, ends_s[-1]) for device in range(3)))
        else:
            first = int(np.argmin(next_s))
            ends_s.append(next_s[first])
            next_s[first] = turn_ends_s(first, next_s[first])
    result = run(windows(*spans), {"devices.phones.count": 3, "protocol.rounds": 12, "protocol.kind": kind})
    assert result.rounds["end_s"].tolist() == pytest.approx(ends_s[1:])


@pytest.mark.parametrize(
    "changes", [SPLIT, EDGES, RADIO, {"network.tcp": True, "devices.phones.latency": "20 ms"}], ids=str
)
def test_gaps_add_only_idle_time(windows, changes):
    columns = ["compute_s", "transmit_s", "receive_s"]
    gappy = run(changes, windows([(0.03, 0.1)], repeat="0.1 s")).devices[columns]
    np.testing.assert_allclose(gappy, run(changes).devices[columns], rtol=1e-9)


def test_a_deadline_and_a_battery_end_a_wait(windows):
    late = run(windows([(0, 1.5), (50, 60)], [(0, 60)]), {"protocol.deadline": "5 s", "protocol.rounds": 2})
    assert late.rounds["late_updates"].tolist() == [1, 1]
    empty = run(POWER, windows([(0, 1.5), (50, 60)], [(0, 60)]), {"devices.phones.battery": ["3 J", "99 J"]})
    assert empty.devices["empty_at_s"][0] == pytest.approx(2 + 0.5 / 0.1)


def test_a_stopped_transfer_does_not_resume_in_the_next_round(windows):
    result = run(ONE, windows([(0, 0.5), (5, 60)]), {"protocol.deadline": "4 s", "protocol.rounds": 2})
    assert result.rounds["end_s"].tolist() == [4, 8]


def test_a_run_without_a_window_left_names_it(windows):
    with pytest.raises(fedtempo.StuckError, match=r"devices\.phones\.contacts"):
        run(ONE, windows([(0, 2.5)]))


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr("fedtempo.des.work.endless_contacts.CHANGES_BETWEEN_READINGS", 20)


ENDLESS = [{"workload.work_per_sample": "1e21 FLOP"}, {"workload.model_size": "1e12 MB"}]


@pytest.mark.parametrize("endless", [*ENDLESS, {"workload.model_size": "1e30 MB"}])
def test_work_that_would_outlast_millions_of_windows_is_refused(windows, impatient, endless):
    with pytest.raises(fedtempo.StuckError, match=r"`contacts` would begin or end over .* `phones\[0\]`"):
        run(windows([(0, 1)], [(0.5, 0.75)], repeat="2 s"), endless)


@pytest.mark.parametrize("endless", ENDLESS)
def test_a_deadline_ends_such_work(windows, impatient, endless):
    result = run(windows([(0, 1)], [(0.5, 0.75)], repeat="2 s"), endless, {"protocol.deadline": "200 s"})
    assert result.summary["duration_s"] == 200


def test_work_that_takes_hundreds_of_windows_is_played(windows, impatient):
    # 200 windows each way, and 1 s of computing between two of them.
    result = run(ONE, windows([(0, 0.5)], repeat="2 s"), {"workload.model_size": "100 MB"})
    assert result.summary["duration_s"] == pytest.approx(399 * 2 + 0.5)


def test_a_device_with_rare_windows_is_waited_for(windows, impatient):
    changes = {"protocol.kind": "async", "devices.phones.uplink": ["1e-9 bit/s", "8 Mbit/s"]}
    often = [(start, start + 1) for start in range(0, 300, 2)]
    assert run(windows(often, [(250, 260)]), changes).summary["duration_s"] == pytest.approx(253)


def test_the_fastest_selector_counts_the_wait(windows):
    result = run(windows([(9, 99)], [(2, 99)]), {"protocol.select": {"kind": "fastest", "count": 1}})
    assert result.summary["duration_s"] == 5


def test_explain_blames_the_wait(windows):
    assert "contact" in str(fedtempo.explain(run(ONE, windows([(30, 99)]))))


def passes(count, until_s, **keys):
    """Return each satellite's times of rising and setting."""
    status = Orbit.read({"altitude": "500 km"} | keys).start(Streams.seeded(0).at(np.arange(count)))
    changes = []
    for satellite in range(count):
        times_s = [0.0]
        while times_s[-1] < until_s:
            times_s.append(status(np.array([satellite]), times_s[-1])[1][0])
        changes.append(np.array(times_s[1:-1]))
    return changes


def test_passes_over_the_pole_and_along_the_equator():
    period_s = 2 * math.pi * math.sqrt((RADIUS_M + 5e5) ** 3 / 3.986004418e14)
    share = math.acos(RADIUS_M / (RADIUS_M + 5e5)) / (2 * math.pi)  # from the horizon to overhead
    [polar] = passes(1, 2 * period_s, inclination="90 deg", ground=[90, 0], min_elevation="0 deg")
    assert polar / period_s == pytest.approx([0.25 - share, 0.25 + share, 1.25 - share, 1.25 + share], rel=1e-9)
    [level] = passes(1, 1.3 * period_s, inclination="0 deg", ground=[0, 0], min_elevation="0 deg")
    synodic_s = 1 / (1 / period_s - 1 / SIDEREAL_DAY_S)
    assert level / synodic_s == pytest.approx([share, 1 - share, 1 + share], rel=1e-7)


def test_a_constellation_against_the_elevation_in_space():
    from scipy.spatial.transform import Rotation

    stations = [[53.08, 8.8], [-33.9, 151.2]]
    keys = {"inclination": "80 deg", "ground": stations, "planes": 3, "phasing": 2, "longitude": "25 deg"}
    times_s = np.arange(0, 86_400, 15.0)
    angles = math.sqrt(3.986004418e14 / (RADIUS_M + 5e5) ** 3) * times_s
    for satellite, changes_s in enumerate(passes(6, 86_400, **keys)):
        plane, place = divmod(satellite, 2)
        in_plane = angles + math.radians(180 * place + 2 * 60 * plane)
        tilt = Rotation.from_euler("xz", [80, 25 + 120 * plane], degrees=True)
        places_m = (RADIUS_M + 5e5) * tilt.apply(np.stack([np.cos(in_plane), np.sin(in_plane), 0 * in_plane], 1))
        is_seen = np.zeros(len(times_s), bool)
        for latitude, longitude in np.radians(stations):
            east = longitude + 2 * np.pi * times_s / SIDEREAL_DAY_S
            up = np.stack([np.cos(east), np.sin(east), 0 * east + np.tan(latitude)], 1) * np.cos(latitude)
            sight_m = places_m - RADIUS_M * up
            is_seen |= (sight_m * up).sum(1) / np.linalg.norm(sight_m, axis=1) >= math.sin(math.radians(10))
        assert len(changes_s) > 8
        assert np.array_equal(is_seen, (np.searchsorted(changes_s, times_s) + is_seen[0]) % 2)


@pytest.mark.parametrize(
    ("keys", "key", "words"),
    [
        ({"inclination": 53}, ".inclination", "such as `10 deg`"),
        ({"inclination": "10 deg"}, ".ground", "never sees"),
        ({"ground": [151.2, -33.9]}, ".ground", "latitude first"),
        ({"planes": 3}, "", "a multiple"),
        ({"phasing": 1}, ".phasing", "below `planes`"),
    ],
)
def test_an_orbit_that_cannot_be_is_refused(keys, key, words):
    orbit = {"kind": "orbit", "altitude": "500 km", "inclination": "80 deg", "ground": [53, 9]} | keys
    assert words in mistakes({"devices.phones.contacts": orbit})[f"devices.phones.contacts{key}"]
