"""Finds the numbers that come from an atomic counter, as the index in `items[atomicAdd(count, 1)]` does.

Such a number is a **slot**. The search ignores the order of instructions, so it may take too many numbers for slots.
"""

from collections import defaultdict
from collections.abc import Iterator

from .. import opcodes as op
from ..binary import Binary
from ..declarations import Declarations
from ..functions import Functions

_COUNTS = range(232, 236)
"""Atomic increments, decrements, sums and differences."""
_PASSED_ON = {
    **dict.fromkeys((op.LOAD, op.COPY_OBJECT, op.EXTRACT, op.BITCAST, 113, 114), slice(3, 4)),  # conversions
    **dict.fromkeys((130, 134, 135, 137, 138, 139, 194, 195, 196), slice(3, 4)),  # differences, divisions, shifts
    **dict.fromkeys((op.CONSTRUCT, 128, 132, 197, 199), slice(3, None)),  # sums, products, masks
    **dict.fromkeys((337, 338, 345), slice(4, 5)),  # broadcasts within a subgroup
    **dict.fromkeys((4422, 4432), slice(3, 4)),  # their older forms
    op.SELECT: slice(4, 6),
    op.PHI: slice(3, None, 2),
}
"""The operands that make an instruction's result a slot if they are one."""


def slots_of(binary: Binary, declarations: Declarations, functions: Functions) -> set[int]:
    """Their ids. A variable that may hold one counts too."""
    words, feeds, waiting = binary.words, defaultdict[int, list[int]](list), list[int]()
    bases: dict[int, int] = {}

    def variable(pointer: int) -> int:
        return bases.get(pointer, pointer)

    def storage(pointer: int) -> int | None:
        return found.storage if (found := declarations.variables.get(variable(pointer))) else None

    def edges(function: int, at: int) -> Iterator[tuple[int, int]]:
        opcode, own = words[at] & 0xFFFF, words[at : at + (words[at] >> 16)]
        if opcode in op.CHAINS:
            bases[own[2]] = variable(own[3])
        elif opcode in _COUNTS and storage(own[3]) != op.WORKGROUP:  # where each group counts for itself
            waiting.append(own[2])
        elif opcode in _PASSED_ON:
            yield from ((variable(operand), own[2]) for operand in own[_PASSED_ON[opcode]])
        elif opcode == op.STORE and storage(own[1]) not in (op.UNIFORM, op.STORAGE_BUFFER):
            yield own[2], variable(own[1])
        elif opcode == op.RETURN_VALUE:
            yield own[1], function
        elif opcode == op.CALL:
            yield own[3], own[2]
            for argument, parameter in zip(own[4:], functions[own[3]].parameters, strict=True):
                yield from ((variable(argument), parameter), (parameter, variable(argument)))

    for function, starts in binary.functions.items():
        for source, target in (edge for at in starts for edge in edges(function, at)):
            feeds[source].append(target)
    slots = set(waiting)
    while waiting:
        waiting += (new := set(feeds[waiting.pop()]) - slots)
        slots |= new
    return slots
