"""What a command tells its shader: push constants, the sizes of bound ranges, and the built-in indices."""

from collections.abc import Callable, Sequence
from math import prod
from typing import Literal, TypeAlias

from .. import opcodes as op
from .forms import Atoms, Form, Range
from .values import Number, Place, Value

Question: TypeAlias = tuple[Literal["pushed", "size", "groups", "vertices", "instances", "subgroup"], int, int]
"""What is asked, and two numbers that say of what.

| Kind | Numbers | Answer |
| --- | --- | --- |
| `pushed` | An offset and a size | Those bytes of the push constants, as an unsigned number |
| `size` | A set and a binding | The bytes of the bound range |
| `groups` | An axis, and 0 or 1 | The first workgroup, or how many there are |
| `vertices`, `instances` | 0, and 0 or 1 | The same |
| `subgroup` | 0, and 0 or 1 | The size that subgroups must have, or that if they must also be full |
"""
Answer: TypeAlias = Callable[[Question], int | None]
"""None where the calls do not say."""

_ANY = (1 << 32) - 1
_LARGEST_SUBGROUP = 128


class BuiltIns:
    def __init__(self, atoms: Atoms, answer: Answer, size: Sequence[int] | None) -> None:
        """`size` is that of a workgroup."""
        self._atoms, self._answer, self._size = atoms, answer, size
        self._local = [atoms.fresh(0, each - 1) for each in size or ()]
        self._groups: list[Form] = []
        self.pixel = [atoms.fresh(0, _ANY >> 1) for _ in range(2)]

    def value(self, built_in: int, bits: int) -> Value:
        """`bits` are those of its integers, if it has any."""
        if built_in == op.FRAG_COORD:
            return *map(Place, self.pixel), None, None
        forms = self._forms(built_in) if bits else None
        if isinstance(forms, list):
            return tuple(Number(bits, form) for form in forms)
        return forms and Number(bits, forms)

    def _forms(self, built_in: int) -> list[Form] | Form | None:
        fresh, size, local = self._atoms.fresh, self._size, self._local
        match built_in:
            case 24:  # NumWorkgroups
                counts = (self._answer(("groups", axis, 1)) for axis in range(3))
                return [Form((), count) if count else fresh(1, _ANY) for count in counts]
            case 26:  # WorkgroupId
                return self._group()
            case 27 if size:  # LocalInvocationId
                return local
            case 28 if size:  # GlobalInvocationId
                sums = (own.plus(group, each) for own, group, each in zip(local, self._group(), size, strict=True))
                return [fresh(0, _ANY) if self._run("groups", n)[1] == _ANY else each for n, each in enumerate(sums)]
            case 29 if size:  # LocalInvocationIndex
                return local[0].plus(local[1], size[0]).plus(local[2], size[0] * size[1])
            case 36 | 41:  # SubgroupSize, SubgroupLocalInvocationId
                required = self._answer(("subgroup", 0, 0))
                most = required or _LARGEST_SUBGROUP
                return fresh(required or 1, most) if built_in == 36 else fresh(0, most - 1)
            case 38 | 40 if size:  # NumSubgroups, SubgroupId
                full = self._answer(("subgroup", 0, 1))
                most = -(-prod(size) // (full or 1))
                return fresh(most if full else 1, most) if built_in == 38 else fresh(0, most - 1)
            case 42:  # VertexIndex
                return fresh(*self._run("vertices", 0))
            case 43:  # InstanceIndex
                return fresh(*self._run("instances", 0))
        return None

    def _group(self) -> list[Form]:
        self._groups = self._groups or [self._atoms.fresh(*self._run("groups", axis)) for axis in range(3)]
        return self._groups

    def _run(self, kind: Literal["groups", "vertices", "instances"], axis: int) -> Range:
        """A count of 0 is judged as if it were any."""
        first, count = self._answer((kind, axis, 0)), self._answer((kind, axis, 1))
        return (first, first + count - 1) if count and first is not None else (0, _ANY)
