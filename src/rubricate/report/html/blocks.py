"""Data in the page. All of it is base64, so nothing in it can end its element or be read as markup."""

import gzip
from base64 import b64encode
from typing import IO, Any

from rubricate.core.value import to_json

_LEVEL = 4


class Blocks:
    def __init__(self, file: IO[bytes]) -> None:
        self._file = file

    def raw(self, name: str, data: bytes) -> None:
        self._file.write(
            b'<script type="application/octet-stream" id="%b">%b</script>\n' % (name.encode(), b64encode(data))
        )

    def packed(self, name: str, data: bytes) -> None:
        self.raw(name, gzip.compress(data, _LEVEL, mtime=0))

    def json(self, name: str, value: Any) -> None:
        self.packed(name, to_json(value))
