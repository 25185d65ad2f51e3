"""How something touches memory, in the terms that barriers need.

A graph has few distinct usages however many uses it has. Each is built once and hashes by identity, so the passes can
cache whatever they derive from one.
"""

from collections.abc import Hashable, Iterable
from functools import lru_cache

import msgspec
from msgspec.structs import replace

from syncproof_model.documents import Mode
from syncproof_model.tables.accesses import Kind, is_write
from syncproof_model.tables.names import Mask
from syncproof_model.tables.stages import ALL_COMMANDS

READING = "reading"
"""The `sharing` of every usage that only reads."""


class Usage(msgspec.Struct, frozen=True, eq=False):
    stages: Mask = ()
    access: Mask = ()
    kinds: frozenset[Kind] = frozenset()
    writes: bool = False
    sharing: Hashable = None
    """Usages with equal `sharing` need no order among themselves. None shares with nothing."""
    needs_contents: bool = False
    layout: str | None = None
    layout_is_free: bool = False
    """The graph names no layout, so any other that allows `kinds` would do."""
    through_alias: bool = False
    """It touched another resource in the same memory."""
    flushed: bool = False
    """A barrier on that other resource has already made its writes available."""


NOTHING = Usage()
"""An access that later commands of its own queue follow without a barrier."""
SETTLED = Usage(writes=True)
"""A write that is already shown to all later commands of its own queue, though not to the host."""
RELEASED = Usage(ALL_COMMANDS, ("MEMORY_WRITE",), writes=True)
"""A release with no acquire in this plan. Only all commands can follow it, and the Khronos layer wants it flushed."""
ANYTHING = Usage(ALL_COMMANDS, ("MEMORY_READ", "MEMORY_WRITE"), needs_contents=True)
"""The destination of a barrier that prepares a range for work that is not known yet."""


@lru_cache(maxsize=4096)
def usage_of(mode: Mode, layout: str | None) -> Usage:
    # Not `mode.twins`: a group shares the barrier before it, so twins in different stages are ordered all the same.
    twins = (mode.stage, frozenset(mode.access)) if mode.concurrent else None
    return Usage(
        stages=(mode.stage,),
        access=mode.access,
        kinds=mode.reads | mode.writes,
        writes=bool(mode.writes),
        sharing=twins if mode.writes else READING,
        needs_contents=mode.needs_contents or mode.leaves == "as they were",
        layout=layout,
        layout_is_free=mode.layout is None,
    )


@lru_cache(maxsize=4096)
def combine(first: Usage, second: Usage) -> Usage:
    """Both at once, in the layout of the first."""
    return Usage(
        stages=_union((first.stages, second.stages)),
        access=_union((first.access, second.access)),
        kinds=first.kinds | second.kinds,
        writes=first.writes or second.writes,
        sharing=first.sharing if first.sharing == second.sharing else None,
        needs_contents=first.needs_contents or second.needs_contents,
        layout=first.layout,
        layout_is_free=first.layout_is_free and second.layout_is_free,
    )


@lru_cache(maxsize=4096)
def barrier_write(destination: Usage) -> Usage:
    """A transition or acquire, as later barriers see it. It flushes itself, and they chain to its destination."""
    return Usage(destination.stages, writes=True)


@lru_cache(maxsize=4096)
def through_alias(usage: Usage, flushed: bool) -> Usage:
    return Usage(usage.stages, usage.access, usage.kinds, usage.writes, through_alias=True, flushed=flushed)


@lru_cache(maxsize=4096)
def as_source(usages: tuple[Usage, ...]) -> Usage:
    """The source side of a barrier that follows all of `usages`. Reads need no flush, so they add stages only."""
    writers = [usage for usage in usages if usage.writes]
    source = Usage(
        stages=_union(usage.stages for usage in usages),
        access=tuple(filter(is_write, _union(usage.access for usage in writers))),
        kinds=frozenset(kind for usage in writers for kind in usage.kinds if is_write(kind[1])),
        writes=bool(writers),
    )
    aliases = [usage for usage in writers if usage.through_alias]
    return replace(source, through_alias=bool(aliases), flushed=all(usage.flushed for usage in aliases))


def _union(masks: Iterable[Mask]) -> Mask:
    return tuple(sorted({name for mask in masks for name in mask}))
