"""CPU time of `fedtempo.solve`, for both games."""

import statistics

from _timing import cpu_s

import fedtempo

EDGES = [f"edge-{k}" for k in range(20)]
# The band grows with the devices, and congestion is scaled so that an edge's best band does too.
CITY = {
    "devices.devices.count": 1000,
    "network.nodes": {name: {} for name in ["cloud", *EDGES]},
    "network.links": [{"between": ["cloud", edge], "rate": "unlimited"} for edge in EDGES],
    "protocol.edges": EDGES,
    "game.total_bandwidth": "417 MHz",
    "game.congestion": {"uniform": [0.05 * 0.06**2.5, 0.15 * 0.06**2.5]},
}
UNLIKE = {"devices.clients.speed": {"uniform": ["1 GHz", "2 GHz"]}, "devices.clients.samples": {"uniform": [10, 200]}}
CASES = [
    ("coalitions, 12 devices", "hfl-incentives", {}, 200),
    ("  printed form", "hfl-incentives", {"game.form": "printed"}, 200),
    ("  gradient projection", "hfl-incentives", {"game.bandwidth": "gradient"}, 200),
    ("  search", "hfl-incentives", {"game.rule": "search"}, 20),
    ("coalitions, 1,000 devices, 20 edges", "hfl-incentives", CITY, 5),
    ("  search", "hfl-incentives", CITY | {"game.rule": "search"}, 1),
    ("split, 5 clients", "sfl-incentives", {}, 20),
    ("  cvxpy", "sfl-incentives", {"game.solver": "cvxpy"}, 3),
    ("  with a deadline", "sfl-incentives", {"game.deadline": "6 h"}, 1),
    ("split, 1,000 capped clients", "sfl-incentives", UNLIKE | {"devices.clients.count": 1000}, 5),
    (
        "split, 100,000 clients, fixed reward",
        "sfl-incentives",
        UNLIKE | {"devices.clients.count": 100_000, "game.reward": 400},
        3,
    ),
]

for title, name, changes, seeds in CASES:
    scenarios = [fedtempo.load(name, changes | {"seed": seed}) for seed in range(100, 100 + seeds)]
    fedtempo.solve(scenarios[0])
    times_ms = [1e3 * cpu_s(lambda scenario=scenario: fedtempo.solve(scenario), 1)[0] for scenario in scenarios]
    print(f"{title:40}{statistics.median(times_ms):10.2f} ms, at most {max(times_ms):.2f}")
