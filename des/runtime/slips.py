"""Catches the slips in a protocol's calls that would otherwise give wrong numbers, or an error far from its cause."""

import numpy as np
from numpy.typing import ArrayLike

from ...core.arrays import Ints
from ..kernel.assembler import Program
from ..program import Deadline

_INDICES = np.dtype(np.int64)


def indices(values: ArrayLike, what: str) -> Ints:
    """Return some devices or actors as an array of their numbers."""
    array = np.asarray(values)
    if array.dtype is _INDICES and array.ndim == 1:
        return array
    if array.ndim != 1 or (len(array) and array.dtype.kind not in "iu"):
        raise TypeError(f"{what} must be an array of whole numbers; for a mask, use `np.flatnonzero`")
    return array.astype(np.int64)


def actors_of(program: Program, values: ArrayLike) -> Ints:
    actors = indices(values, "actors")
    extremes = actors.tolist() if len(actors) < 2 else [actors.min().item(), actors.max().item()]
    if extremes and not (extremes[0] in program.actors and extremes[-1] in program.actors):
        raise ValueError("these actors are not the program's; pass those from `add_actors` that its path was made for")
    return actors


def check_deadline(deadline: object) -> None:
    if not isinstance(deadline, Deadline):
        raise TypeError("a deadline must be a `Deadline(time_s)`, from `fedtempo.des.program`")
