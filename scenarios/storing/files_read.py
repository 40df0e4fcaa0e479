"""Which files a scenario reads, and what it makes of their columns and attributes."""

from copy import deepcopy
from dataclasses import dataclass, replace

from ...channels.traces import TraceFile
from ...core.files.logs import LogFile
from ...core.notes import Columns, Notes
from ...core.sections import sections
from ..schema.scenario import Scenario
from .saving import copies

_AGAINST_ITS_DIRECTION = "as an uplink though iperf3 measured from the server to the client (-R)"


@dataclass(frozen=True)
class FileRead:
    """`used` maps each column, attribute or array to what it was read as. `copy` is its name in a results folder."""

    path: str
    used: dict[str, str]
    ignored: list[str]
    copy: str | None = None


def files_read(scenario: Scenario) -> list[FileRead]:
    """Return one entry for each table, graph, log and archive of arrays, and for any other file that saving copies."""
    notes = Notes(columns=deepcopy(scenario.source.notes.columns))
    for key, section in sections(scenario):
        outline = section.outline() if isinstance(section, LogFile) else None
        if outline:
            notes.used(outline.file, outline.columns.used, outline.columns.ignored)
            if outline.is_to_client and "uplink" in key:
                notes.used(outline.file, {_AGAINST_ITS_DIRECTION: "rate"}, ())
        elif isinstance(section, TraceFile):
            notes.used(section.trace, {"each line": "a packet's time in ms"}, ())
    copied = copies(scenario)
    columns_by_file = dict.fromkeys(copied, Columns()) | notes.columns
    files = []
    for file, columns in columns_by_file.items():
        files.append(FileRead(str(file.path), columns.used, columns.ignored, copied.get(file)))
    of_data = scenario.learning.data.columns_read() if scenario.learning else {}
    files += [FileRead(str(path), columns.used, columns.ignored) for path, columns in of_data.items()]
    return files


def files_read_by_all(scenarios: list[Scenario]) -> list[FileRead]:
    """Return the files of a sweep's points. Only those of the first, which is the one that is saved, have copies."""
    files = {file.path: file for file in files_read(scenarios[0])}
    for scenario in scenarios[1:]:
        for file in files_read(scenario):
            known = files.get(file.path, replace(file, copy=None))
            used = file.used | known.used
            files[file.path] = replace(known, used=used, ignored=[name for name in known.ignored if name not in used])
    return list(files.values())
