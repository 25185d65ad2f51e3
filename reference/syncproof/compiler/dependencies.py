"""Pass 2: which tasks must precede which.

Each atom has a current *generation* of users that need no order among themselves: readers, concurrent twins, or one
writer. A user joins that generation or starts the next, and follows the generation before its own.

A thousand writers followed by a thousand readers would be a million edges. So the graph also has *junctions*: nodes
that do nothing and stand for all their predecessors. They keep the edges few and add no order between tasks.
"""

from collections.abc import Hashable, Iterable

import msgspec

from syncproof_model.documents import ResolvedGraph

from .claims import Claims
from .runs import Runs

_LARGEST_GENERATION = 16
"""Members beyond this number are gathered in a junction."""
_WIDE = 32
"""A shared claim of more atoms than this goes through groups."""
_BLOCK = 8


class Dependencies(msgspec.Struct, frozen=True):
    """Nodes below `task_count` are tasks, and the rest are junctions."""

    task_count: int
    predecessors: list[list[int]]
    order: list[int]
    """The nodes of a frame, each after its predecessors, with the tasks in list order."""


def find_dependencies(graph: ResolvedGraph, claims: Claims) -> Dependencies:
    finder = _Finder(len(graph.tasks), claims.atom_count)
    for index, task in enumerate(graph.tasks):
        if task.recovery:
            continue
        earlier = [graph.task_index[name] for name in task.after] if task.after else []
        for _, start, end, usage in claims.of_task[index]:
            if usage.sharing and end - start > _WIDE:
                earlier.append(finder.join_group(index, start, end, usage.sharing))
            else:
                earlier += finder.use(index, start, end, usage.sharing)
        finder.finish(index, earlier)
    return Dependencies(len(graph.tasks), finder.predecessors, finder.order)


_Generation = tuple[Hashable, tuple[int, ...], tuple[int, ...]]
"""Its `sharing`, the nodes that its members follow, and its members."""


class _Group(msgspec.Struct, frozen=True):
    """Stands in for all who share one wide range, so that only the first of them visits its atoms."""

    entry: int
    """The junction of everything that they follow."""
    exit: int
    """The junction of themselves. It is a member of the range's generations, and open until something follows it."""


class _Finder:
    def __init__(self, task_count: int, atom_count: int) -> None:
        self.predecessors: list[list[int]] = [[] for _ in range(task_count)]
        self.order: list[int] = []
        self._generations: Runs[_Generation] = Runs(atom_count, (None, (), ()))
        self._groups: dict[tuple[int, int, Hashable], _Group] = {}
        self._open: dict[int, tuple[int, int, Hashable]] = {}

    def use(self, node: int, start: int, end: int, sharing: Hashable) -> list[int]:
        """Add `node` to a range, and return what it follows there."""
        generations = self._generations
        earlier: list[int] = []
        for first, last, (shared, followed, members) in generations.within(start, end):
            if sharing is None or shared != sharing:
                if self._open:
                    self._close(members)
                followed, members = members, ()
            elif len(members) >= _LARGEST_GENERATION:
                self._close(members)
                members = (self._junction(members),)
            earlier += followed
            if sharing is not None:
                generations.set(first, last, (sharing, followed, (*members, node)))
        if sharing is None:
            generations.set(start, end, (None, (), (node,)))
        return earlier

    def join_group(self, node: int, start: int, end: int, sharing: Hashable) -> int:
        """As `use`. A group is made of aligned smaller ones, so a small write disturbs only those that contain it."""
        key = start, end, sharing
        if (group := self._groups.get(key)) is None:
            members = len(self.predecessors)
            self.predecessors.append([])
            if end - start <= _WIDE:
                earlier = self.use(members, start, end, sharing)
            else:
                earlier = [self.join_group(members, first, last, sharing) for first, last in _blocks(start, end)]
            group = self._groups[key] = _Group(self._junction(earlier), members)
            self._open[members] = key
        self.predecessors[group.exit].append(node)
        return group.entry

    def finish(self, node: int, earlier: Iterable[int]) -> None:
        self.predecessors[node] = list(dict.fromkeys(earlier))
        self.order.append(node)

    def _junction(self, nodes: Iterable[int]) -> int:
        self.predecessors.append([])
        self.finish(len(self.predecessors) - 1, nodes)
        return len(self.predecessors) - 1

    def _close(self, nodes: Iterable[int]) -> None:
        for node in nodes:
            if node in self._open:
                del self._groups[self._open.pop(node)]
                self._close(self.predecessors[node])
                self.order.append(node)


def _blocks(start: int, end: int) -> list[tuple[int, int]]:
    """A range, cut at the multiples of the largest block size that is smaller than it."""
    size = _WIDE
    while size * _BLOCK < end - start:
        size *= _BLOCK
    return [(max(first, start), min(first + size, end)) for first in range(start - start % size, end, size)]
