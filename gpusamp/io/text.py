"""Opening users' files, which may be gzipped or pipes, parsing JSON and small tables, and writing text."""

import csv
import gzip
import io
import json
import re
import unicodedata
import zlib
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from decimal import Decimal
from pathlib import Path
from typing import Any, TextIO

from gpusamp.devices import check_memory
from gpusamp.errors import InputError
from gpusamp.io.output import PathLike, atomic, check_output, user_path

Row = tuple[int, list[str]]

STDIN = Path("-")

_QUOTED = re.compile('"[^"]*"')
# A spreadsheet's #REF! is no comment. Group 1 is quoted text, which stays.
_COMMENT = re.compile(r"""^[\s"]*(?:%|#(?![A-Z/0]+[!?]|N/A)).*|("[^"]*")|\s#(?:\s.*|[a-zA-Z].*|$)""")
_DECIMAL = re.compile(r"[-+]?[0-9]{1,18}(\.[0-9]*)?([eE]\+(0[0-9]|1[0-7]))?")
_pipes: ContextVar[dict[Path, bytes]] = ContextVar("pipes")


@contextmanager
def reading(path: PathLike) -> Iterator[Path]:
    """Yield the path to read. Whatever is wrong with the file becomes an `InputError` that names it."""
    name = "standard input" if Path(path) == STDIN else path
    try:
        yield user_path(path)
    except OSError as error:
        raise InputError(f"cannot read {name}: {error.strerror or error}") from error
    except UnicodeDecodeError as error:
        raise InputError(f"cannot read {name}: it is not UTF-8 text; save it as UTF-8") from error
    except InputError as error:
        error.args = (f"{name}: {error}",)
        raise


@contextmanager
def open_text(path: PathLike) -> Iterator[TextIO]:
    """Yield the text of a file as a stream, with errors as in `reading`."""
    with reading(path) as file, _open(file) as stream, io.TextIOWrapper(stream, "utf-8-sig") as text:
        yield text


def read_bytes(file: Path) -> bytes:
    """The whole contents of a file. Call it inside `reading`."""
    pipes = _pipes.get({})
    if file in pipes:
        return pipes[file]
    with _open(file) as stream, io.BytesIO() as buffer:
        while buffer.write(stream.read(2**24)):
            check_memory("reading it", 2 * buffer.tell(), "give a smaller file")
        data = buffer.getvalue()
    if file == STDIN or not file.is_file():
        pipes[file] = data
    return data


def read_text(file: Path) -> str:
    """The whole text of a file. Call it inside `reading`."""
    return read_bytes(file).decode("utf-8-sig")


@contextmanager
def writing(path: PathLike, suffixes: Sequence[str], overwrite: bool) -> Iterator[TextIO]:
    """Check `path` as an output, and yield a UTF-8 stream that becomes that file if the block succeeds."""
    with (
        atomic(check_output(path, suffixes, overwrite=overwrite)) as scratch,
        scratch.open("w", encoding="utf-8", errors="replace", newline="") as file,
    ):
        yield file


@contextmanager
def remembering_pipes() -> Iterator[None]:
    """Within this block, `read_bytes` can read a pipe again, and returns what it read the first time."""
    token = _pipes.set({})
    try:
        yield
    finally:
        _pipes.reset(token)


@contextmanager
def _open(file: Path) -> Iterator[io.BufferedReader | gzip.GzipFile]:
    """Open a file, a pipe or `-` for standard input, and decompress it if it is gzipped."""
    with open(0, "rb", closefd=False) if file == STDIN else file.open("rb") as raw:
        try:
            yield gzip.GzipFile(fileobj=raw) if raw.peek(2).startswith(b"\x1f\x8b") else raw
        except (gzip.BadGzipFile, EOFError, zlib.error) as error:
            raise InputError("the gzip data is damaged or cut short") from error


def parse_json(text: str) -> Any:
    """A JSON document. A repeated key is refused, since one of its values would be lost.

    >>> parse_json('{"k": 2, "k": 3}')
    Traceback (most recent call last):
    gpusamp.errors.InputError: it has the key 'k' twice
    """

    def once_each(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        if len(members := dict(pairs)) < len(pairs):
            raise InputError(f"it has the key {Counter(key for key, _ in pairs).most_common()[0][0]!r} twice")
        return members

    try:
        return json.loads(text, object_pairs_hook=once_each)
    except InputError:
        raise
    except (ValueError, RecursionError) as error:
        raise InputError(f"it is not JSON: {error}") from error


def whole_number(text: str) -> int | None:
    """The integer that `text` spells, or None.

    >>> [whole_number(text) for text in ("07", "7.0", "7.00e+00", "7.5", "seven")]
    [7, 7, 7, None, None]
    """
    return int(number) if _DECIMAL.fullmatch(text) and (number := Decimal(text)) == int(number) else None


def table_rows(text: str) -> list[Row]:
    """The line number and fields of each row, without comments, empty rows and columns, and empty ends.

    The separator is the tab, semicolon or comma of the first line that has one, and else the space.

    >>> table_rows('# roads\\nAyr, Oban  # by sea\\n\\nNew Deer,"Ayr; West",')
    [(2, ['Ayr', 'Oban']), (4, ['New Deer', 'Ayr; West'])]
    """
    if "\0" in text:
        raise InputError("it is not UTF-8 text; save it as UTF-8")
    lines = [_COMMENT.sub(r"\1", line) for line in unicodedata.normalize("NFC", text).splitlines()]
    bare = [_QUOTED.sub("_", line) for line in lines]
    separator = next((mark for line in bare for mark in "\t;," if mark in line.strip()), " ")
    if separator == "\t" and len({line.count("\t") for line in bare if line.strip()}) > 1:
        lines = [re.sub("\t+", "\t", line.strip()) for line in lines]  # these tabs only align the fields
        if not any(re.search(r"\S[^\S\t]+\S", line) for line in bare if "\t" in line.strip()):
            separator = " "  # no field has a space, so tabs and spaces may be mixed
    rows = []
    for number, (line, unquoted) in enumerate(zip(lines, bare, strict=True), 1):
        if '"' in unquoted:
            raise InputError(f"line {number} has a quote that is not closed on that line")
        if separator == " ":
            line = " ".join(line.split())
        elif separator not in unquoted and len(unquoted.split()) > 1:
            raise InputError(
                f"line {number} is separated by spaces, and others by {separator!r}; use one separator, "
                "put quotes around a field that holds either, and start a title with #"
            )
        try:
            fields = [*map(str.strip, next(csv.reader([line], delimiter=separator, skipinitialspace=True)))]
        except csv.Error as error:
            raise InputError(f"line {number}: {error}") from error
        while fields and not fields[-1]:
            fields.pop()
        if fields:
            rows.append((number, fields))
    filled = {column for _, fields in rows for column, field in enumerate(fields) if field}
    return [(number, [field for i, field in enumerate(fields) if i in filled]) for number, fields in rows]
