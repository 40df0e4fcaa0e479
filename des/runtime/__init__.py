"""What plays a run, and what a protocol works with.

- `timeline.py`: starts the processes and runs the clock. `results.py`: what that leaves behind.
- `until.py`: ending a run at a time.
- `federation.py`: a protocol's one counterpart. It hands each call on to one of
  `participants.py` (who takes part), `cells.py` (their bands), `models.py` (versions of the model) and
  `round_book.py` (the rounds' rows).
- `single_turns.py`: turns that start one at a time, without a process for each.
- `local_steps.py`: the steps that an allocator sets. `frozen_weights.py`: what each device downloads only once.
- `server_overheads.py`: the time that an aggregation takes. `memory.py`: who can hold what it trains.
- `settings.py`: the keys that every protocol has. `mechanism.py`: how a game plans the rounds.
- `disruptions.py`, `traffic.py`: the processes beside the protocol's.
- `limits.py`, `slips.py`, `stalls.py`: why a run is refused, or cannot finish.
"""
