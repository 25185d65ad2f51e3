"""Functions as blocks, with only the instructions that can carry a pointer or handle, or reach memory."""

from typing import NamedTuple

from . import opcodes as op
from .binary import Binary, malformed
from .declarations import Declarations
from .operations import OPERATIONS

ALWAYS = 0
"""No id is 0. It stands for the subject of an instruction that matters whatever its operands hold."""

_SUBJECTS = {
    op.STORE: 1,
    **dict.fromkeys((op.LOAD, op.EXTRACT, op.BITCAST, op.RAW_CHAIN, *op.CHAINS, *op.POINTER_CHAINS, *op.COPIES), 3),
    **{opcode: uses[0][0] for opcode, uses in op.ACCESSES.items() if len(uses) == 1},
}
_FOLDED = {op.CALL, op.COPY_OBJECT, op.EXTRACT, op.BITCAST, op.PHI, op.SELECT, *OPERATIONS}


class Block(NamedTuple):
    label: int
    phis: list[int]
    steps: list[tuple[int, int, int]]
    """Each instruction's subject, opcode and position. It does nothing of interest unless its subject does."""
    exit: int
    """The position of its last instruction."""
    merge: int
    """If it heads a selection: the block in which the branches meet again."""


class Function(NamedTuple):
    parameters: list[int]
    blocks: dict[int, Block]


class Functions:
    """Each function is decoded when it is first asked for. With `arithmetic`, sums and conversions are kept too."""

    def __init__(self, binary: Binary, declarations: Declarations, *, arithmetic: bool) -> None:
        self._binary, self._declarations = binary, declarations
        self._inert = op.INERT - op.ARITHMETIC if arithmetic else op.INERT | op.ARITHMETIC
        self._decoded: dict[int, Function] = {}
        self.definitions = dict(declarations.constants)
        """The position of each result that a constant may be folded through."""
        self.phi_owners: dict[int, tuple[Function, int]] = {}
        words, wide = binary.words, declarations.wide
        self.wide = {id: wide[words[at + 1]] for id, at in declarations.constants.items() if words[at + 1] in wide}
        """The 64-bit integers and device addresses, with whether it is the latter."""

    def __contains__(self, id: int) -> bool:
        return id in self._binary.functions

    def __getitem__(self, id: int) -> Function:
        if id not in self._decoded:
            self._decoded[id] = self._decode(self._binary.functions[id])
        return self._decoded[id]

    def _decode(self, starts: list[int]) -> Function:
        words, inert, definitions, wide = self._binary.words, self._inert, self.definitions, self.wide
        if types := self._declarations.wide:
            typed = (at for at in starts if words[at] >= 0x30000 and words[at + 1] in types)
            wide.update({words[at + 2]: types[words[at + 1]] for at in typed})
        function = Function([], {})
        label = merge = 0
        phis: list[int] = []
        steps: list[tuple[int, int, int]] = []
        for at in starts[1:]:
            opcode = words[at] & 0xFFFF
            if opcode in _FOLDED:
                definitions[words[at + 2]] = at
            if opcode in _SUBJECTS:
                subject = words[at + _SUBJECTS[opcode]]
                steps.append((ALWAYS if subject in wide else subject, opcode, at))
            elif opcode == op.SELECTION_MERGE:
                merge = words[at + 1]
            elif opcode in inert:
                continue
            elif opcode == op.LABEL:
                if label:
                    raise malformed(f"the block %{label} has no end")
                label, merge, phis, steps = words[at + 1], 0, [], []
            elif opcode in op.TERMINATORS:
                function.blocks[label] = Block(label, phis, steps, at, merge)
                label = 0
            elif opcode == op.PHI:
                phis.append(at)
                self.phi_owners[words[at + 2]] = function, label
            elif opcode == op.PARAMETER:
                function.parameters.append(words[at + 2])
            elif opcode == op.FUNCTION_END:
                break
            else:
                steps.append((ALWAYS, opcode, at))
        if label or not function.blocks or 0 in function.blocks:
            raise malformed(f"the function %{words[starts[0] + 2]} is not made of whole blocks")
        return function
