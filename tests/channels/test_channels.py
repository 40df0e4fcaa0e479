"""Path loss, fading, the radio downlink and the allocation of bands, against closed forms and reference values."""

import math

import numpy as np
import pytest
from scipy import special, stats
from support import RADIO, mistakes, run, steps

from fedtempo import StuckError
from fedtempo.channels.fading import Rayleigh, Rician
from fedtempo.channels.path_loss import FreeSpace, UrbanMacro, UrbanMicro
from fedtempo.core.streams import Streams
from fedtempo.des.allocation import Allocation, Allocator

LINKS = Streams.seeded(3).at(np.arange(20_000))
SNR_3 = {"radio.noise": "-74 dBm", "devices.phones.radio_power": "3 W"}


@pytest.mark.parametrize(
    ("model", "sight", "expected_db"),
    [
        (UrbanMacro, "clear", [72.9380, 86.2362, 109.7252]),
        (UrbanMacro, "blocked", [82.5131, 106.1356, 144.7641]),
        (UrbanMicro, "clear", [69.8591, 88.4122, 119.3114]),
        (UrbanMicro, "blocked", [76.7563, 107.9432, 143.1886]),
    ],
)
def test_3gpp_path_loss_matches_ns3(model, sight, expected_db):
    loss = model.read({"frequency": "5 GHz", "sight": sight})
    assert loss.at_distance_db(np.array([10.0, 100, 1000]), LINKS[:3]) == pytest.approx(expected_db, abs=0.05)


@pytest.mark.parametrize(("model", "scale_m"), [(UrbanMacro, 63), (UrbanMicro, 36)])
def test_a_line_of_sight_is_as_likely_as_the_standard_says(model, scale_m):
    loss_db = model.read({"frequency": "5 GHz"}).at_distance_db(np.full(20_000, 100.0), LINKS)
    assert (loss_db < 100).mean() == pytest.approx(0.18 + 0.82 * math.exp(-100 / scale_m), abs=0.01)


def test_free_space():
    assert FreeSpace.read({"frequency": "2.4 GHz"}).at_distance_db(np.array([1e3]), LINKS[:1]) == pytest.approx(
        100.05, abs=0.01
    )


@pytest.mark.parametrize("doppler", [{}, {"doppler": "10 Hz"}])
@pytest.mark.parametrize("k_db", [None, -3, 10])
def test_fading_has_its_distribution_and_quantiles(k_db, doppler):
    k, given = 0 if k_db is None else 10 ** (k_db / 10), {"coherence": "1 ms"} | doppler
    fading = Rayleigh.read(given) if k_db is None else Rician.read(given | {"k_factor": f"{k_db} dB"})
    amplitude, gains = stats.rice(math.sqrt(2 * k), scale=(2 * k + 2) ** -0.5), fading.gains(LINKS, np.array(1234))
    assert stats.kstest(np.sqrt(gains), amplitude.cdf).pvalue > 0.005
    assert fading.quantile(0.05) == pytest.approx(amplitude.ppf(0.05) ** 2)


def test_doppler_correlation_follows_the_bessel_curve():
    fading, lags = Rayleigh.read({"coherence": "5 ms", "doppler": "10 Hz"}), np.arange(40)
    waves, bessel = fading.scattered(LINKS[:8000, None], 500 + lags), special.j0(2 * np.pi * 10 * 5e-3 * lags)
    np.testing.assert_allclose((waves * waves[:, :1].conj()).mean(axis=0), bessel, atol=0.035)
    np.testing.assert_allclose(np.corrcoef(np.abs(waves.T) ** 2)[0], bessel**2, atol=0.06)


def test_doppler_draws_are_clarkes_sum_however_they_are_asked_for():
    fading = Rayleigh.read({"coherence": "7 ms", "doppler": "90 Hz"})
    links, blocks, waves = LINKS[:70, None], 300 + np.arange(1024), np.arange(64)
    shifts_hz = 90 * np.cos(np.pi * (waves + links.named("angle").at(waves).uniform()) / 64)
    turns = links.named("phase").at(waves).uniform() + shifts_hz * 7e-3 * blocks[:, None, None]
    expected = np.exp(2j * np.pi * turns).sum(axis=2).T / 8
    table = fading.scattered(links, blocks)
    np.testing.assert_allclose(table, expected, atol=1e-10)
    np.testing.assert_allclose(fading.scattered(links, blocks[::-9]), expected[:, ::-9], atol=1e-10)
    np.testing.assert_allclose(fading.scattered(LINKS[:70], blocks[:70]), expected.diagonal(), atol=1e-10)
    np.testing.assert_array_equal(fading.scattered(links[37:38], blocks), table[37:38])


def test_efficiency_has_a_cap_and_a_threshold():
    powers = {"devices.phones.radio_power": ["3 W", "255 W"], "radio.max_efficiency": 4, "radio.min_snr": "4 dB"}
    assert run(RADIO, SNR_3, powers).devices["transmit_s"].tolist() == pytest.approx([8, 4])
    with pytest.raises(StuckError, match=r"`phones\[0\]` is.*radio.min_snr"):
        run(RADIO, SNR_3, powers, {"radio.min_snr": "5 dB"})


# Alone on the downlink, the phones would have ratios of 30 and 6.
DOWNLINK = RADIO | {
    "radio.noise": "-74 dBm",
    "devices.phones.downlink": "radio",
    "devices.phones.uplink": "unlimited",
    "devices.phones.position": [["100 m", "0 m"], [f"{100 * 5 ** (1 / 3)} m", "0 m"]],
    "network.nodes.cloud.radio_power": "30 W",
    "network.nodes.cloud.downlink_bandwidth": "2 MHz",
}


@pytest.mark.parametrize(
    ("radio", "receive_s"),
    [
        ({"radio.sharing": "frequency"}, [2, 4]),
        ({"radio.sharing": "time"}, [8 / math.log2(31), 4 / math.log2(31) + 4 / math.log2(7)]),
        ({"radio.downlink": "broadcast"}, [4 / math.log2(7)] * 2),
    ],
)
def test_the_radio_downlink(radio, receive_s):
    assert run(DOWNLINK, radio).devices["receive_s"].tolist() == pytest.approx(receive_s)


@pytest.mark.parametrize("rate", ["8 Mbit/s", "unlimited"])
@pytest.mark.parametrize(("mode", "copies"), [("unicast", 2), ("broadcast", 1)])
def test_a_broadcast_crosses_the_backhaul_once(mode, copies, rate):
    core = {
        "network.nodes.core": {},
        "network.links": [{"between": ["core", "cloud"], "rate": rate}],
        "protocol.server": "core",
    }
    result = run(DOWNLINK, core, {"radio.downlink": mode, "protocol.rounds": 2})
    assert steps(result, "download")["start_s"].tolist()[:2] == pytest.approx([copies * (rate != "unlimited")] * 2)
    assert result.links["bits"][0] == pytest.approx(2 * copies * 8e6)


def test_a_broadcast_follows_the_worst_receiver_in_every_block():
    fading = {
        "radio.fading": {"coherence": "1 ms"},
        "devices.phones.position": ["100 m", "0 m"],
        "devices.phones.count": 3,
    }
    result = run(DOWNLINK, fading, {"radio.downlink": "broadcast", "workload.model_size": "400 Mbit"})
    # The least of three exponentials is one with a third of the mean, so the ratio is 10.
    mean_bps = 2e6 * math.exp(0.1) * special.exp1(0.1) / math.log(2)
    assert result.devices["receive_s"].nunique() == 1
    assert result.devices["receive_s"][0] == pytest.approx(400e6 / mean_bps, rel=0.01)


@pytest.mark.parametrize("limits", [{}, {"radio.max_efficiency": 6}])
@pytest.mark.parametrize("noise", ["-174 dBm/Hz", "-110 dBm"])
def test_finish_together_ends_a_cells_uploads_at_once_on_its_whole_band(noise, limits):
    cells = {
        "network.area": ["400 m", "400 m"],
        "network.nodes.other": {"position": ["400 m", "400 m"], "bandwidth": "2 MHz"},
        "network.links": [{"between": ["cloud", "other"], "rate": "unlimited"}],
        "devices.phones": {"count": 12, "uplink": "radio", "radio_power": "20 dBm", "samples": 10},
        "devices.phones.downlink": {"uniform": ["5 Mbit/s", "9 Mbit/s"]},
        "devices.phones.speed": {"uniform": ["1 GFLOP/s", "9 GFLOP/s"]},
        "workload.work_per_sample": "0.5 GFLOP",
        "radio.noise": noise,
        "radio.fading": {"coherence": "round"},
        "protocol.rounds": 3,
    }
    equal, together = (run(RADIO, cells, limits, {"protocol.allocate": kind}) for kind in ("equal", "finish-together"))
    uploads = steps(together, "upload").merge(together.devices, left_on="actor", right_on="device")
    ends_s = uploads.groupby(["round", "node"])["end_s"]
    np.testing.assert_allclose(ends_s.min(), ends_s.max(), rtol=1e-9)
    assert (together.rounds["round_s"] < equal.rounds["round_s"]).all()


def test_finish_together_has_a_closed_form_for_devices_that_start_together():
    powers = {"devices.phones.radio_power": ["1 W", "15 W"], "protocol.allocate": "finish-together"}
    assert run(RADIO, SNR_3, powers).summary["duration_s"] == pytest.approx(8 / 1 + 8 / 4)


class Fixed(Allocator):
    def allocate(self, view):
        return Allocation(np.array([0.25e6, 0.75e6]), view.radio_power_w * [0.2, 1], view.clock_hz * [1, 0.5])


def test_an_allocator_sets_bands_powers_and_clocks_and_the_energy_follows():
    hardware = {
        "devices.phones.speed": "2 GHz",
        "devices.phones.radio_power": "15 W",
        "workload.work_per_sample": "2e8 cycles",
        "devices.phones.power": {"compute": {"capacitance": 1e-28}, "transmit": {"circuit": "1 W", "efficiency": 0.5}},
    }
    devices = run(RADIO, SNR_3, hardware, {"protocol.allocate": Fixed, "protocol.rounds": 2}).devices
    assert devices["compute_j"].tolist() == pytest.approx([2 * 0.8, 2 * 0.2])
    assert devices["transmit_s"].tolist() == pytest.approx([2 * 16, 2 * 8 / 3])
    assert devices["transmit_j"].tolist() == pytest.approx([32 * 7, 16 / 3 * 31])


def test_an_impossible_allocation_is_refused():
    hardware = {"devices.phones.speed": "2 GHz", "devices.phones.flop_per_cycle": 1, "protocol.allocate": Fixed}
    assert "more band" in mistakes(RADIO, hardware, {"network.nodes.cloud.bandwidth": "0.9 MHz"})["protocol.allocate"]
    assert "in Hz" in mistakes(RADIO, {"protocol.allocate": Fixed})["protocol.allocate"]


@pytest.mark.parametrize(
    "more", [{"radio.downlink": "broadcast"}, {"radio.downlink": "unicast"}, {"network.tcp": True}]
)
def test_finish_together_allows_for_the_downlink_and_for_headers(more):
    radios = {
        "devices.phones.uplink": "radio",
        "devices.phones.radio_power": "9 W",
        "protocol.allocate": "finish-together",
    }
    first_s, last_s = steps(run(DOWNLINK, radios, more), "upload")["end_s"]
    assert first_s == pytest.approx(last_s, rel=1e-9)
