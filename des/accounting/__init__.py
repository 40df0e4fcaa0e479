"""What happened in a run.

- `ledger.py`: the rows of rounds and aggregations, and each device's counts.
- `updates.py`: follows each update, so that it counts once as arrived, late, failed or unused.
- `reception.py`: what devices spend on receiving from each other.
- `payments.py`: a game's account, of pay and utility.
- `energy.py`: the energy of each round. `tails.py`: when the radios' tails drew theirs.
- `usage.py`: each device's seconds and joules at the end.
"""
