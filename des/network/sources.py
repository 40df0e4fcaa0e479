"""What graph files and tables of base stations have in common: each becomes plain scenario data."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from ...core.errors import Mistake
from ...core.files.geography import (
    Points,
)
from ...core.inputs import InputFile
from ...core.notes import Columns
from ...core.params import Params
from ...core.readers import (
    mistakes_in,
)


@dataclass
class Parts:
    """Plain `nodes` and `links`, and the positions of some of the nodes. `columns` are those of the `file`."""

    file: InputFile | None
    columns: Columns = field(default_factory=Columns)
    nodes: dict[str, dict[str, Any]] = field(default_factory=dict)
    links: list[dict[str, Any]] = field(default_factory=list)
    placed: list[tuple[list[str], Points]] = field(default_factory=list)


class PartsSource(Params):
    """A section that names a file of nodes. What is wrong with the file is a mistake of the section."""

    @property
    def parts(self) -> Parts:
        raise NotImplementedError

    def conflicts(self) -> Iterable[Mistake]:
        try:
            _ = self.parts
        except ValueError as error:
            yield from mistakes_in(error)
