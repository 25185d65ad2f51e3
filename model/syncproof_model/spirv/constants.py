"""The integers and booleans that are known before a shader runs, and the branches that they decide."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from . import opcodes as op
from .declarations import Declarations
from .functions import Block, Functions
from .operations import OPERATIONS

_DEEPEST = 60


class _Integer(NamedTuple):
    value: int
    bits: int

    def signed(self) -> int:
        return self.value - (self.value >> (self.bits - 1) << self.bits)


class Constants:
    """Folds on demand, so that a shader's ordinary arithmetic costs nothing."""

    def __init__(self, declarations: Declarations, functions: Functions, specialization: Mapping[int, bytes]) -> None:
        self._declarations, self._functions, self._specialization = declarations, functions, specialization
        self._known: dict[int, _Integer | None] = {}
        self._depth = 0

    def value(self, id: int) -> int | None:
        """Unsigned, or None if it is computed at run time."""
        known = self._integer(id)
        return None if known is None else known.value

    def length(self, array: int) -> int | None:
        """None for an array without one."""
        opcode, _, *length = self._declarations.types[array]
        return self.value(length[0]) if opcode == op.ARRAY else None

    def successors(self, block: Block) -> Sequence[int]:
        opcode, operands = self._declarations.words[block.exit] & 0xFFFF, self._declarations.operands(block.exit)
        if opcode == op.BRANCH:
            return operands[:1]
        if opcode not in (op.BRANCH_CONDITIONAL, op.SWITCH):
            return ()
        chosen = self._integer(operands[0])
        if opcode == op.BRANCH_CONDITIONAL:
            return operands[1:3] if chosen is None else [operands[1 if chosen.value else 2]]
        size = 2 if operands[0] in self._functions.wide else 1
        cases = {_joined(operands[at : at + size]): operands[at + size] for at in range(2, len(operands), size + 1)}
        if chosen is None:
            return [operands[1], *cases.values()]
        return [next((to for case, to in cases.items() if case % (1 << chosen.bits) == chosen.value), operands[1])]

    def _integer(self, id: int) -> _Integer | None:
        if id not in self._known:
            if id not in self._functions.definitions or self._depth == _DEEPEST:
                return None
            self._known[id] = None
            self._depth += 1
            opcode, type, operands = self._definition(id)
            kind = self._declarations.types.get(type, (0,))
            if kind[0] in (op.BOOL, op.INT) and (value := self._fold(id, opcode, operands)) is not None:
                bits = min(kind[1], 64) if kind[0] == op.INT else 1
                self._known[id] = _Integer(value % (1 << bits), bits)
            self._depth -= 1
        return self._known[id]

    def _definition(self, id: int) -> tuple[int, int, Sequence[int]]:
        at = self._functions.definitions[id]
        opcode, operands = self._declarations.words[at] & 0xFFFF, self._declarations.operands(at)
        return (operands[2], operands[0], operands[3:]) if opcode == op.SPEC_OP else (opcode, operands[0], operands[2:])

    def _fold(self, id: int, opcode: int, operands: Sequence[int]) -> int | None:
        if op.SPEC_TRUE <= opcode <= op.SPEC_CONSTANT:
            given = self._specialization.get(self._declarations.decorations[id].get(op.SPEC_ID, -1))
            if given is not None:
                return int.from_bytes(given, "little") if opcode == op.SPEC_CONSTANT else any(given)
        match opcode:
            case op.CONSTANT | op.SPEC_CONSTANT:
                return _joined(operands[:2])
            case op.TRUE | op.SPEC_TRUE | op.FALSE | op.SPEC_FALSE | op.NULL:
                return opcode in (op.TRUE, op.SPEC_TRUE)
            case op.COPY_OBJECT | op.BITCAST:
                return self.value(operands[0])
            case op.SELECT:
                condition = self.value(operands[0])
                return None if condition is None else self.value(operands[1 if condition else 2])
            case op.EXTRACT:
                return self._member(operands[0], operands[1:])
            case op.CALL:
                return self._returned(operands[0])
            case op.PHI:
                return self._merged(id, dict(zip(operands[1::2], operands[::2], strict=True)))
        return self._computed(opcode, operands) if opcode in OPERATIONS else None

    def _computed(self, opcode: int, operands: Sequence[int]) -> int | None:
        known = [integer for id in operands if (integer := self._integer(id))]
        if len(known) < len(operands):
            deciding = {op.LOGICAL_AND: 0, op.LOGICAL_OR: 1}.get(opcode)
            return deciding if any(integer.value == deciding for integer in known) else None
        apply, signed = OPERATIONS[opcode]
        try:
            return apply(*(integer.signed() if signed else integer.value for integer in known))
        except (ZeroDivisionError, ValueError):  # SPIR-V leaves these, and shifts by negative numbers, undefined
            return None

    def _member(self, id: int, path: Sequence[int]) -> int | None:
        for index in path:
            if id not in self._functions.definitions:
                return None
            opcode, _, members = self._definition(id)
            if opcode not in (op.COMPOSITE, op.SPEC_COMPOSITE):
                return None
            id = members[index]
        return self.value(id)

    def _returned(self, function: int) -> int | None:
        """The result of a function that is one block, as those that unpack a specialization constant are."""
        first = next(iter(self._functions[function].blocks.values()))
        words = self._declarations.words
        return self.value(words[first.exit + 1]) if words[first.exit] & 0xFFFF == op.RETURN_VALUE else None

    def _merged(self, id: int, incoming: dict[int, int]) -> int | None:
        """The result of `&&` or `||` whose left side is known: a phi of a selection's header and its one branch."""
        function, label = self._functions.phi_owners[id]
        for parent in incoming if len(incoming) == 2 else ():
            header = function.blocks[parent]
            if header.merge == label and len(taken := self.successors(header)) == 1:
                (other,) = incoming.keys() - {parent}
                return self.value(incoming[parent if taken[0] == label else other])
        return None


def _joined(words: Sequence[int]) -> int:
    return sum(word << 32 * n for n, word in enumerate(words))
