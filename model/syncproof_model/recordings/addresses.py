"""Which buffer a device address leads to."""

from bisect import bisect_right, insort
from operator import attrgetter

from .resources import Buffer, Slice
from .values import number

_address = attrgetter("address")


class Addresses:
    def __init__(self) -> None:
        self._buffers: list[Buffer] = []
        self._largest = 0

    def add(self, buffer: Buffer, address: int) -> None:
        if address and not buffer.address:
            buffer.address, self._largest = address, max(self._largest, buffer.size)
            insort(self._buffers, buffer, key=_address)

    def remove(self, buffer: Buffer) -> None:
        if buffer.address:
            position = bisect_right(self._buffers, buffer.address, key=_address) - 1
            while self._buffers[position] is not buffer:
                position -= 1
            del self._buffers[position]

    def find(self, given: int | str, size: int | None = None) -> Slice | None:
        """Without `size`, it runs to the end of the buffer. Of several aliases, any that holds all of it will do."""
        address, found = number(given), None
        for position in range(bisect_right(self._buffers, address, key=_address) - 1, -1, -1):
            buffer = self._buffers[position]
            if (offset := address - buffer.address) >= self._largest:
                break
            if offset < buffer.size:
                found = Slice(buffer, offset, buffer.size - offset if size is None else size)
                if buffer.holds(offset, found.size):
                    break
        return found
