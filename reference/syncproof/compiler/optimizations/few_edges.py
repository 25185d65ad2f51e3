"""Build the dependency graph with about as many edges as uses.

A thousand writers followed by a thousand readers would be a million edges. An *empty node* between them makes that two
thousand: it does no work, and stands for all its predecessors. Empty nodes add no order between tasks.
"""

from collections.abc import Callable, Hashable, Iterable

import msgspec

from ..usage import cached
from .limits import LARGEST_ACCESS_GROUP, PARTS_OF_A_WIDE_USE, WIDEST_PLAIN_USE

AddUser = Callable[[int, int, int, Hashable], list[int]]
"""Makes a node a user of the segments from a start to an end, in an access group. Returns the nodes that it follows."""


class _WideUse(msgspec.Struct, frozen=True, gc=False):
    """All the users of one wide range in one access group. Only the first of them visits the range's segments."""

    before: int
    """An empty node that follows all that they must follow."""
    after: int
    """An empty node that follows them, and is the member of the segments' groups in their place."""


class GraphBuilder:
    def __init__(self, task_count: int, add_user: AddUser) -> None:
        self.predecessors: list[list[int]] = [[] for _ in range(task_count)]
        self.order: list[int] = []
        self._add_user = add_user
        self._wide_uses: dict[tuple[int, int, Hashable], _WideUse] = {}
        """Those that can still gain users, by range and group."""
        self._open: dict[int, tuple[int, int, Hashable]] = {}
        """Their keys, by their `after` node."""

    def add_node(self, node: int, predecessors: Iterable[int]) -> None:
        self.predecessors[node] = list(dict.fromkeys(predecessors))
        self.order.append(node)

    def add_user(self, node: int, start: int, end: int, group: Hashable) -> list[int]:
        """Gives the same order as the `add_user` that the builder was made with, in less time if the range is wide."""
        if group is None or end - start <= WIDEST_PLAIN_USE:
            return self._add_user(node, start, end, group)
        return [self._add_wide_user(node, start, end, group)]

    def shorten(self, members: tuple[int, ...]) -> tuple[int, ...]:
        """The members of a group that is about to gain one, or an empty node that stands for them."""
        return members if len(members) < LARGEST_ACCESS_GROUP else (self._add_empty_node(self.complete(members)),)

    def complete(self, members: tuple[int, ...]) -> tuple[int, ...]:
        """Returns `members`, which something is about to follow. No later user may join a wide use among them."""
        if not self._open:
            return members
        for node in members:
            if node in self._open:
                del self._wide_uses[self._open.pop(node)]
                self.complete(tuple(self.predecessors[node]))
                self.order.append(node)
        return members

    def _add_wide_user(self, node: int, start: int, end: int, group: Hashable) -> int:
        """A wide use is made of smaller ones, so that a small write completes only those that contain it."""
        key = start, end, group
        if (wide_use := self._wide_uses.get(key)) is None:
            after = self._new_node()
            if end - start <= WIDEST_PLAIN_USE:
                earlier = self._add_user(after, start, end, group)
            else:
                earlier = [self._add_wide_user(after, first, last, group) for first, last in _aligned_parts(start, end)]
            wide_use = self._wide_uses[key] = _WideUse(self._add_empty_node(earlier), after)
            self._open[after] = key
        self.predecessors[wide_use.after].append(node)
        return wide_use.before

    def _add_empty_node(self, predecessors: Iterable[int]) -> int:
        node = self._new_node()
        self.add_node(node, predecessors)
        return node

    def _new_node(self) -> int:
        self.predecessors.append([])
        return len(self.predecessors) - 1


@cached
def _aligned_parts(start: int, end: int) -> list[tuple[int, int]]:
    """A range, cut at the multiples of one size, so that ranges which overlap have most parts in common."""
    size = WIDEST_PLAIN_USE
    while size * PARTS_OF_A_WIDE_USE < end - start:
        size *= PARTS_OF_A_WIDE_USE
    return [(max(first, start), min(first + size, end)) for first in range(start - start % size, end, size)]
