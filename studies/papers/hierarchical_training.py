"""Figs. 8 to 11 of the hierarchical paper: training on the timeline that each scheme's plan gives.

The paper names no model, optimiser or partition. The data is dealt evenly here, and trained on by plain SGD.
"""

import numpy as np

from ...scenarios.loader import load
from .bench import Bench, curves, means
from .claims import Claim, interval, within
from .hierarchical import SCENARIO
from .hierarchical_claims import RULES, leads
from .result import Findings

_MODELS = {"mlp": {"name": "mlp", "hidden": [100]}, "lenet": {"name": "lenet"}}


def learning(bench: Bench) -> Findings:
    if not bench.training:
        return Findings(notes=["Figs. 8 to 11 need training; pass --training."])
    data, samples, size = bench.training
    group = load(SCENARIO).devices["devices"]
    common = {
        "learning": {"data": data, "model": _MODELS[size.hierarchical_model], "optimizer": {"name": "sgd", "lr": 0.05}},
        "devices.devices.samples": samples // group.count,
        "protocol.rounds": size.hierarchical_rounds,
    }
    colour = data["name"].startswith("cifar")
    first = 10 if colour else 8
    about, cases = f"Figs. {first} and {first + 1}: training", {rule: {"game.rule": rule} for rule in RULES}
    trained = bench.train(about, SCENARIO, common, cases, size.hierarchical_seeds)
    accuracy, loss = curves(trained, "accuracy"), curves(trained, "test_loss")
    axes = {"rule": RULES, "round": range(1, size.hierarchical_rounds + 1)}
    tables = {
        f"figure-{first}": means(axes, accuracy=accuracy, samples=curves(trained, "samples")),
        f"figure-{first + 1}": means(axes, test_loss=loss),
    }

    points, item, loss_item = 100 * accuracy, f"Fig. {first}", f"Fig. {first + 1}"
    final, setbacks = points[:, -1], np.maximum(-np.diff(points, axis=1), 0).mean(axis=1)
    verdict, lead = leads(final, 0, 2, " points")
    claims = [
        Claim(item, "The altruistic rule ends most accurate", verdict, f"{' / '.join(map(interval, final))}%; {lead}"),
        Claim(
            item, "It learns fastest (by mean accuracy over the rounds)", *leads(points.mean(axis=1), 0, 2, " points")
        ),
        Claim(item, "Bandwidth-only ends least accurate", *leads(final, 3, 2, " points", -1)),
        Claim(item, "Bandwidth-only fluctuates most (by accuracy lost a round)", *leads(setbacks, 3, 2, " points")),
    ]
    if colour:
        gain = final[0] - final[1 + final[1:].mean(axis=1).argmin()]
        claim = "The altruistic rule's greatest gain is about 3 points (2 to 4)"
        claims.append(Claim(item, claim, within(gain, np.full_like(gain, 3), 1), f"{interval(gain, 2, '+')} points"))
    else:
        claim, gap = "Selfish and Pareto end close (within 1 point)", interval(final[1] - final[2], 2, "+")
        claims.append(Claim(item, claim, within(final[1], final[2], 1), f"{gap} points"))
    claims.append(Claim(loss_item, "The altruistic rule ends with the least loss", *leads(loss[:, -1], 0, 3, sign=-1)))
    return Findings(tables, claims)
