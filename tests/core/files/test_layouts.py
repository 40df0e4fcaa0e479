"""Tables with any separator, with a header in a comment or none, as JSON or gzipped, and formats that are not read."""

import gzip
import io
import pickle
import tarfile
import zipfile
from pathlib import Path

import numpy as np
import pytest

from fedtempo.core import inputs
from fedtempo.core.files.naming import COLUMN_NAMES
from fedtempo.core.files.tables import read_table
from fedtempo.core.inputs import InputFile
from fedtempo.core.readers import Context, Number, Quantity
from fedtempo.core.units import Kind

NAMES = ["time (s)", "rate (kbit/s)"]


def table(text, columns=None):
    columns = columns and COLUMN_NAMES.read(columns, Context())
    return read_table(InputFile.of(Path("log"), text), "time", columns=columns)


def times_and_rates(read):
    times_s = read.column("time").floats(Quantity(Kind.TIME))
    return times_s.tolist(), read.column("rate").floats(Quantity(Kind.RATE)).tolist()


@pytest.mark.parametrize(
    ("text", "columns"),
    [
        ("time (s)|rate (kbit/s)\n0|1.5\n2|3\n", None),
        ("Rate over time\n\ntime (s)   rate (kbit/s)\n  0   1.5\n  2     3\n", None),
        ('time_s "cell name" rate_kbps\n0 "a b" 1.5\n2 c 3\n', None),
        ("# time_s,rate_kbps\n0,1.5\n# a pause, of 2 s, here\n2,3\n", None),
        ("# time and rate\n# time_s rate_kbps\n0\t1.5\n2\t3\n", None),
        ("#\ttime_s\trate_kbps\n0\t1.5\n2\t3\n", None),
        ("# columns: time_s, rate_kbps\n0 1.5\n2 3\n", None),
        ("% busy,time_s,rate_kbps\n%1,0,1.5\n%2,2,3\n", None),
        ("# time, as the bus had it\ntime_s;rate_kbps\n0;1,5\n2;3\n", None),
        ("#,time_s,rate_kbps\n1,0,1.5\n2,2,3\n", None),
        ("0,1.5\n2,3", NAMES),
        ("0;1,5\n2;3\n", NAMES),
        ("0,0 1,5\n2,0 3,0\n", NAMES),
        ("A drive\n# by bus\n\n0 1.5 a\n2 3 b\n", NAMES),
        ("when,how fast\n0,1.5\n2,3\n", NAMES),
        ("a_s,b_kbps\n0,1.5\n2,3\n", ["time", "rate"]),
        ("0\t\t1.5\n2\t3\n", NAMES),
        ("a|0|1.5\nb|2|3\n", ["-", *NAMES]),
        ("2030-03-04 08:00:00 0 1.5\n2030-03-04 08:00:02 2 3\n", [None, *NAMES]),
        ("time,clock_s,up_kbps\n9,0,1.5\n9,2,3\n", {"time": "clock_s", "rate": "up"}),
        ('[{"time_s": 0, "rate_kbps": 1.5}, {"rate_kbps": 3, "time_s": 2, "cell": null}]', None),
        ('{"time_s": 0, "rate_kbps": 1.5}\n{"time_s": 2, "rate_kbps": 3}\n', None),
        ('{"time_s": [0, 2], "rate_kbps": [1.5, 3]}', None),
        ('{"time_s": {"0": 0, "1": 2}, "rate_kbps": {"0": 1.5, "1": 3}}', None),
        ('{"name": "bus", "log": [[0, 1.5], [2, 3]]}', NAMES),
    ],
)
def test_every_layout_gives_the_same_table(text, columns):
    assert times_and_rates(table(text, columns)) == ([0, 2], [1500, 3000])


@pytest.mark.parametrize(
    ("text", "columns", "message"),
    [
        ("0,1.5\n2,3\n", None, "has no header; add one, or name its columns"),
        ("#DIV/0!,1.5\n2,3\n", NAMES, "line 1"),
        ("0,1.5\n#####,3\n", NAMES, "line 2"),
        ("when,rate\n0,1.5\n", None, "no column `time`; choose from `when`, `rate`"),
        ("0,1.5\n2,3\n", ["device", *NAMES], "has 2 columns, and `columns` names 3"),
        ("0,1.5\n2,3\n", ["time", "Time"], "twice"),
        ("time_s cell rate_kbps\n0 7 1.5\n2 3\n", None, "line 3: a cell is missing"),
        ("when,rate\n0,1.5\n", {"time": "wehn"}, "did you mean `when`"),
        ("time_s;rate_kbps\n0;1.500\n2;3\n", None, "thousands separator"),
        ("time_s\trate_kbps\n0\t1,500\n2\t3\n", None, "thousands separator"),
        ('[{"time_s": 0},\n{"time_s": }]', None, "line 2: this is not valid JSON"),
    ],
)
def test_a_doubtful_layout_names_the_cause(text, columns, message):
    with pytest.raises(ValueError, match=message):
        times_and_rates(table(text, columns))


@pytest.mark.parametrize("delimiter", [";", "\t", "|", " "])
@pytest.mark.parametrize("mark", ".,")
def test_a_column_read_at_once_is_as_read_cell_by_cell(delimiter, mark):
    numbers = np.random.default_rng(1).uniform(0, 2000, 200).round(3)
    rows = [f"{row}{delimiter}{number}".replace(".", mark) for row, number in enumerate(numbers)]
    column = table("\n".join([f"time{delimiter}share", *rows])).column("share")
    assert column.plain_numbers.tolist() == list(column.values(Number())) == numbers.tolist()


def test_a_gzipped_file_is_its_text_up_to_the_limit(tmp_path, monkeypatch):
    (tmp_path / "a.csv").write_bytes(b"time\n" + b"1\n" * 1000)
    (tmp_path / "a.csv.gz").write_bytes(gzip.compress(b"time\r\n" + b"1\r\n" * 1000))
    assert InputFile.at(tmp_path / "a.csv.gz") == InputFile.at(tmp_path / "a.csv")
    (tmp_path / "cut.gz").write_bytes((tmp_path / "a.csv.gz").read_bytes()[:-9])
    with pytest.raises(ValueError, match="not a whole gzip file"):
        InputFile.at(tmp_path / "cut.gz")
    monkeypatch.setattr(inputs, "LARGEST_FILE_BYTES", 1000)
    with pytest.raises(ValueError, match="over the limit"):
        InputFile.at(tmp_path / "a.csv.gz")


def zipped(entry):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        archive.writestr(entry, "1")
    return content.getvalue()


@pytest.mark.parametrize(
    ("name", "content", "what"),
    [
        ("a.xlsx", zipped("docProps/app.xml"), "a spreadsheet"),
        ("a.csv", zipped("[Content_Types].xml"), "a spreadsheet"),
        ("a.xls", bytes.fromhex("d0cf11e0a1b11ae1"), "a spreadsheet"),
        ("a.zip", zipped("a.csv"), "a zip archive"),
        ("a.tar.gz", gzip.compress(tarfile.TarInfo("a.csv").tobuf()), "an archive"),
        ("a.csv", gzip.compress(b"1"), "a gzip file"),
        ("capacity", pickle.dumps({}), "a pickle"),
        ("a.parquet", b"PAR1\x15\x04", "a Parquet file"),
        ("a.pcap", bytes.fromhex("d4c3b2a102000400"), "a packet capture"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_format_that_is_not_read_is_named(tmp_path, name, content, what):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(ValueError, match=f"is {what}; .* CSV"):
        InputFile.at(tmp_path / name)
