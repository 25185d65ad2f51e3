"""A heap that knows which of its bytes are taken at which times."""

from bisect import bisect_left, bisect_right
from collections import defaultdict

from .options import Requirement

Lifetime = tuple[int, int]
"""The first and the last slot of the schedule that use a resource."""

_MOST_GAPS = 32
"""A node with more gaps than this gives up its lowest. That can cost a little memory, and bounds the time."""


class Heap:
    """A segment tree over the slots. A set of bytes is a rising list of the offsets at which it starts and stops."""

    def __init__(self, number: int, type_bits: int, mapped: bool, slot_count: int) -> None:
        self.number, self.type_bits, self.mapped = number, type_bits, mapped
        self._leaves = 1 << slot_count.bit_length()
        self._throughout: dict[int, list[int]] = defaultdict(list)
        """By node: bytes that one resource has in all of the node's slots."""
        self._at_some_time: dict[int, list[int]] = defaultdict(list)
        """By node: those of the node and of all below it."""

    def take(self, need: Requirement, lifetime: Lifetime) -> int:
        """The lowest offset that is free for the whole lifetime. It no longer is."""
        self.type_bits &= need.type_bits
        inside, above = self._nodes(lifetime)
        taken = [self._at_some_time[node] for node in inside] + [self._throughout.get(node, []) for node in above]
        offset = 0
        for start, end in sorted(
            [span for edges in taken if edges for span in zip(edges[::2], edges[1::2], strict=True)]
        ):
            if offset + need.size <= start:
                break
            offset = max(offset, round_up(end, need.alignment))
        for edges in [self._throughout[node] for node in inside] + [self._at_some_time[n] for n in (*inside, *above)]:
            _add(edges, offset, offset + need.size)
        return offset

    def _nodes(self, lifetime: Lifetime) -> tuple[list[int], set[int]]:
        """The fewest nodes that make up a lifetime, and those that contain one of its ends."""
        low, high = lifetime[0] + self._leaves, lifetime[1] + self._leaves + 1
        above = {leaf >> height for leaf in (low, high - 1) for height in range(1, self._leaves.bit_length())}
        inside = []
        while low < high:
            inside += [low] * (low % 2) + [high - 1] * (high % 2)
            low, high = (low + 1) // 2, high // 2
        return inside, above


def _add(edges: list[int], start: int, end: int) -> None:
    first, last = bisect_left(edges, start), bisect_right(edges, end)
    edges[first:last] = (start, end)[first % 2 : 2 - last % 2]
    if len(edges) > 2 * (_MOST_GAPS + 1):
        del edges[1:3]


def round_up(value: int, multiple: int) -> int:
    return -(-value // multiple) * multiple
