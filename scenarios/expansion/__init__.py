"""Turns the files that a scenario names into plain keys, before the scenario is checked. `core/files/` parses them.

- `expand.py`: the steps in order, with the network's graph and its table of sites.
- `device_tables.py`: a group's table of devices, and the devices' names.
- `subsets.py`: takes some of the devices that a group's files hold.
- `drawing.py`: layouts of stations, and numbers that are drawn from a density.
- `placing.py`: positions from files, in metres.
- `log_clocks.py`: gives the logs one clock.
- `joins.py`: matches the rows of several tables by the names in them.
"""
