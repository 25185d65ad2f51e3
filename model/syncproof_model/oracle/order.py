"""Execution dependencies (`synchronization-dependencies-execution`), and the orders that need none."""

from ..tables.stages import HOST
from .operations import Access, Operation


def happens_before(a: Operation, b: Operation) -> bool:
    """Directly. An execution respects each such pair, and so it respects the chains that they form."""
    return (
        is_in_first_scope(a, b)
        or is_in_second_scope(b, a)
        or chains(a, b)
        or a in b.events
        or (a.queue.is_host and is_submitted_before(a, b))
        or any(in_render_pass_order(first, second) for first in a.accesses for second in b.accesses)
    )


def is_in_first_scope(work: Operation, dependency: Operation) -> bool:
    """That of a wait for events is what came before they were set. A subpass has no work from before it."""
    if dependency.events:
        return any(is_in_first_scope(work, setting) for setting in dependency.events)
    in_reach = dependency.subpass in (None, work.subpass)
    return in_reach and is_submitted_before(work, dependency) and work.stage in dependency.first.stages


def is_in_second_scope(work: Operation, dependency: Operation) -> bool:
    """A dependency into a subpass holds back nothing outside it."""
    in_reach = dependency.subpass in (None, work.subpass)
    return in_reach and is_submitted_before(dependency, work) and work.stage in dependency.second.stages


def chains(a: Operation, b: Operation) -> bool:
    """The second scope of `a` meets the first scope of `b` (`synchronization-dependencies-chains`)."""
    in_reach = a.subpass is b.subpass or None in (a.subpass, b.subpass)
    shared_stages = (a.second.stages & b.first.stages) - {HOST}
    return in_reach and is_submitted_before(a, b) and not b.events and bool(shared_stages)


def is_submitted_before(a: Operation, b: Operation) -> bool:
    """`synchronization-submission-order`. Commands in different subpasses of one render pass have none."""
    if a.queue is not b.queue:
        return False
    if a.subpass is b.subpass:
        return a.position < b.position
    return (a.subpass.ends if a.subpass else a.position) < (b.subpass.begins if b.subpass else b.position)


def in_render_pass_order(a: Access, b: Access) -> bool:
    """`renderpass-load-operations`, `primsrast-order` and `renderpass-store-operations`."""
    if not (a.mode and a.mode.attachment and b.mode and b.mode.attachment):
        return False
    if (a.by.render_pass, a.resource, a.cell) != (b.by.render_pass, b.resource, b.cell):
        return False
    in_one_subpass = a.by.subpass is b.by.subpass
    return a.by.position < b.by.position and (
        (a.mode.attachment == "load" and (in_one_subpass or not a.writes))
        or (a.mode.attachment == b.mode.attachment == "draw" and in_one_subpass)
        or b.mode.attachment == "store"
    )
