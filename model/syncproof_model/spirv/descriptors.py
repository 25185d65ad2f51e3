"""From what the flow found touched, to accesses by binding and to colour locations."""

import itertools
import math
from collections import defaultdict
from collections.abc import Iterable

from . import opcodes as op
from .constants import Constants
from .declarations import Declarations, Entry
from .flow import Touch
from .layout import Layout, hull
from .results import DescriptorAccess, Mode, Span
from .values import Path

_MOST_ELEMENTS = 4096


def descriptor_accesses(
    declarations: Declarations, constants: Constants, touches: Iterable[Touch]
) -> tuple[tuple[DescriptorAccess, ...], bool, set[str]]:
    """The accesses; whether a descriptor heap is used; and the reasons why accesses may be missing."""
    layout, heaps, unknown = Layout(declarations, constants), False, set()
    found: defaultdict[tuple[int, int], dict[tuple[frozenset[int] | None, Mode, int | None], list[Span]]]
    found = defaultdict(dict)
    for origin, mode, _, open_ended in touches:
        variable, given = declarations.variables[origin.variable], declarations.decorations[origin.variable]
        if mode == "query" or variable.storage == op.OUTPUT:
            continue
        if given.get(op.BUILT_IN) == op.RESOURCE_HEAP:
            heaps = True
        elif op.BINDING not in given:
            unknown.add("a descriptor has no binding")
        else:
            arrays, block = declarations.unwrapped(variable.type)
            key = _elements(constants, arrays, origin.path), mode, given.get(op.INPUT_ATTACHMENT_INDEX)
            spans = found[given.get(op.DESCRIPTOR_SET, 0), given[op.BINDING]].setdefault(key, [])
            if variable.storage != op.UNIFORM_CONSTANT:
                first, end = (0, None) if origin.adrift else layout.span(block, origin.path[len(arrays) :])
                spans.append((first, None if open_ended else end))
    accesses = []
    for place, uses in sorted(found.items()):
        parts = [
            DescriptorAccess(
                *place,
                elements,
                mode == "read",
                mode == "write",
                mode == "atomic",
                index,
                hull(spans) if spans else None,
            )
            for (elements, mode, index), spans in uses.items()
        ]
        accesses.append(
            _joined(sorted(parts, key=lambda part: (sorted(part.elements or ()), part.writes, part.atomic)))
        )
    return tuple(accesses), heaps, unknown


def written_locations(
    declarations: Declarations, constants: Constants, entry: Entry, touches: Iterable[Touch]
) -> frozenset[int]:
    written = [(origin.variable, origin.path) for origin, mode, _, _ in touches if mode == "write"]
    written += [(id, ()) for id in entry.interface if declarations.variables[id].initializer]
    locations: set[int] = set()
    for id, path in written:
        variable, first = declarations.variables[id], declarations.decorations[id].get(op.LOCATION)
        if variable.storage == op.OUTPUT and first is not None:
            arrays = declarations.unwrapped(variable.type)[0]
            elements = _elements(constants, arrays, path) or _elements(constants, arrays, ()) or ()
            locations.update(first + element for element in elements)
    return frozenset(locations)


def _elements(constants: Constants, arrays: list[int], path: Path) -> frozenset[int] | None:
    """The flattened elements under `path`, which may end before the arrays do."""
    lengths = [constants.length(array) for array in arrays]
    flat = 0
    for index, length in zip(path, lengths, strict=False):
        if index is None or (flat and length is None):
            return None
        flat = flat * (length or 0) + index
    count = math.prod(length or 0 for length in lengths[len(path) :])
    return frozenset(range(flat * count, (flat + 1) * count)) if 0 < count <= _MOST_ELEMENTS else None


def _joined(parts: list[DescriptorAccess]) -> DescriptorAccess:
    elements = [part.elements for part in parts if part.elements is not None]
    spans = [part.span for part in parts if part.span]
    return DescriptorAccess(
        parts[0].set,
        parts[0].binding,
        frozenset(itertools.chain(*elements)) if len(elements) == len(parts) else None,
        any(part.reads for part in parts),
        any(part.writes for part in parts),
        any(part.atomic for part in parts),
        min((part.input_attachment for part in parts if part.input_attachment is not None), default=None),
        hull(spans) if spans else None,
        tuple(parts),
    )
