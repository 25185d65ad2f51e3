"""Build the dependency graph with about as many edges as uses.

A thousand writers followed by a thousand readers would be a million edges. An *empty node* between them makes that two
thousand: it does no work, and stands for all its predecessors. Empty nodes add no order between tasks.

A read of a whole buffer would also have to visit every piece that small writes have left. So the users of one *wide*
range stand between two empty nodes, and only those meet the pieces. Width is counted in *segments*: stretches of cells
that no use divides.
"""

from bisect import bisect_left
from collections.abc import Callable, Hashable, Iterable, Mapping
from typing import Generic, Protocol, TypeVar

import msgspec

from syncproof_model.documents import ResolvedUse
from syncproof_model.documents.intervals import Line, P

from ..usage import cached
from .limits import LARGEST_ACCESS_GROUP, PARTS_OF_A_WIDE_USE, WIDEST_PLAIN_USE


class _Used(Protocol):
    uses: list[ResolvedUse]


Resource = TypeVar("Resource", bound=_Used)

AddUser = Callable[["GraphBuilder[Resource, P]", int, Resource, list[P], Hashable], list[int]]
"""Makes a node a user of some pieces of a resource, in an access group. Returns the nodes that it follows."""


class _WideUse(msgspec.Struct, frozen=True, gc=False):
    """All the users of one wide range in one access group. Only the first of them visits the range's pieces."""

    before: int
    """An empty node that follows all that they must follow."""
    after: int
    """An empty node that follows them, and is the member of the pieces' groups in their place."""


class GraphBuilder(Generic[Resource, P]):
    def __init__(self, task_count: int, lines: Mapping[Resource, Line[P]], add_user: AddUser[Resource, P]) -> None:
        self.predecessors: list[list[int]] = [[] for _ in range(task_count)]
        self.order: list[int] = []
        self._lines, self._add_user = lines, add_user
        self._cuts: dict[Resource, list[int]] = {}
        """The cells at which segments begin and end, for each resource of which one use has met many pieces."""
        self._wide_uses: dict[object, _WideUse] = {}
        """Those that can still gain users, by resource, range and group."""
        self._open: dict[int, object] = {}
        """Their keys, by their `after` node."""

    def add_node(self, node: int, predecessors: Iterable[int]) -> None:
        self.predecessors[node] = list(dict.fromkeys(predecessors))
        self.order.append(node)

    def add_user(self, node: int, resource: Resource, start: int, end: int, group: Hashable) -> list[int]:
        """Gives the same order as the `add_user` that the builder was made with, in less time if the range is wide."""
        if group is not None and (cuts := self._cuts.get(resource)):
            first, last = bisect_left(cuts, start), bisect_left(cuts, end)
            if last - first > WIDEST_PLAIN_USE:
                return [self._add_wide_user(node, resource, first, last, group)]
        pieces = self._lines[resource].within(start, end)
        if len(pieces) > WIDEST_PLAIN_USE and resource not in self._cuts:
            self._cuts[resource] = sorted({edge for use in resource.uses for span in use.spans for edge in span})
        return self._add_user(self, node, resource, pieces, group)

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

    def _add_wide_user(self, node: int, resource: Resource, first: int, last: int, group: Hashable) -> int:
        """Of the segments `range(first, last)`. Returns the node that `node` must follow.

        A wide use is made of smaller ones, so that a small write completes only those that contain it.
        """
        key = resource, first, last, group
        if (wide_use := self._wide_uses.get(key)) is None:
            after, cuts = self._new_node(), self._cuts[resource]
            if last - first <= WIDEST_PLAIN_USE:
                pieces = self._lines[resource].within(cuts[first], cuts[last])
                earlier = self._add_user(self, after, resource, pieces, group)
            else:
                earlier = [self._add_wide_user(after, resource, *part, group) for part in _aligned_parts(first, last)]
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
