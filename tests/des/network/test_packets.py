"""The packet model against hand calculations and TCP's known laws. `test_linux.py` holds it against real hosts."""

import math
import random

import numpy as np
import pytest
from support import EDGES, RADIO, SPLIT, mistakes, run, steps

import fedtempo

# A full packet is 10,000 bits, of which 8,000 are payload.
ROUND = {"segment": "1000 B", "header": "250 B"}
PACKETS = {"network.model": "packets", "network.tcp": ROUND}
ONE = {"devices.phones.count": 1}
JITTER_S = 1e-4


def uploads(sizes, links, seed=0, **tcp):
    """Play flows from the first of a row of nodes to the last."""
    nodes = [f"n{k}" for k in range(len(links) + 1)]
    links = [{"between": nodes[k : k + 2]} | link for k, link in enumerate(links)]
    network = {"nodes": {node: {} for node in nodes}, "links": links, "model": "packets", "tcp": ROUND | tcp}
    traffic = [{"from": nodes[0], "to": nodes[-1], "size": size} for size in sizes]
    return fedtempo.run({"network": network, "traffic": traffic, "seed": seed})


def behind(**link):
    network = {"nodes": {"cloud": {}, "far": {}}, "links": [{"between": ["far", "cloud"], "rate": "unlimited"} | link]}
    return {"network": network, "devices.phones.attach": "far"} | PACKETS


def lengths_s(result, kind):
    rows = steps(result, kind)
    return (rows["end_s"] - rows["start_s"]).tolist()


# Links


def test_a_devices_own_link_carries_every_packet_with_its_header():
    result = run(PACKETS, {"workload.model_size": "1000500 B"})
    wire_bits = 8 * (1_000_500 + 1001 * 250)
    assert lengths_s(result, "download") == pytest.approx([wire_bits / 8e6] * 2, rel=1e-12)
    assert lengths_s(result, "upload") == pytest.approx([wire_bits / 8e6] * 2, rel=1e-12)
    assert result.summary["lost_packets"] == result.summary["resent_packets"] == 0


def test_links_store_and_forward_after_a_handshake():
    links = [{"rate": "1 Mbit/s", "latency": "10 ms"}, {"rate": "2 Mbit/s", "latency": "30 ms"}]
    result = uploads(["5 kB"], links)
    handshake_s = 2 * (0.04 + 2000 / 1e6 + 2000 / 2e6)
    sending_s = (2000 + 5 * 10_000) / 1e6 + 10_000 / 2e6  # the handshake's last packet goes first
    assert result.summary["duration_s"] == pytest.approx(handshake_s + sending_s + 0.04, abs=JITTER_S + 1e-3)
    assert result.links["bits"][0] == 2 * 2000 + 5 * 10_000


@pytest.mark.parametrize(("packets", "round_trips"), [(10, 0), (11, 1), (30, 1), (31, 2), (70, 2), (71, 3)])
def test_slow_start_doubles_ten_packets_on_a_connection_that_is_open(packets, round_trips):
    wide = {
        "devices.phones.downlink": "unlimited",
        "devices.phones.uplink": "unlimited",
        "workload.model_size": f"{packets} kB",
    }
    result = run(behind(latency="30 ms", reverse_latency="70 ms"), wide, ONE)
    assert lengths_s(result, "download") == pytest.approx([0.07 + round_trips * 0.1])


@pytest.mark.parametrize(("pause_s", "round_trips"), [(0.05, 0), (10, 2)])
def test_a_kept_connection_keeps_its_window_unless_it_idles(pause_s, round_trips):
    fast = {"devices.phones.downlink": "unlimited", "devices.phones.uplink": "unlimited", "protocol.rounds": 2}
    work = {"workload.model_size": "70 kB", "workload.work_per_sample": f"{pause_s / 10} GFLOP"}
    result = run(behind(latency="10 ms"), fast, work, ONE)
    assert lengths_s(result, "download") == pytest.approx([0.05, 0.01 + round_trips * 0.02])


def test_the_buffer_caps_the_rate_at_one_buffer_a_round_trip():
    result = uploads(["5 MB"], [{"rate": "unlimited", "latency": "50 ms"}], buffer="10 kB")
    assert result.summary["duration_s"] == pytest.approx(0.1 + 499 * 0.1 + 0.05)


def test_a_drop_tail_queue_holds_just_so_many_packets():
    """The handshake's last packet is on the wire, so the queue takes six of the ten."""
    result = uploads(["10 kB"], [{"rate": "1 Mbit/s", "latency": "100 ms", "queue": 6}])
    forward = result.links.iloc[0]
    assert forward["lost_packets"] == result.traffic["resent_packets"][0] == 4
    assert forward["most_queueing_s"] == pytest.approx(0.002 + 5 * 0.01)


def test_the_mean_queueing_delay_is_that_of_a_burst():
    forward = uploads(["10 kB"], [{"rate": "1 Mbit/s", "latency": "100 ms"}]).links.iloc[0]
    assert forward["packets"] == 12
    assert forward["queueing_s"] == pytest.approx(sum(0.002 + 0.01 * k for k in range(10)) / 12)


def test_a_link_loses_its_share_of_packets_both_ways():
    links = uploads(["20 MB"], [{"rate": "100 Mbit/s", "latency": "1 ms", "loss": 0.02}]).links
    expected = 0.02 * links["packets"]
    assert (abs(links["lost_packets"] - expected) < 4 * np.sqrt(expected)).all()


@pytest.mark.parametrize("where", ["network.links.0.reverse_rate", "devices.phones.downlink"])
def test_a_trace_carries_the_integral_of_its_rate(where):
    """10 Mbit take 2 periods of 4 Mbit, and then the first step's 1 Mbit and a third of the last step's 3."""
    trace = {"steps": ["10 Mbit/s", "0 bit/s", "30 Mbit/s"], "every": "0.1 s"}
    result = run(
        behind(), {"devices.phones.downlink": "unlimited", "devices.phones.uplink": "1 Gbit/s", where: trace}, ONE
    )
    assert lengths_s(result, "download") == pytest.approx([0.8 + 0.1 / 3], abs=2e-3)


# Congestion control


def mean_rate_bps(link, size="10 MB", **tcp):
    return np.mean([8 * 10e6 / uploads([size], [link], seed, **tcp).summary["duration_s"] for seed in range(4)])


@pytest.mark.parametrize("congestion", ["reno", "cubic"])
def test_random_loss_holds_the_rate_to_the_square_root_law(congestion):
    """Mathis et al. (1997) give C MSS / (RTT sqrt(p)), with C = 1.31 for random loss. Cubic is built to match here."""
    rate_bps = mean_rate_bps({"rate": "1 Gbit/s", "latency": "10 ms", "loss": 0.005}, congestion=congestion)
    assert rate_bps == pytest.approx(1.31 * 8000 / (0.02 * math.sqrt(0.005)), rel=0.15)


def test_cubic_outruns_reno_on_a_long_path():
    link = {"rate": "1 Gbit/s", "latency": "200 ms", "loss": 0.002}
    assert mean_rate_bps(link, congestion="cubic") > 1.3 * mean_rate_bps(link, congestion="reno")


def test_fq_codel_keeps_the_queue_short_and_the_shares_equal():
    link = {"rate": "20 Mbit/s", "latency": "5 ms"}
    fair = uploads(["10 MB"] * 3, [link | {"queue": "fq-codel"}])
    plain = uploads(["10 MB"] * 3, [link])
    assert fair.traffic["end_s"].tolist() == pytest.approx([15] * 3, rel=0.02)
    assert 0.002 < fair.links["queueing_s"][0] < 0.015
    assert plain.links["queueing_s"][0] > 0.1


def test_a_seed_decides_the_losses():
    link = {"rate": "10 Mbit/s", "latency": "5 ms", "loss": 0.02}
    first, again, other = (uploads(["1 MB"], [link], seed).summary["duration_s"] for seed in (1, 1, 2))
    assert first == again != other


# With the other features


def test_a_deadline_counts_what_had_arrived_and_resets_the_connection():
    far = behind(latency="50 ms") | {"workload.model_size": "70 kB", "protocol.rounds": 2, "protocol.deadline": "0.2 s"}
    result = run(far, ONE, {"devices.phones.downlink": "unlimited", "devices.phones.uplink": "unlimited"})
    # Windows of 10 and 20 packets arrive in time. After the reset, a handshake leaves time for only the first.
    assert steps(result, "download")["amount"].tolist() == pytest.approx([30e4, 10e4])
    assert result.summary["late_updates"] == 2


def test_a_battery_runs_out_in_mid_transfer():
    battery = {"devices.phones.power": {"transmit": "2 W"}, "devices.phones.battery": "1 J"}
    result = run(PACKETS, ONE, battery)
    assert lengths_s(result, "upload") == pytest.approx([0.5])
    assert result.devices["sent_bits"][0] == pytest.approx(4e6, abs=1e4)


def test_an_outage_is_sat_out_with_timeouts_that_double():
    """The probe and the timeouts of about 0.2, 0.4, 0.8 and 1.6 s all meet a dead link, until the last."""
    link = {"rate": "10 Mbit/s", "latency": "1 ms", "outages": [{"start": "0.5 s", "end": "2.5 s"}], "queue": 10}
    result = uploads(["1 MB"], [link])
    assert result.summary["duration_s"] == pytest.approx(1 + 15 * 0.21, abs=0.15)
    assert result.events["lost_at"][0] in ("outage of link n0 to n1", "queue of link n0 to n1")


def test_traffic_goes_round_a_link_that_fails():
    detour = [{"between": [end, "side"], "rate": "5 Mbit/s"} for end in ("far", "cloud")]
    direct = {"between": ["far", "cloud"], "rate": "10 Mbit/s", "outages": [{"start": "0.5 s"}]}
    network = {"nodes": {"far": {}, "side": {}, "cloud": {}}, "links": [direct, *detour]}
    result = fedtempo.run(
        {
            "network": network | {"model": "packets", "tcp": ROUND},
            "traffic": [{"from": "far", "to": "cloud", "size": "1 MB"}],
        }
    )
    assert 0.5 + 1 <= result.summary["duration_s"] < 0.5 + 1 + 0.3
    assert result.links["bits"][2] == pytest.approx(5e6, rel=0.05)


def test_edges_keep_their_connections_to_the_cloud():
    far = {"network.links.*.latency": "1 s", "workload.model_size": "10 kB", "protocol.edge_rounds": 1}
    assert run(EDGES, PACKETS, far).summary["duration_s"] == pytest.approx(2 + 1 + 2 * 0.1 / 8, abs=1e-6)


BY_RADIO = RADIO | {"devices.phones.downlink": "4 Mbit/s"}  # slow enough for its acknowledgements not to queue
AMPLIFIER = {"devices.phones.power": {"transmit": {"circuit": "0 W", "efficiency": 0.1}}}  # it draws 1 W


def test_a_radio_is_a_link_at_its_shannon_rate():
    flows = run(BY_RADIO, {"radio.fading": {"coherence": "50 ms"}})
    packets = run(BY_RADIO, {"radio.fading": {"coherence": "50 ms"}, "workload.model_size": "0.8 MB"}, PACKETS)
    assert sorted(lengths_s(packets, "upload")) == pytest.approx(sorted(lengths_s(flows, "upload")), rel=2e-3)


def test_an_amplifier_draws_only_while_packets_are_on_the_air():
    quick = run(BY_RADIO, AMPLIFIER, PACKETS, ONE)
    slow = run(BY_RADIO, AMPLIFIER, PACKETS, ONE, {"devices.phones.latency": "100 ms"})
    assert quick.summary["transmit_j"] == pytest.approx(lengths_s(quick, "upload")[0], rel=1e-3)
    assert lengths_s(slow, "upload")[0] > 1.5 * lengths_s(quick, "upload")[0]
    assert slow.summary["transmit_j"] == pytest.approx(quick.summary["transmit_j"], rel=1e-3)


def test_an_amplifier_empties_a_battery_exactly():
    result = run(
        RADIO, AMPLIFIER, PACKETS, ONE, {"devices.phones.latency": "100 ms", "devices.phones.battery": "0.3 J"}
    )
    assert result.summary["energy_j"] == pytest.approx(0.3, rel=1e-8)
    assert result.summary["failed_updates"] == 1


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"network.links.0.outages": [{"start": "0.1 s"}]}, "down for good"),
        ({"network.links.0.rate": "0 bit/s"}, r"links\.0\.rate`\) is zero"),
        ({"network.links.0.rate": "0.001 bit/s"}, r"links\.0\.rate`\) is too low"),
        ({"network.links.0.loss": 0.99}, r"links\.0\.loss`\) that TCP gives up"),
        ({"devices.phones.uplink": "0 bit/s"}, "uplink` is zero, and TCP needs it"),
    ],
)
def test_a_run_that_cannot_end_names_the_cause(change, cause):
    with pytest.raises(fedtempo.StuckError, match=cause):
        run(behind(latency="10 ms"), change)


# What users are told


@pytest.mark.parametrize(
    ("key", "value"),
    [("links.0.queue", 50), ("links.0.loss", 0), ("links.0.queue", "fq-codel"), ("tcp.congestion", "reno")],
)
def test_what_only_packets_have_is_refused_on_flows(key, value):
    found = mistakes(behind(), {"network.model": "flows", f"network.{key}": value})
    assert "network.model: packets" in found[f"network.{key}"]


@pytest.mark.parametrize(("key", "value"), [("loss", 1), ("loss", 2), ("loss", "1%"), ("queue", 0), ("queue", "red")])
def test_a_senseless_queue_or_loss_is_refused(key, value):
    assert list(mistakes(behind(**{key: value}))) == [f"network.links.0.{key}"]


def test_a_run_of_too_many_packets_is_refused_at_once():
    assert "use flows" in mistakes(PACKETS, {"workload.model_size": "1 TB", "protocol.rounds": 1000})["network.model"]
    with pytest.raises(fedtempo.ScenarioError, match="use flows"):
        uploads(["1000 TB"], [{"rate": "1 Gbit/s"}])


BACKUP = {"traffic": [{"from": "far", "to": "cloud", "size": "100 MB"}]}
SMALL_BATCHES = {
    "workload.split.activation_size": "1 kB",
    "workload.split.client_size": "1 kB",
    "devices.phones.samples": 80,
}


@pytest.mark.parametrize(
    ("changes", "key", "remedy"),
    [
        ([behind(rate="2 Mbit/s", latency="5 ms")], "network.links.0.rate", "4 Mbit/s"),
        ([behind(latency="50 ms", loss=0.02)], "network.links.0.loss", 0),
        ([behind(rate="6 Mbit/s", latency="30 ms", loss=0.01)], "network.links.0.loss", 0),  # busy, but seldom full
        (
            [behind(rate="1 Gbit/s", latency="5 ms"), {"devices.phones.uplink": "1 Mbit/s"}],
            "devices.phones.uplink",
            "2 Mbit/s",
        ),
        ([behind(rate="5 Mbit/s"), SPLIT, SMALL_BATCHES, BACKUP], "network.links.0.queue", "fq-codel"),
    ],
)
def test_explain_names_the_key_that_helps(changes, key, remedy):
    result = run(*changes)
    assert result.explanation.bottleneck.key == key
    assert result.explanation.time["time_s"].sum() == pytest.approx(result.summary["duration_s"])
    assert run(*changes, {key: remedy}).summary["duration_s"] < 0.8 * result.summary["duration_s"]


def test_saved_results_keep_the_model_and_the_counts(tmp_path):
    result = run(behind(latency="50 ms", loss=0.02))
    saved = fedtempo.read(result.save(tmp_path / "run"))
    assert saved.summary["network_model"] == "packets"
    assert saved.summary["lost_packets"] == saved.links["lost_packets"].sum() == saved.devices["lost_packets"].sum() > 0
    assert saved.explanation.bottleneck == result.explanation.bottleneck
    assert run().summary["network_model"] == "flows"


# Any network


def random_link(rng):
    steps_bps = [f"{rng.choice([0, 1, 20])} Mbit/s", "5 Mbit/s"]
    rates = [
        "unlimited",
        "0.3 Mbit/s",
        "5 Mbit/s",
        "80 Mbit/s",
        {"steps": steps_bps, "every": rng.choice(["3 ms", "1 s"])},
    ]
    start_s = rng.uniform(0, 1)
    return {
        "rate": rng.choice(rates),
        "reverse_rate": rng.choice(rates),
        "latency": rng.choice(["0 s", "1 ms", "80 ms"]),
        "queue": rng.choice([1, 4, 50, 1000, "fq-codel"]),
        "loss": rng.choice([0, 0, 0.01, 0.08]),
        "outages": rng.choice([None, [{"start": f"{start_s} s", "end": f"{start_s + rng.uniform(0, 2)} s"}]]),
    }


def check_any_network(seeds):
    for seed in seeds:
        rng = random.Random(seed)
        links = [random_link(rng) for _ in range(rng.randint(1, 3))]
        sizes = [rng.choice([0, 1, 1000, 12_345, 300_000]) for _ in range(rng.randint(1, 12))]
        tcp = {"congestion": rng.choice(["cubic", "reno"]), "header": rng.choice(["0 B", "250 B"])}
        tcp |= {"buffer": rng.choice(["1 kB", "30 kB", "4 MiB"]), "initial_window": rng.choice([1, 10])}
        result = uploads([f"{size} B" for size in sizes], links, seed, **tcp)
        forward = result.links.iloc[::2]
        assert result.traffic["end_s"].notna().all(), seed
        assert (forward["bits"] >= 8 * sum(sizes) * (1 - 1e-9)).all(), seed
        carries_bits = result.links["bits"] >= 1  # acknowledgements without headers take less time than rounding loses
        assert (result.links["utilisation"][carries_bits] <= 1 + 1e-9).all(), seed
        assert result.links["lost_packets"].sum() == result.summary["lost_packets"], seed
        sent_once = sum(max(math.ceil(size / 1000), 1) + 2 for size in sizes)
        assert forward["packets"].iloc[0] <= sent_once + result.summary["resent_packets"], seed
        assert forward["packets"].iloc[-1] >= sent_once - len(sizes), seed


def test_every_byte_gets_through_any_network():
    check_any_network(range(60))


@pytest.mark.slow
def test_many_more_networks():
    check_any_network(range(60, 3000))


def test_rounds_count_the_energy_of_amplifiers_that_are_still_sending():
    uneven = {"devices.phones.position": [["100 m", "0 m"], ["300 m", "0 m"]], "protocol.kind": "async"}
    result = run(BY_RADIO, AMPLIFIER, PACKETS, uneven, {"protocol.buffer": 1})
    assert result.rounds["energy_j"].sum() == pytest.approx(result.summary["energy_j"], rel=1e-9)
