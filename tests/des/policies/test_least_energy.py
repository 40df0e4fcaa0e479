"""The energy allocators, as played on the timeline, against a geometric program, a general solver and closed forms."""

import math
import random
from dataclasses import dataclass

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import exp1, lambertw
from support import RADIO, mistakes, run, steps

BITS = 28_100
BAND_HZ = 1e5
DENSITY_W_PER_HZ = 10**-20.4
CAPACITANCE = 1e-28
TURNS = {"radio.sharing": "turns"}
BARRIER = TURNS | {"radio.barrier": True}


@dataclass
class Cell:
    """Devices at random distances, with the gain 1e-12 (100 m / d)^3."""

    distances_m: np.ndarray
    cycles: np.ndarray
    clocks_hz: np.ndarray
    powers_w: np.ndarray

    @staticmethod
    def drawn(seed, count=4):
        rng = np.random.default_rng(seed)
        ranges = ((40, 160), (5e6, 4e7), (1e9, 2e9), (0.01, 0.03))
        distances_m, cycles, clocks_hz, powers_w = (rng.uniform(*each, count) for each in ranges)
        return Cell(distances_m, cycles.round(-4), clocks_hz, powers_w)

    @property
    def gains(self):
        return 1e-12 * (100 / self.distances_m) ** 3

    def settings(self, **allocate):
        return RADIO | {
            "network.nodes.cloud.bandwidth": f"{BAND_HZ} Hz",
            "radio.path_loss.loss": "120 dB",
            "devices.phones.count": len(self.cycles),
            "devices.phones.position": [[f"{each} m", "0 m"] for each in self.distances_m],
            "devices.phones.speed": [f"{each} Hz" for each in self.clocks_hz],
            "devices.phones.radio_power": [f"{each} W" for each in self.powers_w],
            "devices.phones.samples": (self.cycles / 1e4).astype(int).tolist(),
            "devices.phones.power": {"compute": {"capacitance": CAPACITANCE}},
            "workload": {"model_size": f"{BITS} bit", "work_per_sample": "1e4 cycles", "batch": 10_000},
            "protocol.allocate": {"kind": "least-energy"} | allocate,
        }


def optimum_j(cell, round_s=None, weight_w=0.0, way="frequency", **options):
    """Solve it as a geometric program, in which exp(x) - 1 is its series. Units are mJ, mW, GHz and the cell's band."""
    import cvxpy as cp

    count = len(cell.cycles)
    band, upload, power, clock, nats = (cp.Variable(count, pos=True) for _ in range(5))
    length = cp.Variable(pos=True)
    compute = cp.multiply(cell.cycles / 1e9, clock**-1)
    noise = cp.multiply(band, DENSITY_W_PER_HZ * BAND_HZ * 1e3 / cell.gains)
    if options.get("total_w"):
        noise = noise + options["total_w"] * 1e3 / cell.gains
    snr = sum(nats**k / math.factorial(k) for k in range(1, 26))
    limits = [
        BITS * math.log(2) / BAND_HZ <= cp.multiply(nats, cp.multiply(band, upload)),
        cp.multiply(snr, noise) <= power,
        power <= cell.powers_w * 1e3,
        clock <= cell.clocks_hz / 1e9,
        length <= (round_s or 1e3),
    ]
    optional = {
        "max_efficiency": lambda most: nats <= most * math.log(2),
        "min_snr": lambda least: least * noise <= power,
        "min_power_w": lambda least: least * 1e3 <= power,
        "min_clock_hz": lambda least: least / 1e9 <= clock,
        "equal_bands": lambda _: band == 1 / count,
        "equal_clocks": lambda _: clock[1:] == clock[:-1],
        "full_clocks": lambda _: clock == cell.clocks_hz / 1e9,
        "full_powers": lambda _: power == cell.powers_w * 1e3,
    }
    limits += [optional[name](value) for name, value in options.items() if name in optional]
    order = np.argsort(cell.cycles / cell.clocks_hz)
    if way == "frequency":
        limits += [cp.sum(band) <= 1, compute + upload <= length]
    else:
        limits.append(band == 1)
        for place, device in enumerate(order):
            later = order if way == "barrier" else order[place:]
            limits.append(compute[device] + sum(upload[each] for each in later) <= length)
    draw = power / options.get("efficiency", 1)
    if options.get("circuit_w"):
        draw = draw + options["circuit_w"] * 1e3
    energy = cp.sum(cp.multiply(CAPACITANCE * 1e21 * cell.cycles, clock**2) + cp.multiply(draw, upload))
    problem = cp.Problem(cp.Minimize(energy + 1e3 * weight_w * length if weight_w else energy), limits)
    problem.solve(gp=True, solver="CLARABEL")
    return problem.value / 1e3


WAYS = {"frequency": {}, "turns": TURNS, "barrier": BARRIER}
# What each adds to the scenario, and to the program.
VARIANTS = {
    "plain": ({}, {}),
    "interference": ({"radio.interference": "2e-16 W"}, {"total_w": 2e-16}),
    "amplifier": (
        {"devices.phones.power.transmit": {"circuit": "3 mW", "efficiency": 0.4}},
        {"circuit_w": 3e-3, "efficiency": 0.4},
    ),
    "max_efficiency": ({"radio.max_efficiency": 3}, {"max_efficiency": 3}),
    "min_snr": ({"radio.min_snr": "8 dB"}, {"min_snr": 10**0.8}),
    "min_power": ({"protocol.allocate.min_power": "2 mW"}, {"min_power_w": 2e-3}),
    "min_clock": ({"protocol.allocate.min_clock": "0.4 GHz"}, {"min_clock_hz": 4e8}),
    "equal clocks": ({"protocol.allocate.clocks": "equal"}, {"equal_clocks": True}),
    "full clocks": ({"protocol.allocate.clocks": "full"}, {"full_clocks": True}),
    "full powers": ({"protocol.allocate.powers": "full"}, {"full_powers": True}),
}


def check_least_energy(seed, way, variants, round_s):
    cell = Cell.drawn(seed)
    changes = [VARIANTS[name][0] for name in variants]
    options = {key: value for name in variants for key, value in VARIANTS[name][1].items()}
    summary = run(cell.settings(round=f"{round_s} s"), WAYS[way], *changes).summary
    assert summary["duration_s"] <= round_s * (1 + 1e-9)
    assert summary["energy_j"] == pytest.approx(optimum_j(cell, round_s, way=way, **options), rel=2e-5)


@pytest.mark.parametrize("variant", VARIANTS)
@pytest.mark.parametrize("way", ["frequency", "turns"])
def test_least_energy_is_the_optimum(way, variant):
    check_least_energy(1, way, [variant], round_s=0.45)


@pytest.mark.parametrize("way", WAYS)
def test_a_tight_round_meets_the_limits_of_power_and_clock(way):
    fastest = run(Cell.drawn(2).settings(round="1 ms", overrun=True), WAYS[way])
    check_least_energy(2, way, [], round_s=fastest.summary["duration_s"] * 1.02)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(150))
def test_random_problems_are_solved(seed):
    rng = random.Random(seed)
    way = rng.choice(sorted(WAYS))
    variants = rng.sample(sorted(VARIANTS.keys() - {"equal clocks"}), 3)
    idle = {"min_power"} if "full powers" in variants else set()  # such keys are refused
    idle |= {"min_clock"} if "full clocks" in variants else set()
    variants = [name for name in variants if name not in idle]
    changes = [VARIANTS[name][0] for name in variants]
    fastest = run(Cell.drawn(seed).settings(round="1 ms", overrun=True), WAYS[way], *changes)
    check_least_energy(seed, way, variants, fastest.summary["duration_s"] * rng.choice([1.001, 1.05, 1.5, 4]))


def test_equal_bands_are_the_optimum_under_that_rule():
    cell = Cell.drawn(3)
    energy_j = run(cell.settings(round="0.6 s", bands="equal")).summary["energy_j"]
    assert energy_j == pytest.approx(optimum_j(cell, 0.6, equal_bands=True), rel=2e-5)


@pytest.mark.parametrize("weight_w", [1e-3, 1.0])
@pytest.mark.parametrize("way", WAYS)
def test_time_and_energy_is_the_optimum(way, weight_w):
    cell = Cell.drawn(4)
    summary = run(cell.settings(kind="time-and-energy", time_weight=f"{weight_w} W"), WAYS[way]).summary
    cost_j = summary["energy_j"] + weight_w * summary["duration_s"]
    assert cost_j == pytest.approx(optimum_j(cell, None, weight_w, way), rel=2e-5)


def test_time_and_energy_keeps_the_deadline():
    cell = Cell.drawn(4)
    result = run(cell.settings(kind="time-and-energy", time_weight="1 uW"), {"protocol.deadline": "0.5 s"})
    assert result.summary["updates"] == 4
    assert result.summary["energy_j"] == pytest.approx(run(cell.settings(round="0.5 s")).summary["energy_j"])


def test_the_closed_forms_of_tran_and_others():
    cell = Cell.drawn(5)
    weight_w = 2e-3
    noise_w = 1e-16
    allocate = cell.settings(kind="time-and-energy", time_weight=f"{weight_w} W")
    result = run(allocate, BARRIER, {"radio.noise": f"{noise_w} W"})
    compute_s = (np.sum(2 * CAPACITANCE * cell.cycles**3) / weight_w) ** (1 / 3)
    upload_s = BITS * math.log(2) / BAND_HZ / (1 + lambertw((weight_w * cell.gains / noise_w - 1) / math.e).real)
    assert result.devices["compute_s"].to_numpy() == pytest.approx(compute_s, rel=1e-6)
    assert result.devices["transmit_s"].to_numpy() == pytest.approx(upload_s, rel=1e-6)


@pytest.mark.filterwarnings("ignore:Values in x were outside bounds")  # said by the general solver of older SciPy
@pytest.mark.parametrize("ergodic", [False, True])
def test_idle_power_and_the_ergodic_rate_against_a_general_solver(ergodic):
    cell = Cell.drawn(6, count=2)
    idle_w = 1e-3

    def times_s(x):
        band_hz = np.array([x[0], 1 - x[0]]) * BAND_HZ
        snr = x[1:3] * cell.powers_w * cell.gains / (DENSITY_W_PER_HZ * band_hz)
        nats = np.exp(1 / snr) * exp1(1 / snr) if ergodic else np.log1p(snr)
        return cell.cycles / (x[3:5] * cell.clocks_hz), BITS * math.log(2) / (band_hz * nats)

    def energy_mj(x):
        compute_s, upload_s = times_s(x)
        busy_j = CAPACITANCE * cell.cycles * (x[3:5] * cell.clocks_hz) ** 2 + x[1:3] * cell.powers_w * upload_s
        return 1e3 * np.sum(busy_j + idle_w * (x[5] - compute_s - upload_s))

    in_time = {"type": "ineq", "fun": lambda x: x[5] - np.add(*times_s(x))}
    bounds = [(0.01, 0.99)] + [(0.005, 1)] * 4 + [(0, 0.4)]
    best = minimize(energy_mj, [0.5] * 5 + [0.4], method="SLSQP", bounds=bounds, constraints=in_time, tol=1e-12)
    fading = {"radio.fading": {"coherence": "ergodic"}} if ergodic else {}
    result = run(cell.settings(round="0.4 s"), {"devices.phones.power.idle": f"{idle_w} W"}, fading)
    assert result.summary["energy_j"] == pytest.approx(best.fun / 1e3, rel=1e-5)


def test_the_shortest_round_is_that_of_finish_together():
    cell = Cell.drawn(7)
    together_s = run(cell.settings(kind="finish-together")).summary["duration_s"]
    assert run(cell.settings(round="1 ms", overrun=True)).summary["duration_s"] == pytest.approx(together_s)
    assert f"{together_s * 1e3:.6g} ms" in mistakes(cell.settings(round="1 ms"))["protocol.allocate.round"]


@pytest.mark.parametrize("way", WAYS)
def test_the_plan_allows_for_a_radio_downlink(way):
    downlink = {"devices.phones.downlink": "radio", "network.nodes.cloud.radio_power": "0.1 W"}
    result = run(Cell.drawn(8).settings(round="0.8 s"), WAYS[way], downlink, {"devices.phones.latency": "4 ms"})
    assert result.summary["duration_s"] == pytest.approx(0.8)


@pytest.mark.parametrize("way", WAYS)
def test_the_plan_allows_for_downloads_latency_tcp_and_wired_devices(way):
    wired = {"attach": "cloud", "uplink": "1 Mbit/s", "downlink": "1 Mbit/s", "speed": "1 GHz", "samples": 900}
    changes = {
        "devices.phones.downlink": "2 Mbit/s",
        "devices.phones.latency": "4 ms",
        "network.tcp": True,
        "devices.desks": wired | {"power": {"compute": {"capacitance": CAPACITANCE}}},
        "protocol.deadline": "0.8 s",
        "protocol.rounds": 2,
    }
    result = run(Cell.drawn(8).settings(round="0.8 s"), WAYS[way], changes)
    assert result.summary["updates"] == 10
    uploads = steps(result, "upload").query("round == 1")
    assert uploads[uploads["actor"].str.startswith("phones")]["end_s"].max() == pytest.approx(0.8, rel=0.02)
    assert uploads[uploads["actor"].str.startswith("desks")]["end_s"].max() == pytest.approx(0.8)


def test_a_device_that_can_never_finish_is_refused_or_left_out():
    cell = Cell.drawn(9)
    cell.powers_w[0] = 0
    assert "never finish" in mistakes(cell.settings(round="1 s"))["protocol.allocate.round"]
    assert run(cell.settings(round="1 s", overrun=True), {"protocol.deadline": "1 s"}).summary["updates"] == 3
