"""Layouts, owners and contents. With no data race, every execution changes them in the order of the trace."""

from dataclasses import dataclass
from itertools import groupby

from ..tables.layouts import UNDEFINED, allows, for_aspect
from ..trace.ops import Effect
from .operations import Access, Operation, Resource, cells


@dataclass
class Cell:
    aspect: str | None
    layout: str | None = UNDEFINED
    """None if it is not known."""
    owner: int | None = None
    release: object = None
    """What an acquire must match."""
    has_contents: bool = False
    has_lost_contents: bool = False

    def lose_contents(self) -> None:
        self.has_lost_contents, self.has_contents = self.has_lost_contents or self.has_contents, False

    def is_in(self, layout: str) -> bool:
        if self.aspect is None or self.layout is None:
            return True
        return for_aspect(self.layout, self.aspect) == for_aspect(layout, self.aspect)


def first_misuse(operations: list[Operation]) -> str | None:
    accesses = [access for operation in operations for access in operation.accesses]
    state = {(access.resource, access.cell): _at_first(access.resource, access.cell) for access in accesses}
    for position, group in groupby(accesses, lambda access: access.by.position):
        command = [(access, state[access.resource, access.cell]) for access in group]
        for access, cell in command:  # all uses of a command see the state from before it
            if misuse := _barrier(access, cell, access.effect) if access.effect else _use(access, cell):
                return f"operation {position} {misuse}"
        for access, cell in command:
            if access.writes and access.mode and access.mode.leaves == "contents":
                cell.has_contents, cell.has_lost_contents = True, False
            elif access.writes and access.mode and access.mode.leaves == "nothing":
                cell.lose_contents()
            for other in accesses:
                if access.writes and access.resource is not other.resource and access.overlaps(other):
                    _overwrite(state[other.resource, other.cell], access, other.resource)
    return None


def _at_first(resource: Resource, cell: int) -> Cell:
    facts = resource.facts
    aspect = next((name for name, span in zip(facts.aspects, facts.whole, strict=False) if cell in range(*span)), None)
    starts = (start for start in reversed(facts.starts) if cell in cells(start.spans))  # a later one wins
    return next((Cell(aspect, each.layout, each.family, None, each.has_contents) for each in starts), Cell(aspect))


def _overwrite(cell: Cell, write: Access, resource: Resource) -> None:
    """Only aliases that interpret memory alike read each other's writes (`resources-memory-aliasing-consistency`)."""
    if not all(each.binding and each.binding.shares_contents for each in (write.resource, resource)):
        cell.lose_contents()
        cell.layout, cell.release = UNDEFINED, None
    elif write.mode and cell.has_lost_contents:
        cell.has_contents, cell.has_lost_contents = True, False


def _use(access: Access, cell: Cell) -> str | None:
    mode = access.mode
    assert mode
    _take(access, cell)
    if cell.aspect and cell.layout and not mode.any_layout:
        is_suitable = cell.is_in(mode.layout) if mode.layout else allows(cell.layout, cell.aspect, mode.access)
        if not is_suitable:
            return f"finds the layout {cell.layout}"
    return "needs contents that were lost" if mode.needs_contents and cell.has_lost_contents else None


def _barrier(access: Access, cell: Cell, effect: Effect) -> str | None:
    """`synchronization-image-layout-transitions` and `synchronization-queue-transfers`."""
    assert access.by.limited_to
    changes_layout = effect.old_layout != effect.new_layout
    transfer = access.by.limited_to[1], effect.families, changes_layout and (effect.old_layout, effect.new_layout)
    if effect.action == "acquire":
        release, cell.release, cell.owner = cell.release, None, access.by.queue.family
        return None if release == transfer else "acquires what was not released in just that way"
    _take(access, cell)
    if effect.old_layout == UNDEFINED:
        cell.lose_contents()
    elif effect.old_layout and not cell.is_in(effect.old_layout):
        return f"finds the layout {cell.layout}"
    cell.layout = effect.new_layout or cell.layout
    cell.release = transfer if effect.action == "release" else None
    return None


def _take(access: Access, cell: Cell) -> None:
    """Without an acquire, a new owner finds no contents; and after a release, no layout either."""
    facts, family = access.resource.facts, access.by.queue.family
    if cell.release:
        cell.lose_contents()
        cell.layout, cell.release = UNDEFINED, None
    if facts.exclusive and family is not None:
        if cell.owner not in (None, family) and (cell.owner, family) not in facts.keeps_contents:
            cell.lose_contents()
        cell.owner = family
