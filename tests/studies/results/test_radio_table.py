"""The table of what the radio did, and its charts."""

import numpy as np
import pandas as pd
import pytest
from support import run
from wireless import BITS, NOISE_W_PER_HZ, PAPERS_CELL, POWER_W, gain

import fedtempo
from fedtempo.des.allocation import Allocation, Allocator
from fedtempo.des.radio.places import Places
from fedtempo.reports.page.sections import of_run

PAIR = PAPERS_CELL | {
    "devices.phones.count": 2,
    "devices.phones.position": [["250 m", "0 m"], ["100 m", "0 m"]],
    "devices.phones.flop_per_cycle": 1,
    "protocol.rounds": 2,
}


class Uneven(Allocator):
    def allocate(self, view):
        return Allocation([15e6, 5e6], view.radio_power_w / view.round, view.clock_hz * [1, 0.5])


def test_each_upload_has_its_gain_sinr_band_power_and_clock():
    radio = run(PAIR, {"protocol.allocate": Uneven}).radio.sort_values(["round", "device"])
    gains = np.tile(gain([250, 100]), 2)
    bands_hz = np.array([15e6, 5e6] * 2)
    powers_w = POWER_W / np.array([1, 1, 2, 2])
    assert radio[["round", "device"]].to_numpy().tolist() == [[r, f"phones[{d}]"] for r in (1, 2) for d in (0, 1)]
    np.testing.assert_allclose(radio["gain_db"], 10 * np.log10(gains))
    np.testing.assert_allclose(radio["sinr_db"], 10 * np.log10(powers_w * gains / (NOISE_W_PER_HZ * bands_hz)))
    np.testing.assert_allclose(radio[["band_hz", "radio_power_w", "clock_hz"]].T, [bands_hz, powers_w, [1e9, 5e8] * 2])


@pytest.mark.parametrize("interference", [None, "cells"])
def test_under_fading_the_means_are_over_the_bits(interference):
    silent_cell = {
        "network.nodes.far": {"position": ["9 km", "0 m"], "bandwidth": "1 MHz"},
        "network.links": [{"between": ["cloud", "far"], "rate": "1 Gbit/s"}],
    }
    result = run(PAIR, silent_cell, {"radio.fading": {"coherence": "1 ms"}, "radio.interference": interference})
    places = Places.of_scenario(result.timeline.system)
    for row in result.radio.itertuples():
        blocks = np.arange(int(row.start_s / 1e-3 + 1e-9), int(row.end_s / 1e-3) + 1)
        device = np.array([int(row.device[-2])])
        gains = np.concatenate([places.own_gains(device, block) for block in blocks])
        sinrs = POWER_W * gains / (NOISE_W_PER_HZ * 1e7)
        lengths_s = np.minimum((blocks + 1) * 1e-3, row.end_s) - np.maximum(blocks * 1e-3, row.start_s)
        bits = lengths_s * 1e7 * np.log2(1 + sinrs)
        assert bits.sum() == pytest.approx(BITS)
        expected = [bits @ gains / BITS, BITS / (bits / sinrs).sum(), sinrs.min()]
        assert [row.gain_db, row.sinr_db, row.least_sinr_db] == pytest.approx(10 * np.log10(expected))


def test_it_is_saved_and_drawn(tmp_path):
    result = run(PAIR, {"protocol.allocate": Uneven, "radio.errors": {"kind": "outage", "threshold": "10 dB"}})
    assert result.radio["lost"].sum() == result.summary["lost_updates"] == 2
    saved = fedtempo.read(result.save(tmp_path / "run"))
    pd.testing.assert_frame_equal(saved.radio, result.radio)
    charts = {section.title: len(section.charts) for section in of_run(saved) if "SINR" in section.title}
    assert charts == {"SINR of the uploads": 1, "SINR by device and round": 1, "SINR and allocation against gain": 4}
    assert len(fedtempo.plot(saved, "gain_db", "sinr_db").to_dict()["datasets"]) == 1


@pytest.mark.parametrize("changes", [{}, PAIR | {"record": "totals"}])
def test_without_a_radio_or_a_log_it_is_empty(changes, tmp_path):
    result = run(changes)
    saved = fedtempo.read(result.save(tmp_path / "run"))
    assert result.radio.empty and saved.radio.empty
    assert "sinr_db" in saved.radio
    assert not (tmp_path / "run" / "radio.parquet").exists()
