"""The JSON records of a file or a pipe: one to a line, or in indented documents and arrays."""

import codecs
import json
import re
from collections import deque
from collections.abc import Iterable, Iterator
from io import BufferedIOBase, BytesIO
from itertools import chain, islice
from typing import Any, NamedTuple

from fhgraph.datasets import compressed, unsupported
from fhgraph.errors import InputError

MAX_RECORD_BYTES = 256 << 20
_DECODER = json.JSONDecoder()
_CONTENT = re.compile(r"[^\s\ufeff]|\Z")


class Record(NamedTuple):
    value: Any
    where: str  # the file and the line, for messages
    array: int = 0  # which of the file's arrays holds it, counting from 1


class Lines:
    """A stream's lines. It never waits for more than it needs, and knows when it would have to."""

    def __init__(
        self, stream: BufferedIOBase, name: str, encoding: str | None = None, file: str = ""
    ) -> None:
        """`name` is for messages, and `file` the name within the data. Lines come as UTF-8."""
        self.name, self.file = name, file or name
        self.conversations: dict[str, dict[str, Any]] = {}  # from beside ConvoKit's utterances
        self._content = compressed.Content(stream, name)
        stored = iter(self._content)
        self.start = next(stored, b"")  # the first bytes, unpacked but not decoded
        unsupported.check_start(self.start, name)
        self._stored = chain([self.start], stored)
        self._chunks = _as_utf8(self._stored, name, encoding)
        self._ready: deque[bytes] = deque()
        self._partial = bytearray()

    def __iter__(self) -> Iterator[bytes]:
        while self._ready or self._read():
            yield self._ready.popleft()

    def first(self) -> bytes:
        """The first line that is not blank, left in place."""
        blank = 0
        while not (found := next(filter(_has_content, islice(self._ready, blank, None)), b"")):
            blank = len(self._ready)
            if not self._read():
                break
        return found

    def rest(self) -> Iterator[bytes]:
        """All that is left, in large pieces, where its lines do not matter."""
        ready, self._ready = b"".join([*self._ready, self._partial]), deque()
        self._partial = bytearray()
        return chain([ready], self._chunks)

    def as_stored(self) -> bytes:
        """In place of any line: the whole of a file that is not text."""
        return b"".join(self._stored)

    def lift_limit(self) -> None:
        """For a reader that streams: the limit on a file's unpacked size protects memory."""
        self._content.is_limited = False

    @property
    def has_more(self) -> bool:
        return any(map(_has_content, self._ready))

    def _read(self) -> bool:
        for chunk in self._chunks:
            whole, newline, rest = chunk.rpartition(b"\n")
            if newline:
                self._ready += BytesIO(self._partial + whole + newline)
                self._partial = bytearray(rest)
                return True
            self._partial += chunk
            _check_size(len(self._partial), self.name)
        last, self._partial = bytes(self._partial), bytearray()
        self._ready += [last] if last else []
        return bool(last)


def is_json(lines: Lines) -> bool:
    return decoded(lines.first(), lines.name, 1).lstrip().startswith(("{", "["))


def read(lines: Iterable[bytes], name: str) -> Iterator[Record]:
    """An array's items are records of their own, and so are the rows of pandas' `to_json()`."""
    arrays = 0
    for value, line in _documents(lines, name):
        where = f"{name}, line {line}"
        if _is_by_column(value):
            numbers = next(iter(value.values()))
            value = [{key: column.get(n) for key, column in value.items()} for n in numbers]
        if isinstance(value, list):
            arrays += 1
            for n, item in enumerate(value, 1):
                yield Record(item, f"{where}, item {n}", arrays)
        else:
            yield Record(value, where)


def decoded(content: bytes, name: str, line: int) -> str:
    try:
        return content.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line += content.count(b"\n", 0, error.start)
        raise _undecodable(f"{name}, line {line}", "UTF-8") from None


def check_encoding(encoding: str | None) -> None:
    try:
        "".encode("utf-8" if encoding is None else encoding)
    except (LookupError, ValueError, TypeError):
        raise InputError(
            f"unknown encoding {encoding!r}; give a name such as cp1252, utf-16 or gb18030"
        ) from None


def _as_utf8(chunks: Iterator[bytes], name: str, encoding: str | None) -> Iterator[bytes]:
    start = next(chunks)
    if encoding is None or codecs.lookup(encoding).name.startswith("utf-8"):
        if b"\0" in start[:4]:  # UTF-16, whose Latin letters would pass for UTF-8
            raise _undecodable(f"{name}, line 1", "UTF-8")
        yield from chain([start], chunks)
        return
    if start.startswith(codecs.BOM_UTF8):
        raise InputError(f"{name} is marked as UTF-8, not {encoding}; leave out --encoding")
    decoder = codecs.getincrementaldecoder(encoding)()
    try:
        for chunk in chain([start], chunks):
            yield decoder.decode(chunk).encode()
        yield decoder.decode(b"", final=True).encode()
    except UnicodeError as error:
        raise _undecodable(name, f"{encoding} ({error})") from None


def _undecodable(where: str, encoding: str) -> InputError:
    return InputError(
        f"{where}: not {encoding}; name its encoding with --encoding, such as cp1252, utf-16 or "
        "gb18030, or save it as UTF-8 (in a spreadsheet, CSV UTF-8)"
    )


def _documents(given: Iterable[bytes], name: str) -> Iterator[tuple[Any, int]]:
    is_first, lines = True, iter(given)
    for number, line in enumerate(lines, 1):
        try:
            found = list(_parse(decoded(line, name, number), name, number))
        except _Unfinished:
            if not is_first:
                raise
            content = bytearray(line)  # the first record spans lines, so this is not JSON Lines
            for more in given.rest() if isinstance(given, Lines) else lines:
                content += more
                _check_size(len(content), name)
            found = list(_parse(decoded(bytes(content), name, number), name, number))
        is_first = is_first and not found
        yield from found


class _Unfinished(InputError):
    """The text ended inside a record."""


def _parse(text: str, name: str, first_line: int) -> Iterator[tuple[Any, int]]:
    line, start, end = first_line, 0, 0
    while (found := _CONTENT.search(text, end)) and found[0]:
        line, start = line + text.count("\n", start, found.start()), found.start()
        try:
            value, end = _DECODER.raw_decode(text, start)
        except json.JSONDecodeError as error:
            is_cut = not text[error.pos :].strip()
            line = first_line + text.rstrip().count("\n", 0, error.pos)
            cause = "the record is cut short" if is_cut else error.msg
            kind = _Unfinished if is_cut else InputError
            raise kind(f"{name}, line {line}: not JSON ({cause}); mend or remove it") from None
        except (RecursionError, ValueError) as error:
            cause = "nested over 900 deep" if isinstance(error, RecursionError) else "a huge number"
            raise InputError(f"{name}, line {line}: not JSON that can be read ({cause})") from None
        yield value, line


def _is_by_column(value: Any) -> bool:
    return (
        isinstance(value, dict)
        and bool(value)
        and all(isinstance(one, dict) and "".join(one).isdecimal() for one in value.values())
    )


def _has_content(line: bytes) -> bool:
    return bool(line.strip(b" \t\r\n\xef\xbb\xbf"))


def _check_size(size: int, name: str) -> None:
    if size > MAX_RECORD_BYTES:
        raise InputError(
            f"{name} has a line or a JSON document over the limit of {MAX_RECORD_BYTES >> 20} MB; "
            "save it with one record to a line"
        )
