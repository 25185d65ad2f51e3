"""What is the same for every launch of an entry point: its types, its constants and its functions."""

from collections.abc import Sequence
from functools import cached_property

from .. import opcodes as op
from ..binary import Binary
from ..constants import Constants
from ..declarations import Declarations
from ..functions import Functions
from ..layout import Layout
from .forms import Form
from .graphs import Graph, Words, graph_of
from .slots import slots_of
from .values import FALSE, TRUE, Number, Pointer, Unbounded, Value

_MOST_MEMBERS = 256
"""Scalars in a variable whose contents are followed."""
_STRUCTURAL = {op.FUNCTION, op.PARAMETER, op.LABEL, op.PHI}
_PURE = {*op.INERT, op.EXTRACT, op.EXTRACT_ANY, op.SHUFFLE}
_ON_TRUTHS = {op.ANY, op.ALL, *range(164, 180)}
_OWN = {op.PRIVATE, op.FUNCTION_STORAGE}
BUFFERS = {op.UNIFORM, op.STORAGE_BUFFER}


class Program:
    def __init__(
        self, binary: Binary, declarations: Declarations, functions: Functions, constants: Constants, entry: int
    ) -> None:
        self.declarations, self.functions, self.entry = declarations, functions, entry
        self.layout = Layout(declarations, constants)
        self._binary, self._constants = binary, constants
        self._graphs: dict[int, Graph] = {}
        self._members: dict[int, Sequence[int]] = {}
        self._counts: dict[int, int] = {}
        self._globals: dict[int, Value] = {}
        self._scalar_types = {op.INT, op.BOOL}
        if any(self.built_in(id) == op.FRAG_COORD for id in declarations.variables):
            self._scalar_types.add(op.FLOAT)
        self.relaxed = {id for id, given in declarations.decorations.items() if op.RELAXED_PRECISION in given}

    def graph(self, function: int) -> Graph:
        if function not in self._graphs:
            words, starts = self._binary.words, self._binary.functions[function]
            self._graphs[function] = graph_of(self.functions[function], words, starts, self._constants, self._matters)
        return self._graphs[function]

    @cached_property
    def matrices(self) -> dict[int, int]:
        """The type of each cooperative matrix that a function computes."""
        words, opcode_of = self._binary.words, self.declarations.types.get
        starts = (at for function in self._binary.functions.values() for at in function if words[at] >= 0x30000)
        return {
            words[at + 2]: words[at + 1] for at in starts if opcode_of(words[at + 1], (0,))[0] == op.COOPERATIVE_MATRIX
        }

    @cached_property
    def slots(self) -> set[int]:
        return slots_of(self._binary, self.declarations, self.functions)

    def _matters(self, words: Words) -> bool:
        opcode = words[0] & 0xFFFF
        if opcode in op.INERT and len(words) > 2 and not self.bits(words[1]):
            return opcode in _ON_TRUTHS
        if opcode in _PURE:
            return len(words) > 2 and self.is_followed(words[1])
        return opcode not in _STRUCTURAL

    def is_followed(self, type: int) -> bool:
        return 0 < self._count(type) <= _MOST_MEMBERS

    def _count(self, type: int) -> int:
        if type not in self._counts:
            is_scalar = self.declarations.types.get(type, (0,))[0] in self._scalar_types
            self._counts[type] = is_scalar or sum(map(self._count, self.members(type)))
        return self._counts[type]

    def members(self, type: int) -> Sequence[int]:
        """Their types. None for a matrix or a long array, whose contents are never known."""
        if type not in self._members:
            opcode, *operands = self.declarations.types.get(type, (0,))
            length = operands[1] if opcode == op.VECTOR else self._constants.length(type) if opcode == op.ARRAY else 0
            row = operands[:1] * length if length and length <= _MOST_MEMBERS else ()
            self._members[type] = operands if opcode == op.STRUCT else row
        return self._members[type]

    def bits(self, type: int) -> int:
        """Of an integer or of a vector's integers; otherwise 0."""
        opcode, *operands = self.declarations.types.get(type, (0,))
        if opcode == op.INT and operands[0] not in (8, 16, 32, 64):
            raise Unbounded
        return operands[0] if opcode == op.INT else self.bits(operands[0]) if opcode == op.VECTOR else 0

    def declared(self, id: int) -> Value:
        """A constant, or a pointer to a variable that is followed."""
        if id not in self._globals:
            self._globals[id] = self._constant(id) if id in self.declarations.constants else self._variable(id)
        return self._globals[id]

    def _variable(self, id: int) -> Value:
        if (variable := self.declarations.variables.get(id)) is None:
            return None
        is_held = variable.storage in _OWN or (variable.storage == op.INPUT and self.built_in(id) is not None)
        is_outside = variable.storage in BUFFERS or variable.storage == op.PUSH_CONSTANT or self.image(id)
        return Pointer(id) if is_outside or (is_held and self.is_followed(variable.type)) else None

    def image(self, variable: int) -> tuple[int, ...]:
        """The type of the image that a variable holds; otherwise empty."""
        held = self.declarations.variables.get(variable)
        type = self.declarations.types.get(self.declarations.unwrapped(held.type)[1], ()) if held else ()
        if type[:1] == (op.SAMPLED_IMAGE,):
            type = self.declarations.types[type[1]]
        return type if type[:1] == (op.IMAGE,) else ()

    def built_in(self, id: int) -> int | None:
        return self.declarations.decorations[id].get(op.BUILT_IN)

    def _constant(self, id: int) -> Value:
        at = self.declarations.constants[id]
        opcode, (type, _, *operands) = self.declarations.words[at] & 0xFFFF, self.declarations.operands(at)
        if not self.is_followed(type):
            return None
        if opcode in (op.COMPOSITE, op.SPEC_COMPOSITE):
            return tuple(map(self.declared, operands))
        return self._scalars(type, 0 if opcode == op.NULL else self._constants.value(id))

    def _scalars(self, type: int, value: int | None) -> Value:
        if value is None or not self.is_followed(type):
            return None
        if members := self.members(type):
            return tuple(self._scalars(member, value) for member in members)
        if bits := self.bits(type):
            return Number(bits, Form((), value - (value >> bits - 1 << bits)))
        return (TRUE if value else FALSE) if self.declarations.opcode_of(type) == op.BOOL else None

    def workgroup_size(self) -> Sequence[int] | None:
        """A constant that is marked as the size overrides the entry point's."""
        declarations = self.declarations
        marked = [self.declared(id) for id in declarations.constants if self.built_in(id) == op.WORKGROUP_SIZE]
        sizes: Sequence[int | None] = declarations.modes.get((self.entry, op.LOCAL_SIZE), ())
        if marked:
            members = marked[0] if len(marked) == 1 and isinstance(marked[0], tuple) else ()
            sizes = [each.form.constant if isinstance(each, Number) else None for each in members]
        elif ids := declarations.modes.get((self.entry, op.LOCAL_SIZE_ID)):
            sizes = list(map(self._constants.value, ids))
        known = [size for size in sizes if size and size > 0]
        return known if len(known) == len(sizes) == 3 else None
