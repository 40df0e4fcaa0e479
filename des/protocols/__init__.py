"""Protocols: a class with the keys, and a `play` method that is the server's SimPy process.

- `base.py`: what they all have. `features.py`: what one may declare that it cannot work with.
- `fedavg.py`: the shortest; read it first.
- `hierarchical.py`, with `tiers.py` and `edges.py` (who reports to whom), `branches.py` (what those servers do) and
  `pacing.py` (when their rounds end).
- `split.py` and `hierarchical_split.py`. They share `splitting.py` (keys and checks), `split_training.py` (a round) and
  `split_steps.py` (a device's turn). A device's cut is in `cut_options.py`, `cut_policies.py`, `cut_view.py` and
  `cut_turns.py`.
- `asynchronous.py`, with `dispatch.py` or `hiring.py` (which device works next), `waiting.py` (who could) and
  `pools.py` (whom the selector would choose). They stand on `minima.py` and `high_draws.py`.
- `gossip.py`, with `neighbours.py` (the graph), `exchange.py` (a device's turn) and `mixing.py` (its model).
- `catalogue.py`: imports them, which registers their `kind`.
"""
