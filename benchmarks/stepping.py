"""Steps a second of a `SteppedRun` with 50 devices and no training, in CPU time."""

import numpy as np
from _timing import cpu_s

import fedtempo

ROUNDS = 3000
CELL = {
    "record": "totals",
    "network": {"area": ["500 m", "500 m"], "nodes": {"station": {"bandwidth": "20 MHz"}}},
    "radio": {"path_loss": {"kind": "urban-macro", "frequency": "2 GHz"}, "noise": "-170 dBm/Hz"},
    "devices": {
        "phones": {
            "count": 50,
            "uplink": "radio",
            "downlink": "50 Mbit/s",
            "radio_power": "23 dBm",
            "speed": {"uniform": ["1 GFLOP/s", "4 GFLOP/s"]},
            "samples": 600,
            "reward_value": "1 J",
            "power": {"compute": "2 W", "idle": "50 mW"},
        }
    },
    "workload": {"model_size": "4 Mbit", "work_per_sample": "15 MFLOP"},
    "protocol": {"kind": "fedavg", "server": "station", "rounds": ROUNDS},
}
WIRED = {"radio": None, "devices.phones.uplink": {"uniform": ["2 Mbit/s", "20 Mbit/s"]}}
FADING = {"radio.fading": {"coherence": "round"}}
PRICE = {"game": {"kind": "flat-price", "price": 1}}
RNG = np.random.default_rng(0)


def costs_at(cut):
    work = {"client_forward": cut, "client_backward": 2 * cut, "server_work": 15 - 3 * cut}
    smashed = dict.fromkeys(["activation_size", "gradient_size"], f"{64 // 2**cut} kbit")
    return {"client_size": f"{cut} Mbit"} | smashed | {key: f"{mflop} MFLOP" for key, mflop in work.items()}


CUTS = {  # a turn has three mini-batches, and so eight transfers
    "network.nodes.station.speed": "50 GFLOP/s",
    "workload": {"batch": 200, "cuts": {cut: costs_at(cut) for cut in (1, 2, 3)}},
    "protocol.kind": "split",
    "protocol.choose_cut": "fastest",
}


def ten(view):
    return {"devices": view.devices[view.round % 5 :: 5]}


def ten_best_with_bands(view):
    return {"devices": view.devices[np.argsort(-view.gains)[:10]], "band_hz": 2e6}


def ten_at_a_price(view):
    return ten(view) | {"price": 0.02}


def random_cuts(view):
    return {"cut": RNG.integers(1, 4, len(view))}


def ten_at_random_cuts(view):
    return ten(view) | {"cut": RNG.integers(1, 4, 10)}


def ten_at_their_fastest_cuts(view):
    best = np.argsort(view.round_s.min(axis=1))[:10]
    return {"devices": view.devices[best], "cut": view.cuts[view.round_s[best].argmin(axis=1)]}


CASES = {
    "given rates, everyone": (WIRED, lambda view: {}),
    "given rates, ten chosen": (WIRED, ten),
    "radio, everyone": ({}, lambda view: {}),
    "radio, ten chosen": ({}, ten),
    "fading, ten by gain, with bands": (FADING, ten_best_with_bands),
    "given rates, a price": (WIRED | PRICE, lambda view: {"price": 0.02}),
    "given rates, ten at a price": (WIRED | PRICE, ten_at_a_price),
    "fading, a price": (FADING | PRICE, lambda view: {"price": 0.02}),
    "given rates, everyone at new cuts": (WIRED | CUTS, random_cuts),
    "given rates, ten at new cuts": (WIRED | CUTS, ten_at_random_cuts),
    "fading, ten at their fastest cuts": (FADING | CUTS, ten_at_their_fastest_cuts),
}

fedtempo.run(fedtempo.load(CELL, {"protocol.rounds": 1}))  # loads the kernel
for title, (changes, choose) in CASES.items():

    def play(changes=changes, choose=choose):
        run = fedtempo.SteppedRun(fedtempo.load(CELL, changes))
        while not run.done:
            run.step(**choose(run.view))

    time_s, _ = cpu_s(play, 2)
    print(f"{title:34}{ROUNDS / time_s:8,.0f} steps/s", flush=True)
