"""Find which tasks must precede which.

The users of a cell, in list order, fall into *access groups*: consecutive readers, consecutive `concurrent` writers
that are alike, or one other writer. The members of a group need no order among themselves, and each follows all of the
group before. That one rule covers read-after-write, write-after-read and write-after-write hazards.
"""

from collections.abc import Hashable

import msgspec

from syncproof_model.documents import ResolvedGraph
from syncproof_model.documents.intervals import Labelled

from ..optimizations.few_edges import GraphBuilder
from .resources import TrackedResource
from .uses import Uses


class Dependencies(msgspec.Struct, frozen=True):
    """A graph whose first nodes are the tasks. The rest are *empty nodes*, which stand for their predecessors."""

    task_count: int
    predecessors: list[list[int]]
    order: list[int]
    """The nodes of a frame, each after its predecessors, with the tasks in list order."""


class _AccessGroup(msgspec.Struct, frozen=True, gc=False):
    key: Hashable = None
    """The `Usage.group` of its members."""
    follows: tuple[int, ...] = ()
    """The members of the group before."""
    members: tuple[int, ...] = ()


_Piece = Labelled[_AccessGroup]
_Builder = GraphBuilder[TrackedResource, _Piece]


def find_dependencies(graph: ResolvedGraph, uses: Uses) -> Dependencies:
    nobody = _AccessGroup()
    latest = {resource: resource.line_of(nobody) for resource in uses.resources}

    def add_user(
        builder: _Builder, node: int, resource: TrackedResource, pieces: list[_Piece], key: Hashable
    ) -> list[int]:
        """Put `node` in the latest group of each piece, or in a new one. Returns the nodes that it must follow."""
        earlier: list[int] = []
        for piece in pieces:
            group = piece.value
            if key is not None and key == group.key:
                follows, members = group.follows, builder.shorten(group.members)
            else:
                follows, members = builder.complete(group.members), ()
            earlier += follows
            if key is not None:
                piece.value = _AccessGroup(key, follows, (*members, node))
        if key is None:  # nothing can join a plain writer, so its whole range becomes one piece
            latest[resource].paint(Labelled(pieces[0].start, pieces[-1].end, _AccessGroup(members=(node,))))
        return earlier

    # The builder calls `add_user`, and keeps the edges few. `shorten` and `complete` return nodes that mean the same.
    builder = GraphBuilder(len(graph.tasks), latest, add_user)
    for index, task in enumerate(graph.tasks):
        if not task.recovery:
            earlier = [graph.task_index[name] for name in task.after]
            for use in uses.of_task[index]:
                earlier += builder.add_user(index, use.resource, use.start, use.end, use.usage.group)
            builder.add_node(index, earlier)
    return Dependencies(len(graph.tasks), builder.predecessors, builder.order)
