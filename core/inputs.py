"""The text files that a scenario reads."""

import gzip
import hashlib
import io
import re
import zlib
from dataclasses import dataclass, field
from pathlib import Path

LARGEST_FILE_BYTES = 256 * 2**20
# The name that a file's copy has in a results folder.
COPY = re.compile(r"input-(?P<checksum>[0-9a-f]{16})-(?P<name>[\w.-]*)")
TEXT_FORMATS = "tables such as CSV, the logs of Mahimahi, iperf3, ns-2 and SUMO, and graphs as GraphML, GML or JSON"
# Formats that are not read: how their files begin, what they are, and what to do with them.
_UNREAD = (
    (rb"PK\x03\x04.*(?:xl/|\[Content_Types|\.spreadsheet)|\xd0\xcf\x11\xe0", "a spreadsheet", "save its sheet as CSV"),
    (rb"PK\x03\x04.*\.npy|\x93NUMPY", "a NumPy file", "write it as CSV, with `numpy.savetxt`"),
    (rb"PK\x03\x04", "a zip archive", "unpack it"),
    (rb"\x1f\x8b", "a gzip file", "end its name in `.gz`"),
    (rb"BZh\d1AY|\xfd7zXZ|7z\xbc\xaf|\x28\xb5\x2f\xfd|Rar!\x1a|.{257}ustar[\0 ]", "an archive", "unpack it"),
    (rb"PAR1\x15", "a Parquet file", "write it as CSV, with pandas' `to_csv`"),
    (rb"ARROW1\0", "a Feather file", "write it as CSV, with pandas' `to_csv`"),
    (rb"\x80[\x02-\x05]", "a pickle", "opening one can run code, so load it yourself and write it as CSV"),
    (rb"[\xd4\x4d][\xc3\x3c]\xb2\xa1|\xa1\xb2[\xc3\x3c]|\n\r\r\n.{4}M<", "a packet capture", "sum it into rates"),
    (rb"MATLAB \d\.\d MAT", "a MATLAB file", "write it as CSV, with `writetable`"),
    (rb"\x89HDF", "an HDF5 file", "write it as CSV"),
    (rb"SQLite format 3\0", "an SQLite database", "export its table as CSV"),
    (rb"%PDF-", "a PDF document", "get its numbers as CSV"),
)
_SPREADSHEETS = (".xlsx", ".xlsm", ".xlsb", ".ods", ".numbers")  # zip archives, whose first entry may be any


def unpacked(path: Path) -> Path:
    """Return the path without a last `.gz`."""
    return path.with_suffix("") if path.suffix.lower() == ".gz" else path


def read_text(path: Path, formats: str = "plain text") -> str:
    """Return the text of a UTF-8 file, which may be gzipped, or raise a ValueError that names the `formats` read."""
    try:
        if not path.is_file():
            raise ValueError(f"there is no file `{path}`; paths are relative to the scenario file")
        content = _content(path)
        _refuse_unread_format(path, content[:1024], formats)
        return io.TextIOWrapper(io.BytesIO(content), "utf-8-sig").read()
    except (gzip.BadGzipFile, EOFError, zlib.error):
        raise ValueError(
            f"`{path.name}` is not a whole gzip file; copy it again, or drop `.gz` if it is text"
        ) from None
    except UnicodeDecodeError:
        raise ValueError(f"`{path.name}` is not UTF-8 text; save it as UTF-8") from None
    except OSError as error:
        raise ValueError(f"cannot read `{path}`: {error.strerror}") from None


def _content(path: Path) -> bytes:
    too_large = ValueError(f"`{path.name}` is over the limit of {LARGEST_FILE_BYTES >> 20} MiB; shorten it")
    if path.stat().st_size > LARGEST_FILE_BYTES:
        raise too_large
    if unpacked(path) == path:
        return path.read_bytes()
    content = bytearray()
    with gzip.open(path) as file:
        while chunk := file.read(2**20):
            content += chunk
            if len(content) > LARGEST_FILE_BYTES:
                raise too_large
    return bytes(content)


def _refuse_unread_format(path: Path, start: bytes, formats: str) -> None:
    for signature, what, remedy in _UNREAD:
        if re.match(signature, start, re.DOTALL):
            if path.suffix.lower() in _SPREADSHEETS:
                _, what, remedy = _UNREAD[0]
            raise ValueError(f"`{path.name}` is {what}; {remedy}. What is read here, also gzipped: {formats}")


@dataclass(frozen=True)
class InputFile:
    """A file as it was when the scenario was loaded. Files with the same ending, `.gz` aside, and text are equal."""

    path: Path = field(compare=False)
    text: str = field(compare=False, repr=False)
    checksum: str
    suffix: str

    @staticmethod
    def at(path: Path, formats: str = TEXT_FORMATS) -> "InputFile":
        """Read a file. A copy in a results folder must still have the checksum that is in its name."""
        file = InputFile.of(path, read_text(path, formats))
        copy = COPY.fullmatch(path.name)
        if copy and copy["checksum"] != file.checksum:
            remedy = "restore it, or give it another name if you have changed it on purpose"
            raise ValueError(f"`{path.name}` is not the copy that was saved under this name; {remedy}")
        return file

    @staticmethod
    def of(path: Path, text: str) -> "InputFile":
        checksum = hashlib.blake2b(text.encode(), digest_size=8).hexdigest()
        return InputFile(path, text, checksum, unpacked(path).suffix.lower())
