"""Link failures, movement, availability, failures, batteries and TCP, against hand calculations."""

import math

import numpy as np
import pytest
from reference_scenarios import link, network
from support import EDGES, RADIO, mistakes, reference, run, scenario, steps

import fedtempo
from fedtempo.des.system import System

ALONE = {"devices.phones.count": 1}
POWER = {"devices.phones.power": {"compute": "2 W", "transmit": "3 W", "receive": "5 W", "idle": "1 W"}}


def flow_end_s(outages, detour):
    links = [link("a", "b", 8) | {"outages": outages}, *([link("a", "c", 2), link("c", "b", 2)] if detour else [])]
    result = fedtempo.run({"network": network(links), "traffic": [{"from": "a", "to": "b", "size": "24 bit"}]})
    return result.summary["duration_s"], result.links["bits"].tolist()[::2]


def test_traffic_takes_another_route_while_a_link_is_down():
    assert flow_end_s([{"start": "1 s", "end": "5 s"}], detour=True) == (6, [16, 8, 8])
    assert flow_end_s([{"start": "0 s"}], detour=True) == (12, [0, 24, 24])


def test_with_no_other_route_it_waits_or_says_that_it_never_ends():
    assert flow_end_s([{"start": "1 s", "end": "5 s"}, {"start": "4 s", "end": "7 s"}], detour=False) == (9, [24])
    assert flow_end_s([{"start": "3 s"}], detour=False) == (3, [24])
    with pytest.raises(fedtempo.StuckError, match=r"`traffic\[0\]`.*down for good.*network.links.0.outages"):
        flow_end_s([{"start": "1 s"}], detour=False)


def test_devices_and_edges_follow_a_link_that_fails():
    outage = {"network.links.0.outages": [{"start": "0 s", "end": "10 s"}], "protocol.edge_rounds": 1}
    assert run(EDGES, outage).aggregations["time_s"].tolist() == [3, 13, 13]
    assert (
        run(EDGES, outage, {"protocol": {"kind": "fedavg", "server": "cloud", "rounds": 1}}).summary["duration_s"] == 13
    )


def test_a_moving_device_is_handed_over_in_mid_transfer(tmp_path):
    (tmp_path / "route.csv").write_text("time (s),x,y\n0,0,0\n10,1000,0\n")
    road = {
        "network.nodes.far": {"position": ["700 m", "0 m"], "bandwidth": "2 MHz"},
        "network.links": [{"between": ["cloud", "far"], "rate": "8 Mbit/s"}],
        "devices.phones.attach": "nearest",
        "devices.phones.mobility": {"kind": "trace", "file": str(tmp_path / "route.csv")},
        "radio.max_efficiency": 1,
    }
    result = run(RADIO, ALONE, road)
    # 4 s at 1 Mbit/s, then nearer the far cell: 2 s at 2 Mbit/s, and 1 s back over the wire.
    assert (result.summary["duration_s"], result.summary["handovers"]) == (pytest.approx(7), 1)
    assert result.links["bits"].tolist() == [0, 8e6]


def test_the_rate_follows_the_distance(tmp_path):
    (tmp_path / "route.csv").write_text("id,time_s,x,y\ncar,100,1100,0\ncar,0,100,0\n")
    moving = {
        "devices.phones.mobility": {"kind": "trace", "file": str(tmp_path / "route.csv")},
        "radio.noise": "-94 dBm",
    }
    rates_bps = 1e6 * np.log2(1 + 10 / (1 + np.arange(100) / 10) ** 3)
    expected_s = np.interp(8e6, np.append(0, np.cumsum(rates_bps)), np.arange(101))
    assert run(RADIO, ALONE, moving).summary["duration_s"] == pytest.approx(expected_s)


def test_a_device_out_of_range_is_waited_for_while_it_may_come_back(tmp_path):
    def away(last_x):
        (tmp_path / "route.csv").write_text(f"time_s,x,y\n0,9000,0\n50,9000,0\n50.5,{last_x},0\n")
        mobility = {"kind": "trace", "file": str(tmp_path / "route.csv")}
        return run(
            RADIO, ALONE, {"devices.phones.mobility": mobility, "radio.min_snr": "0 dB", "radio.max_efficiency": 1}
        )

    assert away(100).summary["duration_s"] == pytest.approx(59)
    with pytest.raises(fedtempo.StuckError, match="min_snr"):
        away(9000)


def test_random_waypoints_stay_in_the_area_at_their_speed():
    walk = {"kind": "random-waypoint", "velocity": "36 km/h", "pause": "5 s"}
    changes = {"network.area": ["300 m", "100 m"], "devices.phones.mobility": walk, "devices.phones.count": 200}
    ((_, mover),), ((_, other),) = (System(scenario(changes)).fleet.movers() for _ in range(2))
    track_m = np.array([mover(time_s) for time_s in np.arange(0, 600, 0.25)])
    speeds = np.linalg.norm(np.diff(track_m, axis=0), axis=2) / 0.25
    assert ((track_m >= 0) & (track_m <= [300, 100])).all()
    assert speeds.max() == pytest.approx(10)
    assert speeds.mean() == pytest.approx(10 * 11.0 / (11.0 + 5), rel=0.03)  # the mean leg in this area is 110 m
    np.testing.assert_allclose(other(599.75), track_m[-1])


def online(tmp_path, text, **more):
    (tmp_path / "online.csv").write_text("device,start (s),end (s)\n" + text)
    return {"devices.phones.availability": {"kind": "trace", "file": str(tmp_path / "online.csv"), **more}}


def test_a_device_that_goes_offline_loses_its_update_and_the_server_waits_for_someone(tmp_path):
    result = run(POWER, online(tmp_path, "a,0,2\na,1,3\nb,0,1.5\nb,10,20\n"), {"protocol.rounds": 2})
    columns = ["end_s", "participants", "updates", "failed_updates"]
    assert result.rounds[columns].values.tolist() == [[3, 2, 1, 1], [13, 1, 1, 0]]
    assert result.devices[["wasted_s", "wasted_j"]].values.tolist() == [[0, 0], [1.5, 6]]


def test_a_log_of_availability_may_repeat(tmp_path):
    result = run(ALONE, online(tmp_path, "0,0,2\n0,9,10\n", repeat="10 s"), {"protocol.rounds": 3})
    assert result.rounds[["end_s", "updates"]].values.tolist() == [[2, 0], [12, 1], [22, 1]]
    assert "has 3 devices" in mistakes(online(tmp_path, "a,0,1\nb,0,1\nc,0,1\n"))["devices.phones.availability"]


def test_on_off_devices_are_online_and_fail_as_often_as_theory_says():
    spells = {"kind": "on-off", "mean_online": "30 s", "mean_offline": "10 s"}
    rounds = run({"devices.phones.availability": spells, "devices.phones.count": 4000, "protocol.rounds": 20}).rounds
    assert rounds["participants"].tolist() == pytest.approx([3000] * 20, rel=0.04)
    assert rounds["failed_updates"].sum() / rounds["participants"].sum() == pytest.approx(1 - math.exp(-0.1), rel=0.05)


def test_devices_fail_with_their_probability_somewhere_on_the_way():
    summary = run(
        {"devices.phones.failure_probability": 0.2, "devices.phones.count": 5000, "protocol.rounds": 4}
    ).summary
    assert summary["failed_updates"] == pytest.approx(4000, rel=0.05)
    assert summary["wasted_s"] / summary["failed_updates"] == pytest.approx(1.5, rel=0.04)


def test_a_battery_runs_out_in_mid_step_and_the_device_then_draws_nothing():
    result = run(POWER, {"devices.phones.battery": ["16 J", "100 J"], "protocol.rounds": 3})
    assert result.devices["energy_j"].tolist() == pytest.approx([16, 30])
    assert result.devices["battery_used"].tolist() == pytest.approx([1, 0.3])
    assert result.devices["empty_at_s"].tolist() == pytest.approx([4.5, np.nan], nan_ok=True)
    assert result.rounds["energy_j"].tolist() == pytest.approx([20, 16, 10])
    assert result.rounds["participants"].tolist() == [2, 2, 1]
    assert result.devices["wasted_j"].tolist() == pytest.approx([6, 0])


def test_a_battery_also_runs_out_while_idle():
    devices = run(POWER, {"devices.phones.battery": ["12 J", "1 kJ"], "devices.phones.samples": [10, 100]}).devices
    assert devices.loc[0, ["energy_j", "idle_j", "idle_s", "empty_at_s"]].tolist() == pytest.approx([12, 2, 9, 5])


@pytest.mark.parametrize("protocol", [{}, {"protocol.kind": "async"}, EDGES])
def test_a_run_with_nobody_left_says_so_or_ends_there(protocol):
    dying = POWER | protocol | {"devices.phones.battery": "25 J", "protocol.rounds": 50}
    with pytest.raises(fedtempo.StuckError, match=r"no device is left.*`phones\[0\]`.*devices.phones.battery"):
        run(dying)
    summary = run(dying, {"protocol.stop_when_empty": True}).summary
    assert (summary["ended_early"], summary["empty_batteries"], summary["duration_s"]) == (True, 2, pytest.approx(7))


@pytest.mark.parametrize(("tail_s", "expected_s"), [(0.5, 0.5 + 0.5), (5, 1 + 5), (50, 1 + 9)])
def test_the_radios_tail_lasts_until_its_time_or_the_next_transfer(tail_s, expected_s):
    tail = {"devices.phones.power": {"tail": "2 W", "tail_time": f"{tail_s} s"}, "devices.phones.samples": [10, 100]}
    result = run(tail)
    assert result.devices["tail_j"][0] == result.devices["energy_j"][0] == pytest.approx(2 * expected_s)
    assert result.rounds["energy_j"].sum() == pytest.approx(result.summary["energy_j"])


def test_the_tail_drains_the_battery():
    tail = {"devices.phones.power": {"tail": "4 W", "tail_time": "0.25 s", "compute": "2 W"}}
    devices = run(tail, {"devices.phones.battery": ["0.6 J", "2 J"]}).devices
    assert devices["empty_at_s"].tolist() == pytest.approx([1.1, 1.5])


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


# The upload reaches its cell at 8 s, and then takes 80 s over the wire.
SLOW_RELAY = (
    RADIO
    | ALONE
    | {
        "radio.max_efficiency": 1,
        "network.nodes.far": {"position": ["700 m", "0 m"], "bandwidth": "1 MHz"},
        "network.links": [
            {"between": ["cloud", "far"], "rate": {"steps": ["1e15 bit/s"] + ["100 kbit/s"] * 999, "every": "1 s"}}
        ],
        "protocol.server": "far",
    }
)


@pytest.mark.parametrize("outage", [{}, {"network.links.0.outages": [{"start": "20 s", "end": "25 s"}]}])
def test_a_relay_stays_with_its_station_when_the_device_moves_on(tmp_path, outage):
    (tmp_path / "route.csv").write_text("time_s,x,y\n10,100,0\n11,700,0\n")
    moving = {
        "devices.phones.attach": "nearest",
        "devices.phones.mobility": {"kind": "trace", "file": str(tmp_path / "route.csv")},
    }
    result = run(SLOW_RELAY, moving, outage)
    assert (result.summary["duration_s"], result.summary["handovers"]) == (pytest.approx(88 + 5 * len(outage)), 1)
    assert result.links["bits"].tolist() == pytest.approx([8e6, 8e6])


def test_an_update_that_has_reached_its_station_arrives(tmp_path):
    assert run(SLOW_RELAY, online(tmp_path, "0,0,9\n")).summary["updates"] == 1
    summary = run(SLOW_RELAY, {"devices.phones.battery": "2 J", "devices.phones.power.idle": "0.1 W"}).summary
    assert (summary["updates"], summary["energy_j"], summary["empty_batteries"]) == (1, pytest.approx(2), 1)


def test_a_transfer_that_starts_as_a_link_fails_has_the_new_paths_latency():
    links = [link("cloud", "a", 8e6) | {"outages": [{"start": "3 s"}]}, link("cloud", "b", 8e6, 2), link("b", "a", 8e6)]
    result = run(ALONE, {"network": network(links), "devices.phones.attach": "a", "protocol.rounds": 2})
    assert result.rounds["end_s"].tolist() == [3, 10]


def test_a_log_must_say_whose_rows_it_holds_and_when_the_run_starts(tmp_path):
    def refusal(text, **more):
        (tmp_path / "log.csv").write_text(text)
        return {
            "devices.phones.availability": {
                "kind": "trace",
                "file": str(tmp_path / "log.csv"),
                "time_unit": "s",
                **more,
            }
        }

    assert "which device" in mistakes(refusal("who,start,end\na,0,9\nb,0,1\n"))["devices.phones.availability.file"]
    dated = "client_id,start,end\n1,1700000000,1700000009\n2,1699999990,1700000001\n"
    assert "`time_zero: 1699999990 s`" in mistakes(refusal(dated))["devices.phones.availability.file"]
    assert run(refusal(dated, time_zero="1700000000 s")).rounds[["end_s", "updates"]].values.tolist() == [[3, 1]]


def test_updates_left_in_a_buffer_are_wasted():
    buffered = {"protocol.kind": "async", "protocol.buffer": 9, "protocol.stop_when_empty": True}
    summary = run(POWER, buffered, {"devices.phones.battery": "25 J"}).summary
    assert (summary["rounds"], summary["wasted_j"]) == (0, pytest.approx(50))
