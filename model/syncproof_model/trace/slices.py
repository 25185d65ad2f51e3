"""The part of a long trace that decides one race: the two accesses, and every dependency between them."""

from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from . import ops
from .findings import Fault
from .scopes import scope


def slice_around(fault: Fault, recent: Sequence[ops.Op], places: Mapping[int, ops.Bind]) -> list[ops.Op]:
    """`recent` ends with the later access. Empty if it is too short."""
    assert fault.earlier and fault.earlier.resource and fault.resource
    first = len(recent) - 1 - (fault.positions[1] - fault.positions[0])
    while first >= 0 and not isinstance(recent[first], ops.Submit):  # no render pass object is begun before it
        first -= 1
    if first < 0:
        return []
    resources = {each.resource: each for each in (fault.earlier.resource, fault.resource)}
    part: list[ops.Op] = [
        replace(each, exclusive=False, starts=(ops.Start(each.whole),)) for each in resources.values()
    ]
    part += [places[number] for number in resources if number in places]
    opened: set[ops.Open] = set()
    for op in recent[first:]:
        if isinstance(op, ops.Work):
            uses = (*op.uses, *(use for table in op.tables for use in table.uses))
            part.append(replace(op, uses=tuple(use for use in uses if use.resource in resources), tables=()))
        elif isinstance(op, ops.Barrier) and (not op.opens or opened.intersection(op.opens)):
            part.append(replace(op, opens=tuple(each for each in op.opens if each in opened)))
        elif isinstance(op, ops.Barrier):  # its events were set before the slice
            part += (nothing := ops.Open(None, scope(frozenset(), frozenset())), replace(op, opens=(nothing,)))
        elif isinstance(op, ops.Open):
            opened.add(op)
            part.append(op)
        elif isinstance(op, ops.Submit | ops.Group | ops.Fork | ops.Join) or (
            isinstance(op, ops.Close) and opened.issuperset(op.opens)
        ):
            part.append(op)
    return part
