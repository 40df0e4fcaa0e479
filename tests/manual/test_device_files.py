"""The manual's conversion of FedScale's device files, on made-up files of their layout."""

import pickle
import subprocess
import sys

import numpy as np
import pytest
from manual import blocks
from paths import ROOT

import fedtempo
from fedtempo.des.system.system import System

PAGE = ROOT / "docs" / "device-files.md"


def test_converted_devices_take_fedscales_times_and_hours(tmp_path):
    capacities = {
        1: {"computation": np.float32(50), "communication": 8000.0},
        2: {"computation": 20, "communication": 500},
    }
    traces = {
        k: {"duration": 0, "active": [0, 7000], "inactive": [5000 + k, 9500], "finish_time": 9000 + k, "model": "phone"}
        for k in range(150)
    }
    (tmp_path / "client_device_capacity").write_bytes(pickle.dumps(capacities))
    (tmp_path / "client_behave_trace").write_bytes(pickle.dumps(traces))
    subprocess.run([sys.executable, "-c", *blocks(PAGE, "python")], cwd=tmp_path, check=True)
    (tmp_path / "scenario.yaml").write_text(blocks(PAGE, "yaml")[-1])
    scenario = fedtempo.load(tmp_path / "scenario.yaml", {"protocol.rounds": 1})

    devices = fedtempo.run(scenario).devices
    times_s = np.column_stack([devices["compute_s"], devices["transmit_s"] + devices["receive_s"]])
    kilobits = 80e6 / 1024
    expected_s = [[3 * 320 * 20 / 1000, 2 * kilobits / 500], [3 * 320 * 50 / 1000, 2 * kilobits / 8000]]
    assert np.unique(times_s.round(6), axis=0) == pytest.approx(np.array(expected_s))

    ((_, group, streams),) = System(scenario).fleet.members()
    status = group.availability.start(streams)
    k = np.array(group.names, int)
    for time_s in np.arange(0.5, 200_000, 997):
        in_period_s = time_s % (9000 + k)
        assert (status(np.arange(100), time_s)[0] == ((in_period_s < 5000 + k) | (in_period_s > 7000))).all()
