"""How something touches memory, in the terms that barriers need.

A graph has few distinct usages, however many uses it has. Each is built once and hashes by identity, so that whatever
is derived from one can be cached.
"""

from collections.abc import Hashable, Iterable
from functools import lru_cache

import msgspec

from syncproof_model.documents import Mode
from syncproof_model.tables.accesses import Kind, is_write
from syncproof_model.tables.names import Mask
from syncproof_model.tables.stages import ALL_COMMANDS

cached = lru_cache(maxsize=4096)
"""Large enough for the usages of any real graph, and bounded because a process may compile any number of graphs."""

READS = "reads"
"""The `group` of every usage that only reads."""


class Usage(msgspec.Struct, frozen=True, eq=False):
    stages: Mask = ()
    access: Mask = ()
    kinds: frozenset[Kind] = frozenset()
    """Each pair of a single stage and a single access that the two masks stand for."""
    writes: bool = False
    group: Hashable = None
    """Usages of one group need no order among themselves: all reads, or `concurrent` writes that are alike.
    Any other write has no group."""
    needs_contents: bool = False
    layout: str | None = None
    any_layout: bool = False
    """The graph names no layout, so any other that allows the accesses would do."""
    through_alias: bool = False
    """It touched another resource in the same memory."""
    available: bool = False
    """A barrier on that other resource has already made its writes available."""


NOTHING = Usage()
"""An access that later commands of its own queue follow without a barrier."""
VISIBLE_WRITE = Usage(writes=True)
"""A write that is already visible to all later commands of its own queue, though not to the host."""
RELEASED = Usage(ALL_COMMANDS, ("MEMORY_WRITE",), writes=True)
"""A release with no acquire in this plan. Only all commands can follow it, and the Khronos layer calls it a write."""
ANYTHING = Usage(ALL_COMMANDS, ("MEMORY_READ", "MEMORY_WRITE"), needs_contents=True)
"""The destination of a barrier that prepares a range for work that is not known yet."""


@cached
def usage_of(mode: Mode, layout: str | None) -> Usage:
    """`mode` is what a use in the graph says, apart from its resource and range."""
    # A group shares the barrier before it, so concurrent writes form one only if their stage and accesses are the same.
    write_group = (mode.stage, frozenset(mode.access)) if mode.concurrent else None
    return Usage(
        stages=(mode.stage,),
        access=mode.access,
        kinds=mode.reads | mode.writes,
        writes=bool(mode.writes),
        group=write_group if mode.writes else READS,
        needs_contents=mode.needs_contents or mode.leaves == "as they were",
        layout=layout,
        any_layout=mode.layout is None,
    )


@cached
def combine(first: Usage, second: Usage) -> Usage:
    """Both at once, in the layout of the first."""
    return Usage(
        stages=_union((first.stages, second.stages)),
        access=_union((first.access, second.access)),
        kinds=first.kinds | second.kinds,
        writes=first.writes or second.writes,
        group=first.group if first.group == second.group else None,
        needs_contents=first.needs_contents or second.needs_contents,
        layout=first.layout,
        any_layout=first.any_layout and second.any_layout,
    )


@cached
def barrier_write(destination: Usage) -> Usage:
    """A layout transition or an acquire. It makes itself available, so later barriers only chain to its destination."""
    return Usage(destination.stages, writes=True)


@cached
def through_alias(usage: Usage, available: bool) -> Usage:
    return Usage(usage.stages, usage.access, usage.kinds, usage.writes, through_alias=True, available=available)


@cached
def as_source(usages: tuple[Usage, ...]) -> Usage:
    """The source side of a barrier that follows all of `usages`. Reads add their stages, but no accesses."""
    writers = [usage for usage in usages if usage.writes]
    aliases = [usage for usage in writers if usage.through_alias]
    return Usage(
        stages=_union(usage.stages for usage in usages),
        access=tuple(filter(is_write, _union(usage.access for usage in writers))),
        kinds=frozenset(kind for usage in writers for kind in usage.kinds if is_write(kind[1])),
        writes=bool(writers),
        through_alias=bool(aliases),
        available=all(usage.available for usage in aliases),
    )


def _union(masks: Iterable[Mask]) -> Mask:
    return tuple(sorted({name for mask in masks for name in mask}))
