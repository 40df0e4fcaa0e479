"""The kernel against a naive solver in exact fractions, on random graphs."""

import math
import random
from fractions import Fraction
from itertools import pairwise

import networkx as nx
import numpy as np
import pytest
from oracle import Actor, Cycle, Transfer, simulate

from fedtempo.channels.traces import Trace
from fedtempo.des.kernel.simulation import Simulation
from fedtempo.des.program import Outcome, State, Step

UNTIL = Fraction(40)


def random_case(seed):
    """Round numbers make ties and equal caps common; every third case has none. All are exact as floats."""
    rng = random.Random(seed)
    grain = 1024 if seed % 3 == 0 else rng.choice([1, 2])

    def number(low, high):
        return Fraction(rng.randint(low * grain, high * grain), grain)

    def rate(varying=0.2):
        if rng.random() < varying:
            return Cycle([number(1, 8) * (rng.random() > 0.25) for _ in range(rng.randint(2, 4))], number(1, 3) / 2)
        return number(1, 12)

    graph = nx.connected_watts_strogatz_graph(rng.randint(3, 8), rng.choice([2, 2, 3]), 0.5, seed=seed).to_directed()
    resource_of = {link: k for k, link in enumerate(graph.edges)}
    capacities = [*(rate() for _ in resource_of), Fraction(1)]
    popular = number(1, 3)
    hub = rng.random() < 0.5

    def transfer():
        work = number(0, 12)
        delay = number(0, 2) * (rng.random() < 0.3)
        draw = rng.random()
        if draw < 0.1:
            return Transfer(work, (), rate(0.5), delay)
        if draw < 0.25:
            return Transfer(work, (len(resource_of),), rate(0.5), delay, air=True)
        source, target = rng.sample(list(graph), 2)
        path = nx.shortest_path(graph, source, 0 if hub and source else target)
        cap = rng.choice([None, popular, popular, rate(0.4), rate(0.4)])
        return Transfer(work, tuple(resource_of[link] for link in pairwise(path)), cap, delay)

    actors = []
    for _ in range(rng.randint(1, 16)):
        start = number(0, 6) * (rng.random() < 0.6)
        cancel_at = start + number(1, 8) if rng.random() < 0.25 else None
        actors.append(Actor(start, [transfer() for _ in range(rng.randint(1, 4))], cancel_at))
    changes = {(number(0, 20), rng.randrange(len(resource_of))): number(1, 12) * (rng.random() > 0.3) for _ in range(5)}
    return actors, capacities, [(*key, capacity) for key, capacity in changes.items()], popular


def crowded_case(seed, most_edges=26):
    """So many routes behind one or two busy links that they are bundled, some by way of regions and side links."""
    rng = random.Random(seed)
    grain = rng.choice([1, 2, 16])

    def number(low, high):
        return Fraction(rng.randint(low * grain, high * grain), grain)

    def rate(low, high, varying=0.1):
        if rng.random() < varying:
            return Cycle([number(low, high) * (rng.random() > 0.15) for _ in range(3)], number(2, 6) / 2)
        return number(low, high)

    edges = rng.randint(14, most_edges)
    regions = rng.choice([0, 2, 5, 8, edges // 3])
    core, other_core = edges + regions, edges + regions + 1
    core_rate = rate(edges, 3 * edges, 0.3)
    capacities = [rate(1, rng.choice([3, 12])) for _ in range(edges)]
    capacities += [rate(edges // regions, 4 * edges // regions) for _ in range(regions)]
    capacities += [core_rate, rng.choice([core_rate, rate(edges, 4 * edges)])]
    beyond = rng.choice([[(core,)], [(core,)], [(core, other_core)], [(core,)] * 6 + [(other_core,), ()]])
    popular = number(1, 2)

    def transfer(edge):
        path = (edge, *([edges + edge % regions] if regions else []), *rng.choice(beyond))
        cap = rng.choice([None, None, popular, rate(1, 3), rate(1, 6)])
        return Transfer(number(1, 8), path[rng.random() < 0.05 :] or path, cap, number(0, 1) * (rng.random() < 0.2))

    actors = []
    for index in range(rng.randint(edges, 2 * edges)):
        start = number(0, 4) * (rng.random() < 0.4)
        cancel_at = start + number(1, 8) if rng.random() < 0.1 else None
        actors.append(Actor(start, [transfer(index % edges) for _ in range(rng.randint(1, 2))], cancel_at))
    changes = {(number(0, 8), rng.choice([core, rng.randrange(core)])): number(0, 2 * edges) for _ in range(2)}
    return actors, capacities, [(*key, capacity) for key, capacity in changes.items()], popular


def as_rate(rate):
    if isinstance(rate, Cycle):
        starts_s = np.arange(len(rate.rates)) * float(rate.every)
        return Trace(starts_s, np.array(rate.rates, float), len(rate.rates) * float(rate.every))
    return math.inf if rate is None else float(rate)


def play(actors, capacities, changes, popular):
    sim = Simulation(record=True)
    engine = sim.engine
    routes = {}
    left = {}
    for capacity in capacities:
        engine.add_resource(as_rate(capacity))

    def step(me, transfer):
        limit = float(popular) if transfer.cap == popular and transfer.resources and not transfer.air else math.inf
        key = transfer.resources, limit, transfer.air
        routes[key] = routes[key] if key in routes else engine.add_route(*key)
        cap = as_rate(transfer.cap)
        rate = {"trace": engine.add_traces([cap])[0]} if isinstance(cap, Trace) else {"cap": cap}
        route_table = engine.add_route_table(me, route=routes[key], latency_s=float(transfer.delay), **rate)
        return Step("send", State.TRANSMIT, route_table, float(transfer.work))

    def act(actor):
        yield sim.alarm(float(actor.start))
        me = everyone[actors_index[id(actor)]][None]
        job = sim.submit(engine.program([step(me, transfer) for transfer in actor.transfers]), me)
        yield sim.alarm(float(actor.cancel_at or UNTIL))
        if not job.triggered:
            left[int(me[0])] = engine.cancel(me, Outcome.FAILED)[0]

    def change(time, k, capacity):
        yield sim.alarm(float(time))
        engine.set_capacity(k, float(capacity))

    everyone = engine.add_actors(len(actors))
    actors_index = {id(actor): i for i, actor in enumerate(actors)}
    processes = [sim.process(act(actor)) for actor in actors] + [sim.process(change(*each)) for each in changes]
    sim.run(sim.all_of(processes))
    return np.concatenate([*engine.log()]), left


def check(seed, make_case=random_case):
    actors, capacities, changes, popular = make_case(seed)
    log, left = play(actors, capacities, changes, popular)
    simulate(actors, capacities, changes, UNTIL)
    for i, actor in enumerate(actors):
        ends_s = log["end_s"][(log["actor"] == i) & log["finished"]]
        assert ends_s.tolist() == pytest.approx([float(end) for end in actor.ends], rel=1e-11), f"seed {seed}"
        if len(actor.ends) < len(actor.transfers):
            assert left[i] == pytest.approx(float(actor.left), rel=1e-9), f"seed {seed}"


@pytest.mark.parametrize("first_seed", range(0, 400, 100))
def test_random_graphs_match_exact_fractions(first_seed):
    for seed in range(first_seed, first_seed + 100):
        check(seed)


@pytest.mark.parametrize("seeds", [range(20), pytest.param(range(20, 400), marks=pytest.mark.slow)])
def test_many_routes_behind_one_link_match_exact_fractions(seeds):
    for seed in seeds:
        check(seed, crowded_case)


def test_bundles_change_neither_the_ends_of_steps_nor_how_long_they_were_held_back(monkeypatch):
    cases = [crowded_case(seed, most_edges=90) for seed in range(30)]
    bundled = [play(*case)[0] for case in cases]
    monkeypatch.setattr("fedtempo.des.kernel.resources.FEWEST_TO_BUNDLE", math.inf)
    for case, log in zip(cases, bundled, strict=True):
        plain = play(*case)[0]
        assert log["actor"].tolist() == plain["actor"].tolist()
        assert log["end_s"] == pytest.approx(plain["end_s"], rel=1e-10)
        # Where a cap equals the level, rounding decides which of them holds a task back.
        assert np.isclose(log["shared_s"], plain["shared_s"], rtol=1e-9, atol=1e-9).mean() > 0.8


@pytest.mark.slow
def test_many_more_random_graphs_match_exact_fractions():
    for seed in range(400, 10_000):
        check(seed)
