"""Opening a file, compressed or not, and saying why it cannot be read."""

import csv
import io
import json
import re
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

import pyarrow as pa

from edgewise.errors import EdgewiseError, some

_BGZF_START = re.compile(rb"(?s)\x1f\x8b\x08\x04.{6}\x06\x00BC\x02\x00")
_BGZF_END = bytes.fromhex("1f8b08040000000000ff0600424302001b0003000000000000000000")


@contextmanager
def opened(path: Path, format: str, *errors: type[Exception]) -> Iterator[IO[bytes]]:
    """A file's content, decompressed as its extension says. Failures are `explained`."""
    with explained(path, format, *errors), _open_bytes(path) as file:
        yield file


@contextmanager
def opened_text(path: Path, format: str, newline: str | None = None) -> Iterator[io.TextIOWrapper]:
    """UTF-8, or what the byte-order mark says. The standard library's reader of marks happens to live in `json`."""
    with opened(path, format) as start, opened(path, format) as file:
        yield io.TextIOWrapper(file, json.detect_encoding(start.read(4)), newline=newline)


def _open_bytes(path: Path) -> IO[bytes]:
    if path.suffix.lower() != ".zip":
        is_whole_bgzf(path)
        codec = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd"}.get(path.suffix.lower())
        return pa.input_stream(path, compression=codec)
    with zipfile.ZipFile(path) as archive:
        members = [name for name in archive.namelist() if not name.endswith("/") and not name.startswith("__MACOSX")]
        if len(members) != 1:
            raise EdgewiseError(f"{path} holds {len(members)} files ({some(members)}). Unpack it and name one.")
        return archive.open(members[0])


def is_whole_bgzf(path: Path) -> bool:
    """Whether the file is BGZF. One that was cut between two blocks is valid gzip, and only its end gives it away."""
    with path.open("rb") as file:
        if not _BGZF_START.match(file.read(len(_BGZF_END))):
            return False
        file.seek(max(path.stat().st_size - len(_BGZF_END), 0))
        if file.read() != _BGZF_END:
            raise EdgewiseError(f"{path} is cut short: the end marker of BGZF is missing. Copy or download it again.")
    return True


def bgzf_blocks(path: Path) -> Iterator[bytes]:
    """BGZF, the compression of bgzip, is gzip members of at most 64 KB, each of which states its own size."""
    with path.open("rb", buffering=1 << 20) as file:
        while header := file.read(18):
            size = int.from_bytes(header[16:], "little") + 1
            if not _BGZF_START.match(header) or size < len(_BGZF_END):
                raise OSError(f"no BGZF block starts at byte {file.tell() - len(header):,}")
            yield header + file.read(size - len(header))


@contextmanager
def explained(path: Path, format: str, *errors: type[Exception]) -> Iterator[None]:
    """A failure to read the file becomes a message. `errors` are those that the format's library raises."""
    errors += (OSError, EOFError, zipfile.BadZipFile, csv.Error)
    try:
        yield
    except EdgewiseError:
        raise
    except UnicodeError as error:
        near = error.object[max(error.start - 20, 0) : error.end + 10] if isinstance(error, UnicodeDecodeError) else ""
        raise EdgewiseError(
            f"{path} is not UTF-8 or UTF-16 text (near {near!r}). Save it with the encoding UTF-8 "
            '("CSV UTF-8" in Excel), and give a workbook or compressed file its usual extension.'
        ) from None
    except errors as error:
        said = error.args[0].decode(errors="replace") if error.args and isinstance(error.args[0], bytes) else str(error)
        raise unreadable(path, format, said.removeprefix("Error: ").rstrip(".\n")) from None


def unreadable(path: Path, format: str, problem: object) -> EdgewiseError:
    return EdgewiseError(f"{path} cannot be read as {format}: {problem}. Check that it was saved or downloaded whole.")
