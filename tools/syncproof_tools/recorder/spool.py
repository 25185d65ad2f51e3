"""The calls of one process, read while it is still making them."""

from collections import deque
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from syncproof_model.calls.blocks import FIRST_LINE, HEADER, Block, Blocks
from syncproof_model.calls.call import Call, Notes
from syncproof_model.documents import Unavailable

from .packing import blocks_in


class Spool:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._place = self._size = self._count = 0
        """The block that may still grow, and how much of it has been read."""
        self._pieces = deque([HEADER.pack(0, 0, Block.PROCESS)])
        self._calls: Iterator[Call] = next(Blocks(FIRST_LINE, iter(self._pieces.popleft, None), Notes()).processes())

    def take(self) -> list[Call]:
        """Those since it was last asked. What is new is handed to the reader as whole blocks."""
        calls, place = 0, self._place
        for kind, count, data in blocks_in(self._path, contents=True, place=place):
            if place != self._place:
                self._place, self._size, self._count = place, 0, 0
            if new := data[self._size :]:
                if kind == Block.GAP:
                    raise Unavailable(f"The recording is not whole: {new.decode(errors='replace')}.")
                self._pieces.append(HEADER.pack(len(new), count - self._count, kind) + new)
            calls += count - self._count
            self._size, self._count, place = len(data), count, place + HEADER.size + len(data)
        return list(islice(self._calls, calls))
