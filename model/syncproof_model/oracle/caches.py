"""Availability and visibility (`synchronization-dependencies-available-and-visible`), on the laziest machine.

Every access has a cache of its own. A write stays in its cache until an availability operation moves it to memory, and
gets into the cache of another access only by a visibility operation.
"""

from collections.abc import Iterator
from typing import NamedTuple

from .operations import Access, Operation, Resource, cells
from .order import in_render_pass_order, is_in_first_scope, is_in_second_scope

Available = frozenset[tuple[Access, Resource]]


class Caches(NamedTuple):
    done: frozenset[Operation] = frozenset()
    available: Available = frozenset()
    """Writes that are in memory, each with a resource through which it can be had."""
    visible: frozenset[tuple[Access, Access]] = frozenset()
    """Writes, each with an access in whose cache it is."""


def data_race(operation: Operation, caches: Caches, accesses: list[Access]) -> str | None:
    """What is wrong with running `operation` now. `accesses` are all those of the trace, in its order."""
    available = _made_available(operation, caches, accesses)
    for access in operation.accesses:
        earlier = [each for each in accesses[: accesses.index(access)] if conflict(each, access)]
        for other in earlier:
            if other.by not in caches.done:
                return f"operation {operation.position} can overtake operation {other.by.position}"
        for write in _latest_writes(earlier):
            if _needs_only_availability(write, access, earlier):
                if (write, access.resource) not in available:
                    return f"the write of {write.by.position} may not be available to operation {operation.position}"
            elif (write, access) not in caches.visible:
                return f"the write of {write.by.position} may not be visible to operation {operation.position}"
    return None


def after(operation: Operation, caches: Caches, accesses: list[Access]) -> Caches:
    """A dependency's availability operation comes first, then its own write, and then its visibility operation."""
    available, visible = set(_made_available(operation, caches, accesses)), set(caches.visible)
    for own in operation.accesses:
        if own.writes and (own.effect or operation.queue.is_host):  # these are made available automatically
            available |= {(own, other.resource) for other in accesses}
        # What it has seen or written, those that follow it with no need of a dependency see too.
        seen = [write for write, by in caches.visible if by is own] + ([own] if own.writes else [])
        for later in accesses:
            if in_render_pass_order(own, later) or (operation.queue.is_host and later.by.queue.is_host):
                visible |= {(write, later) for write in seen}
    for write, through in available:
        visible |= {(write, b) for b in accesses if b.resource is through and _shows(operation, write, b)}
    # A domain operation only passes writes on to the host. Making them available is left to its barrier.
    kept = caches.available if operation.to_host else frozenset(available)
    return Caches(caches.done | {operation}, kept, frozenset(visible))


def conflict(a: Access, b: Access) -> bool:
    """They need a dependency: they overlap, one writes, and nothing excuses them."""
    if not (a.overlaps(b) and (a.writes or b.writes)):
        return False
    if a.resource is not b.resource:
        return True
    if a.mode and b.mode:
        return a.by.position != b.by.position and (a.mode.twins is None or a.mode.twins != b.mode.twins)
    # `synchronization-image-barrier-layout-transition-order`
    are_transitions = all(each.effect and each.effect.action == "transition" for each in (a, b))
    return not (are_transitions and a.by.queue is b.by.queue and a.by.position != b.by.position)


def _latest_writes(earlier: list[Access]) -> Iterator[Access]:
    """Those that no later write has had to follow."""
    for number, access in enumerate(earlier):
        if access.writes and not any(later.writes and conflict(access, later) for later in earlier[number + 1 :]):
            yield access


def _needs_only_availability(write: Access, access: Access, earlier: list[Access]) -> bool:
    """Available memory is visible to a transition. A write on the device need not see what has been read since."""
    if access.mode is None or (access.mode.sees_available and access.writes):
        return True
    reads = (each for each in earlier if not each.writes and each.by.position > write.by.position)
    was_read = any(read.overlaps(write) and read.overlaps(access) for read in reads)
    return access.writes and was_read and not access.by.queue.is_host


def _made_available(dependency: Operation, caches: Caches, accesses: list[Access]) -> Available:
    """Any write in the first synchronization scope and the first access scope is made available."""
    return caches.available | {
        (write, other.resource)
        for write in accesses
        if write.writes and write.kind in dependency.first.kinds and is_in_first_scope(write.by, dependency)
        for other in accesses
        if other.overlaps(write) and (_holds(dependency, write) or _holds_all_memory_of(dependency, other))
    }


def _shows(dependency: Operation, write: Access, access: Access) -> bool:
    """Any access in the second synchronization scope and the second access scope has available writes made visible."""
    if not (access.overlaps(write) and access.kind in dependency.second.kinds):
        return False
    in_scope = dependency.to_host if access.by.queue.is_host else is_in_second_scope(access.by, dependency)
    if write.resource is access.resource:
        in_range = _holds(dependency, access)
    else:
        in_range = _holds_all_memory_of(dependency, access) or _holds_all_memory_of(dependency, write)
    return in_scope and in_range and dependency.to_host == access.by.queue.is_host


def _holds(dependency: Operation, access: Access) -> bool:
    """Whether the cell of `access` lies in the range of a barrier. Any other dependency holds all memory."""
    if dependency.limited_to is None:
        return True
    resource, spans = dependency.limited_to
    return resource is access.resource and access.cell in cells(spans)


def _holds_all_memory_of(dependency: Operation, access: Access) -> bool:
    """As another resource in that memory sees it. Only all of an image surely holds a given byte."""
    facts, limit = access.resource.facts, dependency.limited_to
    return _holds(dependency, access) and not (limit and facts.aspects and cells(limit[1]) != cells(facts.whole))
