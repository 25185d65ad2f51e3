"""What each instruction within a block does to the machine's values and memory."""

from collections.abc import Callable, Sequence
from functools import reduce

from .. import opcodes as op
from ..results import Mode
from .forms import Atoms, Facts, Form
from .graphs import Words
from .launch import Answer, BuiltIns
from .numbers import OF_GLSL, ON_NUMBERS, ON_TRUTHS, Operation, both, either, exact, known, number
from .outside import Outside
from .program import BUFFERS, Program
from .values import EITHER, Memory, Number, Place, Pointer, Truth, Unbounded, Value, merged

_RELAXED_BITS = 16
_BY_TEXEL = {op.IMAGE_FETCH, op.IMAGE_READ, op.IMAGE_WRITE, op.SPARSE_READ}
_SAME_TEXEL = 0x7F40
"""The image operands that name neither an offset nor a level."""
_LEVEL = 0x2


class Steps:
    def __init__(self, program: Program, answer: Answer) -> None:
        self.program, self.outside = program, Outside(program, answer)
        self.facts = Facts(Atoms(), {})
        self.built_ins = BuiltIns(self.facts.atoms, answer, program.workgroup_size())
        self.memory: Memory = {}
        self.values: dict[int, Value] = {}
        """Of the present call."""
        self.is_trial = False
        """Accesses are not noted, since a narrower round of the loop will follow."""
        self._variables = dict(program.declarations.variables)

    def call(self, function: int, arguments: Sequence[Value]) -> tuple[bool, Value]:
        """Whether it can return, and what."""
        raise NotImplementedError

    def step(self, words: Words) -> bool:
        """Whether the block goes on."""
        opcode = words[0] & 0xFFFF
        if opcode == op.CALL:
            goes_on, result = self.call(words[3], [self.get(id) for id in words[4:]])
            self.set(words[1], words[2], result)
            return goes_on
        if opcode in _WITHOUT_RESULT:
            _WITHOUT_RESULT[opcode](self, words)
        else:
            result = _WITH_RESULT.get(opcode, Steps._other)(self, words)
            if len(words) > 2 and words[1] in self.program.declarations.types:
                self.set(words[1], words[2], result)
        return True

    def get(self, id: int) -> Value:
        return self.values[id] if id in self.values else self.program.declared(id)

    def held(self, id: int) -> Value:
        """A value that is put where pointers are not followed."""
        if not isinstance(value := self.get(id), Pointer):
            return value
        storage = self._variables[value.variable].storage
        if storage in BUFFERS or storage == op.UNIFORM_CONSTANT:
            self.outside.lose(value)
        elif storage not in (op.PUSH_CONSTANT, op.INPUT):
            raise Unbounded
        return None

    def set(self, type: int, id: int, value: Value) -> None:
        """An integer that may be anything gets an atom, so that a test of it bounds its later uses."""
        program = self.program
        if id in program.relaxed:
            value = self._relaxed(value)
        if not isinstance(value, Number | Pointer) and (bits := program.bits(type)):
            fresh, members = self.facts.atoms.fresh, program.members(type)
            given = value if isinstance(value, tuple) else (None,) * len(members or [type])
            numbers = tuple(each or Number(bits, fresh(0, (1 << bits) - 1)) for each in given)
            value = numbers if members else numbers[0]
        self.values[id] = value

    def _relaxed(self, value: Value) -> Value:
        """A device may keep only some of its bits."""
        if isinstance(value, tuple):
            return tuple(map(self._relaxed, value))
        is_large = isinstance(value, Number) and self.facts.range(exact(self.facts, value))[1] >> _RELAXED_BITS - 1
        return None if is_large or isinstance(value, Place) else value

    # Memory

    def _on_variable(self, words: Words) -> Value:
        variable = self._variables[words[2]] = self.program.declarations.variable(op.VARIABLE, words[1:])
        first = self.held(variable.initializer)
        if not self.program.is_followed(variable.type):
            return None
        self.memory[words[2]] = first
        return Pointer(words[2])

    def _on_chain(self, words: Words) -> Value:
        if not isinstance(base := self.get(words[3]), Pointer):
            return None
        at_slot = base.at_slot or not self.program.slots.isdisjoint(words[4:])
        return Pointer(base.variable, (*base.path, *map(self.get, words[4:])), at_slot)

    def _on_load(self, words: Words) -> Value:
        if not isinstance(pointer := self.get(words[3]), Pointer):
            return None
        if (storage := self._variables[pointer.variable].storage) == op.UNIFORM_CONSTANT:
            return pointer
        if storage == op.PUSH_CONSTANT:
            return self.outside.pushed(self.facts, pointer, words[1])
        return self._read(pointer)

    def _read(self, pointer: Value) -> Value:
        if not isinstance(pointer, Pointer) or self._touches(pointer, "read"):
            return None
        value = reduce(self._member, pointer.path, self.memory.get(pointer.variable))
        return self._relaxed(value) if pointer.variable in self.program.relaxed else value

    def _member(self, composite: Value, index: Value) -> Value:
        if not (isinstance(composite, tuple) and isinstance(index, Number)):
            return None
        low, high = self.facts.range(exact(self.facts, index))
        if high >= len(composite):
            return None
        chosen = composite[low : high + 1]
        return merged(self.facts, [self.facts] * len(chosen), chosen) if low < high else chosen[0]

    def _write(self, pointer: Value, value: Value) -> None:
        if isinstance(pointer, Pointer) and not self._touches(pointer, "write"):
            path, type = [known(self.facts, index) for index in pointer.path], self._variables[pointer.variable].type
            self.memory[pointer.variable] = self._with(self.memory.get(pointer.variable), type, path, value)

    def _with(self, composite: Value, type: int, path: Sequence[int | None], value: Value) -> Value:
        if not path:
            return value
        types, index = self.program.members(type), path[0]
        if index is None or index >= len(types):
            return None
        members = composite if isinstance(composite, tuple) else (None,) * len(types)
        return (*members[:index], self._with(members[index], types[index], path[1:], value), *members[index + 1 :])

    def _is_in_a_buffer(self, pointer: Pointer) -> bool:
        return self._variables[pointer.variable].storage in BUFFERS

    def _touches(self, pointer: Pointer, mode: Mode) -> bool:
        if (is_in_a_buffer := self._is_in_a_buffer(pointer)) and not self.is_trial:
            self.outside.touch(self.facts, pointer, mode)
        return is_in_a_buffer

    def _on_store(self, words: Words) -> None:
        self._write(self.get(words[1]), self.held(words[2]))

    def _on_copy_memory(self, words: Words) -> None:
        self._write(
            self.get(words[1]), self.held(words[2]) if self._is_image(words[2]) else self._read(self.get(words[2]))
        )

    def _on_access(self, words: Words) -> None:
        for position, mode in op.ACCESSES[words[0] & 0xFFFF]:
            if self._is_image(words[position]):
                self._on_image(words, position, mode)
            elif isinstance(pointer := self.get(words[position]), Pointer) and not self._touches(pointer, mode):
                self._write(pointer, None)

    def _is_image(self, id: int) -> bool:
        return isinstance(value := self.get(id), Pointer) and bool(self.program.image(value.variable))

    def _on_image(self, words: Words, position: int, mode: Mode) -> None:
        image, opcode = self.get(words[position]), words[0] & 0xFFFF
        if isinstance(image, Pointer) and mode != "query" and not self.is_trial:
            options = sum(words[4 if opcode == op.IMAGE_WRITE else 5 :][:1])
            if opcode == op.IMAGE_FETCH and options & _LEVEL and known(self.facts, self.get(words[6])) == 0:
                options -= _LEVEL
            is_plain = opcode in _BY_TEXEL and not options & ~_SAME_TEXEL
            coordinate = self.get(words[position + 1]) if is_plain else None
            self.outside.touch_texel(self.facts, image, mode, coordinate, self.built_ins.pixel)

    def _on_matrix(self, words: Words) -> None:
        is_load = words[0] & 0xFFFF == op.MATRIX_LOAD
        position, type = (3, words[1]) if is_load else (1, self.program.matrices.get(words[2]))
        pointer, rest = self.get(words[position]), words[4 if is_load else 3 :]
        if not (isinstance(pointer, Pointer) and self._is_in_a_buffer(pointer) and type and len(rest) > 1):
            self.held(words[position])
        elif not self.is_trial:
            order, stride = map(self.get, rest[:2])
            self.outside.touch_matrix(self.facts, pointer, "read" if is_load else "write", type, order, stride)

    def _on_length(self, words: Words) -> Value:
        if not isinstance(pointer := self.get(words[3]), Pointer):
            return None
        return self.outside.length(self.facts, pointer, words[4], self.program.bits(words[1]))

    # Values

    def _on_copy(self, words: Words) -> Value:
        return self.get(words[3])

    def _on_cast(self, words: Words) -> Value:
        value, bits = self.held(words[3]), self.program.bits(words[1])
        members = value if isinstance(value, tuple) else (value,)
        return value if all(isinstance(each, Number) and each.bits == bits for each in members) else None

    def _on_truncation(self, words: Words) -> Value:
        def truncated(each: Sequence[Value]) -> Value:
            return Number(32, each[0].pixel) if isinstance(each[0], Place) else None

        return self._each(words[1], words[3:], truncated) if self.program.bits(words[1]) == 32 else None

    def _on_construct(self, words: Words) -> Value:
        members = tuple(map(self.held, words[3:]))
        if self.program.declarations.opcode_of(words[1]) == op.VECTOR:  # whose operands may be vectors too
            members = tuple(each for member in members for each in (member if isinstance(member, tuple) else [member]))
        return members if len(members) == len(self.program.members(words[1])) else None

    def _on_extract(self, words: Words) -> Value:
        return reduce(self._member, (Number(32, Form((), index)) for index in words[4:]), self.get(words[3]))

    def _on_extract_any(self, words: Words) -> Value:
        return self._member(self.get(words[3]), self.get(words[4]))

    def _on_insert(self, words: Words) -> Value:
        return self._with(self.get(words[4]), words[1], words[5:], self.held(words[3]))

    def _on_shuffle(self, words: Words) -> Value:
        first, second = map(self.get, words[3:5])
        if not isinstance(first, tuple):
            return None
        members = first + (second if isinstance(second, tuple) else ())
        return tuple(members[index] if index < len(members) else None for index in words[5:])

    def _on_select(self, words: Words) -> Value:
        condition, one, other = map(self.held, words[3:])
        if isinstance(condition, tuple):
            ones, others = (each if isinstance(each, tuple) else (None,) * len(condition) for each in (one, other))
            return tuple(map(self._select, condition, ones, others))
        return self._select(condition, one, other)

    def _select(self, condition: Value, one: Value, other: Value) -> Value:
        if one is other:
            return one
        truth = condition if isinstance(condition, Truth) else EITHER
        ways = [
            (facts, value)
            for value, claims in ((one, truth.yes), (other, truth.no))
            if (facts := self.facts.given(claims))
        ]
        return merged(self.facts, [way[0] for way in ways], [way[1] for way in ways]) if ways else None

    def _on_any_or_all(self, words: Words) -> Value:
        if not isinstance(members := self.get(words[3]), tuple):
            return None
        truths = (each if isinstance(each, Truth) else EITHER for each in members)
        return reduce(both if words[0] & 0xFFFF == op.ALL else either, truths)

    def _on_truths(self, words: Words) -> Value:
        operation = ON_TRUTHS[words[0] & 0xFFFF]
        return self._each(words[1], words[3:], lambda each: operation(*(it or EITHER for it in each)))

    def _on_numbers(self, words: Words) -> Value:
        return self._computed(words[1], ON_NUMBERS[words[0] & 0xFFFF], words[3:])

    def _computed(self, type: int, operation: Operation, operands: Sequence[int]) -> Value:
        def compute(each: Sequence[Value]) -> Value:
            result = None if None in each else operation(self.facts, *each)
            return number(self.facts, self.program.bits(type), result) if isinstance(result, Form) else result

        return self._each(type, operands, compute)

    def _each(self, type: int, operands: Sequence[int], compute: Callable[[Sequence[Value]], Value]) -> Value:
        """On each component, if the result is a vector."""
        values = list(map(self.get, operands))
        if not (count := len(self.program.members(type))):
            return compute(values)
        return tuple(
            map(compute, zip(*(each if isinstance(each, tuple) else (None,) * count for each in values), strict=True))
        )

    def _on_extended(self, words: Words) -> Value:
        name = self.program.declarations.imports[words[3]]
        if name == "GLSL.std.450":
            if words[4] in OF_GLSL:
                return self._computed(words[1], OF_GLSL[words[4]], words[5:])
            if words[4] in (op.MODF, op.FREXP):
                self._write(self.get(words[6]), None)
        elif not name.startswith(op.ONLY_FOR_DEBUGGERS):
            self._suspect(words[5:])
        return None

    def _other(self, words: Words) -> None:
        if words[0] & 0xFFFF not in op.INERT:
            self._suspect(words[1:])

    def _suspect(self, operands: Sequence[int]) -> None:
        """They may be ids, and the instruction may do anything with them."""
        for id in operands:
            if id in self.program.functions:
                raise Unbounded
            self.held(id)


_WITHOUT_RESULT: dict[int, Callable[[Steps, Words], None]] = {
    op.STORE: Steps._on_store,
    op.COPY_MEMORY: Steps._on_copy_memory,
}
_WITH_RESULT: dict[int, Callable[[Steps, Words], Value]] = {
    opcode: method
    for opcodes, method in [
        ((op.VARIABLE,), Steps._on_variable),
        (op.CHAINS, Steps._on_chain),
        ((op.LOAD,), Steps._on_load),
        (op.ACCESSES, Steps._on_access),
        ((op.MATRIX_LOAD, op.MATRIX_STORE), Steps._on_matrix),
        ((op.ARRAY_LENGTH,), Steps._on_length),
        ((op.COPY_OBJECT, op.COPY_LOGICAL, op.WITH_SAMPLER, op.WITHOUT_SAMPLER), Steps._on_copy),
        ((op.BITCAST,), Steps._on_cast),
        ((op.TO_UNSIGNED, op.TO_SIGNED), Steps._on_truncation),
        ((op.CONSTRUCT,), Steps._on_construct),
        ((op.EXTRACT,), Steps._on_extract),
        ((op.EXTRACT_ANY,), Steps._on_extract_any),
        ((op.INSERT,), Steps._on_insert),
        ((op.SHUFFLE,), Steps._on_shuffle),
        ((op.SELECT,), Steps._on_select),
        ((op.ANY, op.ALL), Steps._on_any_or_all),
        (ON_TRUTHS, Steps._on_truths),
        (ON_NUMBERS, Steps._on_numbers),
        ((op.EXT_INST, op.EXT_INST_WITH_FORWARD_REFERENCES), Steps._on_extended),
    ]
    for opcode in opcodes
}
