"""The `columns` key: a list that names a table's columns in order, or a mapping that renames some of its headers."""

from dataclasses import dataclass
from typing import Annotated, Any

from pydantic import GetJsonSchemaHandler

from ..errors import quoted
from ..readers import NAME, Context, JsonSchema, ListOf, Reader
from .delimited import Cells
from .headers import fold, is_called, name_and_unit
from .layouts import no_such_column, with_unit_of

ABOUT_COLUMNS = "Names for the file's columns in order, with `-` for one to skip; or some as `{NAME: HEADER}`."
_SKIPPED = ("-", "_")
_NAMES = ListOf(NAME, "[time (s), rate (Mbit/s)]")


@dataclass(frozen=True)
class Renaming:
    """Each of the `names` replaces one of the file's `own_headers`. A name with no unit keeps the header's."""

    names: tuple[str, ...]
    own_headers: tuple[str, ...]

    def applied(self, file_name: str, headers: Cells) -> Cells:
        """Return the headers renamed. One that had such a name already is set aside."""
        taken = [name_and_unit(name)[0] for name in self.names]
        renamed = [f"unused {header}" if is_called(header, taken) else header for header in headers]
        for name, own in zip(self.names, self.own_headers, strict=True):
            places = [index for index, header in enumerate(headers) if fold(header) == fold(own)]
            places = places or [index for index, header in enumerate(headers) if is_called(header, [fold(own)])]
            if not places:
                raise ValueError(no_such_column(file_name, [own], headers))
            if len(places) > 1:
                raise ValueError(f"{file_name} has two columns named {quoted(own)}; list all names in `columns`")
            renamed[places[0]] = with_unit_of(name, headers[places[0]])
        return tuple(renamed)


ColumnNames = tuple[str, ...] | Renaming  # in a tuple, a column to skip has no name


class _ColumnNamesReader(Reader):
    def read(self, raw: Any, context: Context) -> ColumnNames:
        if isinstance(raw, dict) and raw:
            renaming = Renaming(_NAMES.read(list(raw), context), _NAMES.read(list(raw.values()), context))
            _refuse_repeats(renaming.own_headers)
            return renaming
        if isinstance(raw, list):
            raw = ["-" if name is None else name for name in raw]
        names = tuple("" if name in _SKIPPED else name for name in _NAMES.read(raw, context))
        _refuse_repeats(tuple(filter(None, names)))
        return names

    def write(self, value: ColumnNames) -> Any:
        if isinstance(value, Renaming):
            return dict(zip(value.names, value.own_headers, strict=True))
        return [name or "-" for name in value]

    def schema(self, handler: GetJsonSchemaHandler) -> JsonSchema:
        in_order = {"type": "array", "items": {"type": ["string", "integer", "null"]}, "minItems": 1}
        return {"anyOf": [in_order, {"type": "object", "additionalProperties": NAME.schema(handler)}]}


def _refuse_repeats(names: tuple[str, ...]) -> None:
    folded = list(map(fold, names))
    for name in names:
        if folded.count(fold(name)) > 1:
            raise ValueError(f"has {quoted(name)} twice; give each once")


COLUMN_NAMES = _ColumnNamesReader()
GivenColumns = Annotated[ColumnNames, COLUMN_NAMES]
