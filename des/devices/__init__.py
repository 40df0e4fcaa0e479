"""The devices that train.

- `settings`: what a scenario says about a group of them.
- `speeds`: converts between FLOP/s and Hz.
- `names`: what each is called.
- `access`: the rates of their own links, where the scenario gives those.
- `fleet`: all of them as columns of arrays, with their random values drawn.
- `spells`: when each is online, or in contact.
- `presence`: whether they can work at a time in a run.
"""
