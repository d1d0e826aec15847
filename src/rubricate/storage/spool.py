"""Values set aside in a temporary file, so that memory does not grow with their number."""

import io
import os
import pickle
import sqlite3
import struct
import sys
import threading
from array import array
from bisect import bisect
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import accumulate, chain, pairwise
from tempfile import SpooledTemporaryFile
from typing import Any, Generic, TypeVar
from weakref import finalize

import msgspec
from msgspec.structs import replace

from rubricate.core.errors import RubricateError
from rubricate.core.score import Score

T = TypeVar("T")

_BLOCK_BYTES = 2**16
_NUMBER = struct.Struct("Q")
_PICKLED = 0xC1  # marks a pickle; MessagePack never uses this byte


@contextmanager
def needing_room() -> Iterator[None]:
    """Raises RubricateError in place of a temporary file's or database's own error."""
    try:
        yield
    except (OSError, sqlite3.OperationalError) as error:
        raise RubricateError(
            f"Cannot set the rows aside in the temporary folder ({error}). Free some space, or set TMPDIR."
        ) from None


class SpoolFile:
    """The bytes of one or more spools. They stay in memory until there are `in_memory` of them."""

    def __init__(self, in_memory: int = _BLOCK_BYTES) -> None:
        self._file = SpooledTemporaryFile(in_memory)  # noqa: SIM115
        self._in_memory, self._size = in_memory, 0
        self._lock = threading.Lock()
        self.close = finalize(self, self._file.close)

    def write(self, data: bytes) -> int:
        """Returns where it starts."""
        with self._lock, needing_room():
            start = self._file.seek(0, io.SEEK_END)
            self._file.write(data)
            self._file.flush()
            self._size = start + len(data)
            return start

    def read(self, start: int, size: int) -> bytes:
        if self._size > self._in_memory and sys.platform != "win32":
            return os.pread(self._file.fileno(), size, start)  # forked processes share the file's position
        with self._lock:
            self._file.seek(start)
            return self._file.read(size)


class Spool(Generic[T]):
    """A list of values of one `kind`, which are read back as equal copies. A function in one stays as it is.

    With `from_json` the values were decoded as that kind, so there is no need to check that they survive encoding.
    """

    def __init__(self, kind: Any, file: SpoolFile, *, from_json: bool = False) -> None:
        self._file, self._from_json = file, from_json
        self._functions = functions = _Functions()
        self._encode = msgspec.msgpack.Encoder(enc_hook=functions.to_extension).encode
        self._decode = msgspec.msgpack.Decoder(kind, ext_hook=functions.from_extension).decode
        self._starts, self._lengths = array("Q"), array("Q")  # of each block
        self._firsts = array("Q", [0])  # the place of each block's first value, and of the next block's
        self._latest = range(0), memoryview(b""), memoryview(b"")  # `at` often finds the next value in the same block
        self._parts: list[bytes] = []  # of the next block
        self._size = 0

    def append(self, value: T) -> None:
        self._parts.append(body := self._pack(value))
        self._size += len(body)
        if self._size > _BLOCK_BYTES:
            self._flush()

    def __iter__(self) -> Iterator[T]:
        self._flush()
        blocks = map(self._block, range(len(self._starts)))
        bodies = (map(block.__getitem__, map(slice, edges, edges[1:])) for _, edges, block in blocks)
        return map(self._unpack, chain.from_iterable(bodies))

    def at(self, place: int) -> T:
        """Places count up from 0."""
        places, edges, block = self._latest
        if place not in places:
            self._flush()
            places, edges, block = self._latest = self._block(bisect(self._firsts, place) - 1)
        place -= places.start
        value: T = self._unpack(block[edges[place] : edges[place + 1]])
        return value

    def _block(self, number: int) -> tuple[range, memoryview, memoryview]:
        """The places of its values, where in it they begin and end, and its bytes."""
        places = range(self._firsts[number], self._firsts[number + 1])
        block = memoryview(self._file.read(self._starts[number], self._lengths[number]))
        return places, block[-_NUMBER.size * (len(places) + 1) :].cast("Q"), block

    def _flush(self) -> None:
        if self._parts:
            block = b"".join([*self._parts, array("Q", accumulate(map(len, self._parts), initial=0))])
            self._starts.append(self._file.write(block))
            self._lengths.append(len(block))
            self._firsts.append(self._firsts[-1] + len(self._parts))
            self._parts, self._size = [], 0

    def _pack(self, value: Any) -> bytes:
        """As MessagePack, which takes a tenth of the time of a pickle, unless that would change the value."""
        try:
            body = self._encode(value)
            if self._from_json or self._decode(body) == value:
                return body
        except (OverflowError, NotImplementedError, TypeError, ValueError):  # such as an integer of over 64 bits
            pass
        return bytes([_PICKLED]) + self._functions.pickled(value)

    def _unpack(self, body: bytes | memoryview) -> Any:
        return self._functions.unpickled(body[1:]) if body[0] == _PICKLED else self._decode(body)


class ScoreSpool(Spool[list[Score]]):
    """Rows of scores. Neighbours that share a case have it stored once, and share it again when they are read."""

    def __init__(self, file: SpoolFile, *, from_json: bool = False) -> None:
        super().__init__(tuple[list[Score], list[int]], file, from_json=from_json)

    def _pack(self, value: list[Score]) -> bytes:
        if len(value) == 1:
            return Spool._pack(self, (value, []))
        scores, repeats = list(value), []
        for number, (earlier, score) in enumerate(pairwise(value), 1):
            if score.case is earlier.case is not None:
                repeats.append(number)
                scores[number] = replace(score, case=None)
        return Spool._pack(self, (scores, repeats))

    def _unpack(self, body: bytes | memoryview) -> Any:
        scores, repeats = Spool._unpack(self, body)
        for number in repeats:
            scores[number].case = scores[number - 1].case
        return scores


class _Functions(dict[int, object]):
    """Users' functions, such as a rubric's check, by id. They stay in memory, and only the id is written."""

    def to_extension(self, value: object) -> msgspec.msgpack.Ext:
        if (key := self.keep(value)) is None:
            raise NotImplementedError
        return msgspec.msgpack.Ext(0, _NUMBER.pack(key))

    def from_extension(self, code: int, data: memoryview) -> object:
        return self[_NUMBER.unpack(data)[0]]

    def pickled(self, value: object) -> bytes:
        _Pickler(file := io.BytesIO(), self).dump(value)
        return file.getvalue()

    def unpickled(self, body: bytes | memoryview) -> Any:
        return _Unpickler(io.BytesIO(body), self).load()

    def keep(self, value: object) -> int | None:
        if not callable(value):
            return None
        self[id(value)] = value
        return id(value)


class _Pickler(pickle.Pickler):
    def __init__(self, file: io.BytesIO, functions: _Functions) -> None:
        super().__init__(file)
        self._functions = functions

    def persistent_id(self, obj: object) -> int | None:
        return self._functions.keep(obj)


class _Unpickler(pickle.Unpickler):
    def __init__(self, file: io.BytesIO, functions: _Functions) -> None:
        super().__init__(file)
        self._functions = functions

    def persistent_load(self, pid: int) -> object:
        return self._functions[pid]
