"""One box of a report."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from ..charts.timeline import Stop
from ..text.facts import of_files
from ..text.wording import Sheet

MOST_ROWS = 200


class Section(NamedTuple):
    """In `note`, what stands between backticks is code. What a saved figure needs too is in its chart's own note.

    `stops` are the rounds of the timeline, in its section. With `jumps`, a table's first column leads to them.
    """

    title: str
    note: str
    charts: Sequence[Any] = ()
    sheets: Sequence[Sheet] = ()
    facts: Sequence[tuple[str, str]] = ()
    wide: bool = False
    stops: Sequence[Stop] | None = None
    jumps: bool = False


def files(read: Sequence[Mapping[str, Any]]) -> Iterator[Section]:
    """Yield what was made of the files that were read, if any were."""
    if read:
        rows = list(of_files(read[:MOST_ROWS]))
        yield Section("Files", "", sheets=[Sheet(["File", "Columns"], rows, len(read), [False, False])], wide=True)
