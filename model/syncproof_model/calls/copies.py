"""A pipe cannot be read twice, so what comes through it is kept in a temporary file."""

from io import RawIOBase
from tempfile import TemporaryFile
from typing import Any, BinaryIO

LARGEST_COPY = 1 << 30


class Copying(RawIOBase):
    def __init__(self, pipe: BinaryIO) -> None:
        self._pipe, self._size = pipe, 0
        self.copy: BinaryIO | None = None
        """None too once it has grown past the limit, or there is no room for it."""

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = self._pipe.read(len(buffer))
        buffer[: len(data)] = data
        is_first, self._size = not self._size, self._size + len(data)
        try:
            if is_first:
                self.copy = TemporaryFile(buffering=0)  # noqa: SIM115
            if self.copy and (self._size > LARGEST_COPY or self.copy.write(data) != len(data)):
                self._drop()
        except OSError:
            self._drop()
        return len(data)

    def close(self) -> None:
        self._drop()
        super().close()

    def _drop(self) -> None:
        if self.copy:
            self.copy.close()
        self.copy = None
