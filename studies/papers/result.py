"""The results of a reproduction."""

from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from .claims import Claim


@dataclass
class Findings:
    """What one experiment yields: tables by the name of their file, claims, and notes on what was left out."""

    tables: dict[str, pd.DataFrame] = field(default_factory=dict)
    claims: list[Claim] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


@dataclass(repr=False, eq=False)
class Reproduction:
    """`tables` has the data of each figure and table, under names such as `figure-5`.

    `claims` has the columns `item`, `claim`, `verdict`, `result` and `setting`. `notes` says what was left out.
    """

    paper: str
    tables: dict[str, pd.DataFrame]
    claims: pd.DataFrame
    notes: list[str]
    provenance: dict[str, Any]

    def __repr__(self) -> str:
        return f"Reproduction(paper={self.paper!r}, tables={list(self.tables)}, claims={len(self.claims)})"
