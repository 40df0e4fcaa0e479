"""Radio channels, against closed forms and known distributions."""

import math

import numpy as np
import pytest
from scipy import special, stats
from support import RADIO, run, scenario, steps

from fedtempo import StuckError
from fedtempo.des.radio.places import Places
from fedtempo.des.system.system import System

ALONE = {"devices.phones.count": 1}
# 20 dBm less 104 dB is -84 dBm, so the mean signal-to-noise ratio is 10.
SNR_10 = {"radio.noise": "-94 dBm"}


def upload_rates_bps(result):
    uploads = steps(result, "upload")
    return (uploads["amount"] / (uploads["end_s"] - uploads["start_s"])).to_numpy()


def gains(*changes, block=0):
    system = System(scenario(RADIO, *changes))
    return Places.of_scenario(system).own_gains(system.fleet.everyone, block) / 10**-10.4


def rayleigh(coherence):
    return {"radio.fading": {"kind": "rayleigh", "coherence": coherence}}


@pytest.mark.parametrize(("band", "rate_bps"), [("1 MHz", 9.967e6), ("2 MHz", 17.937e6)])
def test_a_noise_density_grows_with_the_band(band, rate_bps):
    assert upload_rates_bps(run(RADIO, ALONE, {"network.nodes.cloud.bandwidth": band})) == pytest.approx(rate_bps, 1e-4)


def test_frequency_shares_are_fixed_for_the_round():
    result = run(RADIO, {"network.nodes.cloud.bandwidth": "2 MHz", "devices.phones.radio_power": ["20 dBm", "30 dBm"]})
    assert upload_rates_bps(result) == pytest.approx([1e6 * math.log2(10_001), 1e6 * math.log2(1001)])


def test_a_total_noise_applies_whole_to_each_participants_share():
    result = run(RADIO, SNR_10, {"devices.phones.count": 10, "protocol.select": {"kind": "random", "count": 4}})
    assert upload_rates_bps(result) == pytest.approx([0.25e6 * math.log2(11)] * 4)


def test_time_sharing_gives_each_current_sender_equal_air_time():
    # Alone they would need 8 s and 4 s. Together the faster ends at 8 s, and the slower then has 4 s left.
    powers = {"devices.phones.radio_power": ["1 W", "3 W"], "radio.noise": "-74 dBm", "radio.sharing": "time"}
    assert run(RADIO, powers).devices["transmit_s"].tolist() == pytest.approx([12, 8])


def test_a_base_station_forwards_after_the_radio_hop():
    cell = {
        "network.nodes.core": {},
        "network.links": [{"between": ["cloud", "core"], "rate": "4 Mbit/s"}],
        "protocol.server": "core",
        "devices.phones.power": {"transmit": {"circuit": "100 mW", "efficiency": 0.25}},
    }
    result, air_s = run(RADIO, ALONE, SNR_10, cell), 8 / math.log2(11)
    assert result.summary["duration_s"] == pytest.approx(2 + air_s + 2)
    assert result.summary["energy_j"] == pytest.approx(0.5 * air_s)
    assert result.summary["transfers"] == 2


def test_transmitting_draws_the_radiated_power_by_default():
    assert run(RADIO, ALONE, SNR_10).summary["energy_j"] == pytest.approx(0.1 * 8 / math.log2(11))


def test_log_distance_holds_nearer_than_its_reference_down_to_a_metre():
    places = {
        "devices.phones.count": 4,
        "devices.phones.position": [[x, "0 m"] for x in ("1 km", "10 m", "1 m", "0 m")],
    }
    assert gains(places) == pytest.approx([1e-3, 1e3, 1e6, 1e6])


def test_devices_attach_to_the_nearest_base_station():
    far = {"network.nodes.far": {"position": ["1 km", "0 m"], "bandwidth": "1 MHz"}, "devices.phones.attach": "nearest"}
    places = {"devices.phones.position": [["501 m", "9 m"], ["499 m", "9 m"]]}
    result = run(RADIO, far, places, {"network.links": [{"between": ["cloud", "far"], "rate": "unlimited"}]})
    assert result.devices["node"].tolist() == ["far", "cloud"]
    assert set(result.graph()["phones[0]"]) == {"far"}


def test_shadowing_is_log_normal():
    loss_db = 10 * np.log10(gains({"radio.shadowing": "8 dB", "devices.phones.count": 20_000}))
    assert stats.kstest(loss_db, stats.norm(0, 8).cdf).pvalue > 0.01


def test_rayleigh_gains_are_exponential_and_independent():
    first, second = (gains(rayleigh("round"), {"devices.phones.count": 20_000}, block=block) for block in (0, 1))
    assert stats.kstest(first, stats.expon.cdf).pvalue > 0.01
    assert abs(np.corrcoef(first, second)[0, 1]) < 0.025
    assert abs(np.corrcoef(first[1:], first[:-1])[0, 1]) < 0.025


@pytest.mark.parametrize(("coherence", "distinct"), [("run", 1), ("round", 5)])
def test_a_draw_holds_for_its_coherence(coherence, distinct):
    rates_bps = upload_rates_bps(run(RADIO, ALONE, rayleigh(coherence), {"protocol.rounds": 5}))
    assert len(set(rates_bps.round(1))) == distinct


@pytest.mark.parametrize("sharing", ["frequency", "time"])
def test_fading_in_time_is_the_integral_of_the_blocks_rates(sharing):
    changes = ALONE, SNR_10, rayleigh("1 ms"), {"radio.sharing": sharing, "protocol.rounds": 3}
    system, blocks = System(scenario(RADIO, *changes)), np.arange(12_000)
    snr = 10 * system.radio.faded(1.0, Places.of_scenario(system).links(np.array([0]), np.array([0]))[1], blocks)
    sent_bits = np.append(0, np.cumsum(1e3 * np.log2(1 + snr)))
    expected_s = np.interp([8e6, 16e6, 24e6], sent_bits, np.arange(len(sent_bits)) * 1e-3)
    np.testing.assert_allclose(run(RADIO, *changes).rounds["end_s"], expected_s, rtol=1e-10)


@pytest.mark.parametrize(
    "protocol", [{}, {"protocol.kind": "async", "protocol.rounds": 150, "protocol.select.count": 9}]
)
@pytest.mark.parametrize("doppler", [{}, {"radio.fading.doppler": "20 Hz"}])
def test_devices_that_come_to_the_air_at_any_time_meet_their_own_fading(protocol, doppler):
    fleet = {"devices.phones.count": 100, "devices.phones.samples": {"uniform": [1, 40]}, "protocol.rounds": 2}
    costs = {"workload.work_per_sample": "0.1 GFLOP", "network.nodes.cloud.bandwidth": "100 MHz"}
    result = run(RADIO, SNR_10, rayleigh("1 ms"), fleet, costs, protocol, doppler)
    system, uploads = result.timeline.system, steps(result, "upload").query("finished")
    assert len(uploads) >= 150
    band_hz = 100e6 / protocol.get("protocol.select.count", 100)
    for name, start_s, end_s in uploads[["actor", "start_s", "end_s"]].values[::7]:
        blocks = np.arange(int(start_s * 1e3), int(end_s * 1e3) + 1)[::-1]  # backwards, so that each is drawn by itself
        link = Places.of_scenario(system).links(np.array([int(name[7:-1])]), np.array([0]))[1]
        seconds = np.minimum((blocks + 1) / 1e3, end_s) - np.maximum(blocks / 1e3, start_s)
        assert band_hz * np.log2(1 + 10 * system.radio.faded(1.0, link, blocks)) @ seconds == pytest.approx(8e6, 1e-9)


def test_the_mean_rayleigh_rate_matches_its_closed_form():
    result = run(RADIO, ALONE, SNR_10, rayleigh("1 ms"), {"workload.model_size": "1 Gbit"})
    assert upload_rates_bps(result) == pytest.approx(1e6 * math.exp(0.1) * special.exp1(0.1) / math.log(2), rel=3e-3)


def test_adding_devices_leaves_the_others_draws_alone():
    drawn = rayleigh("run") | {
        "network.area": ["1 km", "1 km"],
        "devices.phones.position": None,
        "radio.shadowing": "4 dB",
    }
    np.testing.assert_array_equal(gains(drawn), gains(drawn, {"devices.phones.count": 50})[:2])


@pytest.mark.parametrize("fading", [{}, rayleigh("10 ms")])
def test_a_silent_radio_is_reported(fading):
    with pytest.raises(StuckError, match=r"`phones\[1\]`.*devices.phones.radio_power"):
        run(RADIO, fading, {"devices.phones.radio_power": ["1 W", "0 W"]})
