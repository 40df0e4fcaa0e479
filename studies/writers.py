"""Tables to files, at full precision."""

from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv, parquet

from .events import event_parts
from .tables import Columns

if TYPE_CHECKING:
    from ..des.timeline import Timeline


def write_csv(columns: Columns, path: Path) -> None:
    table = pa.table({name: _column(values) for name, values in columns.items()})
    with path.open("wb") as file:
        csv.write_csv(table, file, csv.WriteOptions(quoting_header="none"))


def _column(values: Any) -> pa.Array:
    if values.dtype != object:
        return pa.array(values, from_pandas=True)  # NaN becomes an empty cell
    # A leading apostrophe keeps a spreadsheet from running a name as a formula.
    return pc.replace_substring_regex(pa.array(values, pa.string()), r"^(\s*[=+\-@])", r"'\1")


def write_events(timeline: "Timeline", path: Path) -> None:
    with ExitStack() as stack:
        writer = None
        for part in event_parts(timeline):
            repeating = [name for name in part.column_names if name not in ("start_s", "end_s")]
            writer = writer or stack.enter_context(parquet.ParquetWriter(path, part.schema, use_dictionary=repeating))
            writer.write_table(part)
