"""TCP's start-up, against ns-3 and hand calculations."""

import numpy as np
import pytest
from reference_scenarios import link, network
from support import EDGES, reference, run, steps

import fedtempo


def ns3_errors():
    for case in reference("ns3-uploads")["cases"]:
        links = [link("router", "server", case["bottleneck_bps"], case["bottleneck_latency_s"])]
        links += [link(f"c{k}", "router", c["access_bps"], c["latency_s"]) for k, c in enumerate(case["clients"])]
        flows = [
            {"from": f"c{k}", "to": "server", "start": f"{c['start_s']} s", "size": f"{c['size_bytes']} B"}
            for k, c in enumerate(case["clients"])
        ]
        ends_s = fedtempo.run({"network": network(links) | {"tcp": True}, "traffic": flows}).traffic["end_s"]
        yield ends_s.max() / max(case["finish_s"]) - 1, ends_s, case["refined"]["finish_s"]


def test_tcp_is_within_two_percent_of_ns3_at_the_median():
    errors, ours_s, model_s = zip(*ns3_errors(), strict=True)
    assert len(errors) == 20
    assert np.median(np.abs(errors)) < 0.02
    np.testing.assert_allclose(np.concatenate(ours_s), np.concatenate(model_s), rtol=1e-9)


def test_tcp_for_devices():
    tcp = {"network.tcp": {"segment": "1000 B", "header": "250 B"}, "devices.phones.latency": "25 ms"}
    # 10 Mbit on the wire. Windows of 100 and 200 kbit are below the 400 kbit that a round trip of 50 ms holds.
    assert run(tcp).devices["transmit_s"][0] == pytest.approx(0.025 + 0.05 + (0.05 - 0.0125) + (0.05 - 0.025) + 1.25)
    small = steps(run(tcp, {"workload.model_size": "1000 B"}), "upload")
    assert small["latency_s"].tolist() == pytest.approx([0.075] * 2)


def test_slots_leave_room_for_tcp_on_the_backhaul():
    slow = {"network.links.*.rate": "80 Mbit/s", "network.links.*.latency": "40 ms", "protocol.cloud_interval": "20 s"}
    assert run(EDGES, slow, {"network.tcp": True}).summary["late_updates"] == 0
