"""Accesses to what the shader is given: buffers and images, which are noted, and push constants."""

from .. import opcodes as op
from ..results import Mode
from .footprints import Gathered
from .forms import ZERO, Facts, Form
from .launch import Answer
from .numbers import exact, known, number
from .program import Program
from .values import Number, Pointer, Value

_AXES = {("1D", 0): "x", ("1D", 1): "xl", ("2D", 0): "xy", ("2D", 1): "xyl", ("3D", 0): "xyz"}
_AXES |= {("CUBE", 0): "xyl", ("CUBE", 1): "xyl"}
"""What the parts of a coordinate are, by an image's dimension and whether it is an array. `l` is the layer."""
_ROW_MAJOR, _COLUMN_MAJOR = 0, 1


class Outside:
    def __init__(self, program: Program, answer: Answer) -> None:
        self._program, self._answer, self._declarations = program, answer, program.declarations
        self.gathered = Gathered()

    def _binding(self, pointer: Pointer) -> tuple[int, int]:
        given = self._declarations.decorations[pointer.variable]
        return given.get(op.DESCRIPTOR_SET, 0), given.get(op.BINDING, -1)

    def lose(self, pointer: Pointer) -> None:
        """It has gone where it is not followed."""
        for mode in "read", "write", "atomic":
            self.gathered.lose((*self._binding(pointer), mode))
            self.gathered.note_slot((*self._binding(pointer), mode), at_slot=False)

    def touch(self, facts: Facts, pointer: Pointer, mode: Mode) -> None:
        self._note(facts, pointer, mode, self._place(facts, pointer))

    def touch_matrix(self, facts: Facts, pointer: Pointer, mode: Mode, type: int, order: Value, stride: Value) -> None:
        """A cooperative matrix: rows or columns, each of them dense, `stride` elements of the array apart."""
        _, component, _, *extent = self._declarations.types[type][:5]
        rows, columns = (known(facts, self._program.declared(id)) for id in extent)
        shapes: dict[int | None, tuple[int | None, ...]] = {_ROW_MAJOR: (rows, columns), _COLUMN_MAJOR: (columns, rows)}
        lines, length = shapes.get(known(facts, order), (None, None))
        place, apart = self._place(facts, pointer), known(facts, stride)
        if place and lines and length and apart is not None and apart < 1 << 31 and place[1] == place[2]:
            offset = place[0].plus(facts.atoms.fresh(0, lines - 1), apart * place[1])
            self._note(facts, pointer, mode, (offset, length * self._program.layout.number(component)[1], 0))
        else:
            self._note(facts, pointer, mode, None)

    def touch_texel(self, facts: Facts, image: Pointer, mode: Mode, coordinate: Value, pixel: list[Form]) -> None:
        _, _, dimension, _, arrayed, *_ = self._program.image(image.variable)
        axes = _AXES.get((op.DIMENSIONS.get(dimension, ""), arrayed), "")
        numbers = (coordinate if isinstance(coordinate, tuple) else (coordinate,))[: len(axes)]
        forms = [exact(facts, each, True) for each in numbers if isinstance(each, Number) and each.bits == 32]
        if not axes or len(forms) < len(axes):
            self.gathered.lose((*self._binding(image), mode))
            return
        ranges = dict(zip(axes, map(facts.range, forms), strict=True))
        x, y, z, layers = (ranges.get(axis, (0, 0)) for axis in "xyzl")
        is_own_pixel = axes[:2] == "xy" and forms[:2] == pixel
        self.gathered.add_box((*self._binding(image), mode), (x, y, z, layers), is_own_pixel=is_own_pixel)

    def _note(self, facts: Facts, pointer: Pointer, mode: Mode, place: tuple[Form, int, int] | None) -> None:
        key = *self._binding(pointer), mode
        self.gathered.note_slot(key, at_slot=pointer.at_slot)
        if place:
            self.gathered.add(key, facts, *place[:2])
        else:
            self.gathered.lose(key)

    def _place(self, facts: Facts, pointer: Pointer) -> tuple[Form, int, int] | None:
        """The offset and the size of what it points to, and the stride of the array that this is an element of."""
        arrays, block = self._declarations.unwrapped(self._declarations.variables[pointer.variable].type)
        indices = pointer.path[len(arrays) :]
        path = tuple(known(facts, index) for index in indices)
        if (rows := self._program.layout.rows(block, path)) is None:
            return None
        first, end = self._program.layout.span(
            block, tuple(0 if row else at for row, at in zip(rows, path, strict=True))
        )
        if end is None:
            return None
        offset, stride = ZERO.moved(first), 0
        for row, index in zip(rows, indices, strict=True):
            stride = row.stride if row else 0
            if row:
                form = exact(facts, index, True) if isinstance(index, Number) else Form((), -1)
                low, high = facts.range(form)
                if row.length and not 0 <= low <= high < row.length:  # as a valid shader's is not
                    form = facts.atoms.fresh(0, row.length - 1)
                elif low < 0:
                    return None
                offset = offset.plus(form, stride)
        return offset, end - first, stride

    def length(self, facts: Facts, pointer: Pointer, member: int, bits: int) -> Value:
        """Of the array that ends a block. Robust buffer access may round the bound range up."""
        block = self._declarations.variables[pointer.variable].type
        rows = None if self._declarations.unwrapped(block)[0] else self._program.layout.rows(block, (member, 0))
        if pointer.path or not (rows and rows[1]) or (size := self._answer(("size", *self._binding(pointer)))) is None:
            return None
        first = self._declarations.decorations[block, member][op.OFFSET]
        if size < first:
            return None
        return Number(bits, facts.atoms.fresh(*((each - first) // rows[1].stride for each in (size, size + -size % 4))))

    def pushed(self, facts: Facts, pointer: Pointer, type: int) -> Value:
        path = tuple(known(facts, index) for index in pointer.path)
        if None in path or not self._program.is_followed(type):
            return None
        if members := self._program.members(type):
            within = (Pointer(pointer.variable, (*pointer.path, Number(32, Form((), n)))) for n in range(len(members)))
            return tuple(self.pushed(facts, each, member) for each, member in zip(within, members, strict=True))
        first, end = self._program.layout.span(self._declarations.variables[pointer.variable].type, path)
        bits = self._program.bits(type)
        if end != first + bits // 8 or not bits or (value := self._answer(("pushed", first, bits // 8))) is None:
            return None
        return number(facts, bits, Form((), value))
