"""The timeline of a run. Each line below imports only from those above it.

- `program.py`: steps, repeats and deadlines, which is how work is described.
- `kernel/`: plays programs on shared links and cores, compiled.
- `variation.py`, `overhead.py`: the keys of times that vary by round, and of fixed costs.
- `network/`, `availability.py`, `contacts.py`, `devices/`: nodes, links and devices, with their keys.
- `system/`: all of those together, drawn before the clock starts.
- `radio/`: where devices are, how they share a cell, and the rates that follow.
- `work/`: turns a transfer or a training into steps.
- `accounting/`: rounds, updates, seconds and joules.
- `state.py`: a run in progress. `view.py` is what the policies in `selection.py`, `oort.py` and `allocation.py`
  see of it.
- `policies/`: the selectors and allocators of papers on wireless federated learning.
- `runtime/`: the `Federation` that a protocol works with, and what plays a run.
- `protocols/`: who sends what to whom, and when.
- `incentives/`: connects each game to the timeline.
- `combinations.py`, `setup.py`: the scenario's sections together, and the checks between them.
- `stepped_cuts.py`, `stepping.py`: a federation that waits for choices from outside, and its view of cuts.
- `run.py`: one run of a setup. Start reading here, or at `protocols/fedavg.py`.
"""
