"""A game's decisions as they are shown in a terminal."""

from collections.abc import Mapping
from typing import Any

from rich.console import Group, RenderableType

from ...studies.results.tables import device_names
from ..text.games import decided
from .layout import MOST_ROWS, facts, heading, table


def decisions_summary(decisions: Mapping[str, Any], scenario: Any) -> RenderableType:
    found = decided(decisions, device_names(scenario), getattr(scenario.protocol, "edges", ()), MOST_ROWS)
    return Group(heading(found.heading, found.about), facts(found.facts), "", table(found.sheet))
