"""What stands before a module's functions: entry points, decorations, types, constants and variables."""

from array import array
from collections import defaultdict
from typing import NamedTuple

from . import opcodes as op
from .binary import Binary, malformed, text

_MOST_DIMENSIONS = 255


class Variable(NamedTuple):
    storage: int
    type: int
    """Of what it holds; 0 if an untyped variable does not say."""
    initializer: int


class Entry(NamedTuple):
    function: int
    interface: tuple[int, ...]


class Declarations:
    def __init__(self, binary: Binary) -> None:
        self.words = words = binary.words
        self.entries: dict[tuple[str, str | None], Entry] = {}
        self.modes: dict[tuple[int, int], tuple[int, ...]] = {}
        """The operands of each execution mode, by function and mode."""
        self.capabilities: list[int] = []
        self.imports: dict[int, str] = {}
        self.types: dict[int, tuple[int, ...]] = {}
        """The opcode, then the operands that follow the id."""
        self.constants: dict[int, int] = {}
        """The position of each one's definition."""
        self.variables: dict[int, Variable] = {}
        self.decorations: defaultdict[int | tuple[int, int], dict[int, int]] = defaultdict(dict)
        """For an id, or a structure and a member: each decoration with its first operand."""
        self.wide: dict[int, bool] = {}
        """The types of 64-bit integers and of device addresses, with whether it is the latter."""
        self._names: dict[int | tuple[int, int], int] = {}
        for start in binary.declarations:
            opcode = words[start] & 0xFFFF
            if opcode in op.CONSTANTS:
                self.constants[words[start + 2]] = start
            elif opcode == op.NAME:
                self._names[words[start + 1]] = start
            elif opcode == op.MEMBER_NAME:
                self._names[words[start + 1], words[start + 2]] = start
            else:
                self._declare(opcode, self.operands(start))
        if not self.entries or not all(entry.function in binary.functions for entry in self.entries.values()):
            raise malformed("it lacks an entry point, or is cut short")

    def operands(self, start: int) -> "array[int]":
        return self.words[start + 1 : start + (self.words[start] >> 16)]

    def name(self, target: int | tuple[int, int]) -> str:
        """Empty if the module has none for it."""
        if target not in self._names:
            return ""
        return text(self.operands(self._names[target])[1 if isinstance(target, int) else 2 :])[0]

    def variable(self, opcode: int, operands: "array[int]") -> Variable:
        if opcode == op.VARIABLE:
            return Variable(operands[2], self.types[operands[0]][2], operands[3] if len(operands) > 3 else 0)
        return Variable(*[*operands[2:], 0, 0][:3])

    def unwrapped(self, type: int) -> tuple[list[int], int]:
        """The arrays that wrap a type, outermost first, and the type within."""
        arrays: list[int] = []
        while type and self.types[type][0] in (op.ARRAY, op.RUNTIME_ARRAY):
            if len(arrays) == _MOST_DIMENSIONS:
                raise malformed(f"the array %{type} is nested more than {_MOST_DIMENSIONS} deep")
            arrays.append(type)
            type = self.types[type][1]
        return arrays, type

    def opcode_of(self, type: int) -> int:
        return self.types[type][0] if type else 0

    def _declare(self, opcode: int, operands: "array[int]") -> None:
        if opcode == op.DECORATE:
            self.decorations[operands[0]][operands[1]] = operands[2] if len(operands) > 2 else 1
        elif opcode == op.MEMBER_DECORATE:
            self.decorations[operands[0], operands[1]][operands[2]] = operands[3] if len(operands) > 3 else 1
        elif opcode in op.TYPES:
            self._declare_type(opcode, operands)
        elif opcode in (op.VARIABLE, op.UNTYPED_VARIABLE):
            self.variables[operands[1]] = self.variable(opcode, operands)
        elif opcode == op.GROUP_DECORATE:
            for target in operands[1:]:
                self.decorations[target].update(self.decorations[operands[0]])
        elif opcode == op.GROUP_MEMBER_DECORATE:
            for member in zip(operands[1::2], operands[2::2], strict=True):
                self.decorations[member].update(self.decorations[operands[0]])
        elif opcode == op.ENTRY_POINT:
            name, length = text(operands[2:])
            self.entries[name, op.STAGES.get(operands[0])] = Entry(operands[1], tuple(operands[2 + length :]))
        elif opcode in (op.EXECUTION_MODE, op.EXECUTION_MODE_ID):
            self.modes[operands[0], operands[1]] = tuple(operands[2:])
        elif opcode == op.CAPABILITY:
            self.capabilities.append(operands[0])
        elif opcode == op.EXT_INST_IMPORT:
            self.imports[operands[0]] = text(operands[1:])[0]

    def _declare_type(self, opcode: int, operands: "array[int]") -> None:
        id = operands[0]
        self.types[id] = (opcode, *operands[1:])
        if opcode == op.INT and operands[1] == 64:
            self.wide[id] = False
        elif opcode in (op.POINTER, op.UNTYPED_POINTER) and operands[1] == op.PHYSICAL_STORAGE_BUFFER:
            self.wide[id] = True
