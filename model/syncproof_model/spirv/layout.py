"""Where the parts of a block lie, by its Offset, ArrayStride and MatrixStride decorations."""

from collections.abc import Iterator
from typing import NamedTuple

from syncproof_model.documents.errors import InvalidInput

from . import opcodes as op
from .constants import Constants
from .declarations import Declarations
from .results import Member, Number, Span
from .values import Path

_MOST_MEMBERS = 1 << 16


class _Shape(NamedTuple):
    """A type, with what the structure around it says of the matrices in it."""

    type: int
    matrix_stride: int = 0
    row_major: bool = False


class Row(NamedTuple):
    """An array, a matrix or a vector."""

    element: _Shape
    length: int | None
    stride: int


class Layout:
    def __init__(self, declarations: Declarations, constants: Constants) -> None:
        self._declarations, self._constants = declarations, constants
        self._spans: dict[tuple[_Shape, Path], Span] = {}
        self._listed = 0

    def span(self, type: int, path: Path) -> Span:
        """The bytes of `type` that `path` can lead to. An index into an array of known length is taken to be in it."""
        return self._span(_Shape(type), path) if type else (0, None)

    def rows(self, type: int, path: Path) -> list[Row | None] | None:
        """What each index of `path` chooses from; None for a structure. None as a whole if a stride is missing."""
        shape, rows = _Shape(type), []
        for index in path:
            rows.append(row := self._row(shape))
            if row and row.stride:
                shape = row.element
            elif index is not None and self._declarations.opcode_of(shape.type) == op.STRUCT:
                shape = self._field(shape.type, index)[1]
            else:
                return None
        return rows

    def members(self, type: int) -> tuple[Member, ...]:
        """Every number and address in `type`, and in what those addresses point to."""
        return tuple(self._members(_Shape(type), "", 0, follow=True))

    def number(self, type: int) -> tuple[Number, int]:
        """The kind and size of a scalar or an address."""
        opcode, *operands = self._declarations.types[type]
        if opcode == op.FLOAT:
            return "float", operands[0] // 8
        if opcode == op.INT:
            return "int" if operands[1] else "uint", operands[0] // 8
        return ("bool", 4) if opcode == op.BOOL else ("uint", 8)

    def _span(self, shape: _Shape, path: Path) -> Span:
        if (shape, path) not in self._spans:
            self._spans[shape, path] = self._measure(shape, path[0] if path else None, path[1:])
        return self._spans[shape, path]

    def _measure(self, shape: _Shape, index: int | None, rest: Path) -> Span:
        opcode, *operands = self._declarations.types.get(shape.type, (0,))
        if opcode == op.STRUCT:
            fields = [self._field(shape.type, n) for n in (range(len(operands)) if index is None else [index])]
            if any(offset is None for offset, _ in fields):
                return 0, None
            return hull([_moved(self._span(field, rest), offset or 0) for offset, field in fields] or [(0, 0)])
        if row := self._row(shape):
            if not row.stride:
                return 0, None
            first, end = inner = self._span(row.element, rest)
            if index is not None:
                return _moved(inner, index * row.stride)
            return first, None if row.length is None or end is None else end + (row.length - 1) * row.stride
        sized = opcode in (op.INT, op.FLOAT, op.POINTER, op.UNTYPED_POINTER)
        return 0, self.number(shape.type)[1] if sized else None

    def _field(self, struct: int, index: int) -> tuple[int | None, _Shape]:
        given = self._declarations.decorations[struct, index]
        type = self._declarations.types[struct][1 + index]
        return given.get(op.OFFSET), _Shape(type, given.get(op.MATRIX_STRIDE, 0), op.ROW_MAJOR in given)

    def _row(self, shape: _Shape) -> Row | None:
        types = self._declarations.types
        opcode, *operands = types.get(shape.type, (0,))
        if opcode not in (op.ARRAY, op.RUNTIME_ARRAY, op.MATRIX, op.VECTOR):
            return None
        element = shape._replace(type=operands[0])
        if opcode == op.MATRIX:
            stride = self.number(types[operands[0]][1])[1] if shape.row_major else shape.matrix_stride
            return Row(element, operands[1], stride)
        if opcode == op.VECTOR:
            spread = shape.row_major and shape.matrix_stride  # only matrices have a stride, so this is a column
            return Row(element, operands[1], spread or self.number(operands[0])[1])
        stride = self._declarations.decorations[shape.type].get(op.ARRAY_STRIDE, 0)
        return Row(element, self._constants.length(shape.type), stride)

    def _members(self, shape: _Shape, name: str, offset: int, *, follow: bool) -> Iterator[Member]:
        self._listed += 1
        if self._listed > _MOST_MEMBERS:
            raise InvalidInput(f"the push constants and what they point to have more than {_MOST_MEMBERS} members")
        opcode, *operands = self._declarations.types[shape.type]
        if opcode == op.STRUCT:
            for index in range(len(operands)):
                within, field = self._field(shape.type, index)
                inner = f"{name}.{self._declarations.name((shape.type, index)) or index}".lstrip(".")
                yield from self._members(field, inner, offset + (within or 0), follow=follow)
        elif row := self._row(shape):
            for index in range(min(row.length or 1, _MOST_MEMBERS if follow else 16)):
                yield from self._members(row.element, f"{name}[{index}]", offset + index * row.stride, follow=follow)
        else:
            number, size = self.number(shape.type)
            stride, element = self._pointee(shape.type) if opcode == op.POINTER and follow else (None, ())
            yield Member(name, offset, size, number, stride, element)

    def _pointee(self, pointer: int) -> tuple[int | None, tuple[Member, ...]]:
        """GLSL points to a block that holds one array. Slang points to the first element, and strides the pointer."""
        shape = _Shape(self._declarations.types[pointer][2])
        stride = self._declarations.decorations[pointer].get(op.ARRAY_STRIDE)
        definition = self._declarations.types[shape.type]
        if definition[0] == op.STRUCT and len(definition) == 2:
            offset, field = self._field(shape.type, 0)
            if not offset and (row := self._row(field)) and row.length is None:
                shape, stride = row.element, row.stride
        return stride, tuple(self._members(shape, "", 0, follow=False))


def hull(spans: list[Span]) -> Span:
    ends = [end for _, end in spans if end is not None]
    return min(first for first, _ in spans), max(ends) if len(ends) == len(spans) else None


def _moved(span: Span, by: int) -> Span:
    return span[0] + by, None if span[1] is None else span[1] + by
