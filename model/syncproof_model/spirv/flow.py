"""Follows pointers and handles from an entry point to the instructions that use them.

It runs the reachable blocks of each function on `values.Value`s until nothing grows, and each call apart, so that a
helper which serves two resources does not mix them up.
"""

from array import array
from collections.abc import Callable, Sequence
from typing import NamedTuple

from . import opcodes as op
from .binary import malformed
from .constants import Constants
from .declarations import Declarations, Variable
from .functions import ALWAYS, Block, Functions
from .results import Mode
from .values import NOTHING, Memory, Origin, Path, Value, join, part, placed, replaced

_DEEPEST_CALL = 100
_STEPS_A_WORD, _FREE_STEPS = 20, 200_000
_HANDLES = {op.IMAGE, op.SAMPLED_IMAGE, op.ACCELERATION_STRUCTURE, op.TENSOR, op.POINTER, op.UNTYPED_POINTER}
_BOUND = {op.UNIFORM_CONSTANT, op.UNIFORM, op.STORAGE_BUFFER}


class Touch(NamedTuple):
    origin: Origin
    mode: Mode
    always: bool
    open_ended: bool


class _Node(NamedTuple):
    block: Block
    successors: Sequence[int]
    always: bool


class _TooComplex(Exception):
    pass


class Flow:
    """With `pushed`, integers and addresses from the push constants are followed too."""

    def __init__(self, declarations: Declarations, functions: Functions, constants: Constants, *, pushed: bool) -> None:
        self.touches: set[Touch] = set()
        self.unknown: set[str] = set()
        self.uses_pointers = self.makes_images = False
        self.loaded: set[Origin] = set()
        """The push constants that are read."""
        self.converted: set[Origin] = set()
        """What is cast or computed with, as an address must be before it can be compared."""
        self._declarations, self._functions, self._constants, self._pushed = declarations, functions, constants, pushed
        self._budget = _FREE_STEPS + _STEPS_A_WORD * len(declarations.words)
        self._carriers: dict[int, bool] = {}
        self._graphs: dict[int, dict[int, _Node]] = {}
        self._results: dict[object, tuple[Value, Memory]] = {}
        self._stack: list[int] = []
        self._always = True
        self._memory: Memory = {}
        self._values: dict[int, Value] = {ALWAYS: NOTHING}
        """Only those of interest. A function's own are added at the end, and taken off when it returns."""
        self._outside: dict[int, int] = {}
        """The storage class of each variable that is not the shader's own."""

    def run(self, function: int) -> None:
        for id, variable in self._declarations.variables.items():
            self._declare(id, variable)
        try:
            self._call(function, ())
        except _TooComplex:
            self.unknown.add("its calls and loops are too many to follow")

    def _declare(self, id: int, variable: Variable) -> None:
        if variable.storage in _BOUND or variable.storage in (op.OUTPUT, op.PUSH_CONSTANT):
            within = self._declarations.opcode_of(self._declarations.unwrapped(variable.type)[1])
            if within == op.SAMPLER or (variable.storage == op.PUSH_CONSTANT and not self._pushed):
                return
            self._outside[id] = variable.storage
        elif not self._carries(variable.type):
            return
        self._values[id] = frozenset([Origin(id)])
        if initial := self._values.get(variable.initializer):
            self._memory[id] = initial

    def _carries(self, type: int) -> bool:
        """Whether a value of this type can be of interest."""
        if type not in self._carriers:
            opcode, *operands = self._declarations.types.get(type, (op.POINTER,))
            inner = operands if opcode == op.STRUCT else operands[:1] if opcode in (op.ARRAY, op.VECTOR) else ()
            direct = opcode in _HANDLES or (self._pushed and opcode == op.INT)
            self._carriers[type] = direct or any(map(self._carries, inner))
        return self._carriers[type]

    def _call(self, function: int, arguments: tuple[Value, ...]) -> Value:
        if function in self._stack:
            raise malformed(f"the function %{function} calls itself")
        self._spend(len(self._memory) if len(self._stack) < _DEEPEST_CALL else self._budget + 1)
        always, before = self._always, len(self._values)
        key = function, arguments, always, frozenset(self._memory.items())
        if key not in self._results:
            self._stack.append(function)
            for parameter, argument in zip(self._functions[function].parameters, arguments, strict=True):
                self._set(parameter, argument)
            result, memory = self._run_blocks(self._graph(function), always)
            while len(self._values) > before:
                memory.pop(self._values.popitem()[0], None)
            self._stack.pop()
            self._results[key] = result, memory
        result, memory = self._results[key]
        self._always, self._memory = always, dict(memory)
        return result

    def _graph(self, function: int) -> dict[int, _Node]:
        """The reachable blocks in their order. One always runs if nothing before it returns or jumps past it."""
        if function not in self._graphs:
            blocks = self._functions[function].blocks
            successors: dict[int, Sequence[int]] = {}
            waiting = [next(iter(blocks))]
            while waiting:
                if (label := waiting.pop()) not in successors:
                    successors[label] = self._constants.successors(blocks[label])
                    waiting += successors[label]
            graph, horizon = self._graphs.setdefault(function, {}), 0
            for label, block in blocks.items():
                if label in successors:
                    graph[label] = _Node(block, successors[label], horizon <= block.exit)
                    horizon = max(horizon, *[blocks[to].exit for to in successors[label]] or [1 << 62])
        return self._graphs[function]

    def _run_blocks(self, graph: dict[int, _Node], always: bool) -> tuple[Value, Memory]:
        words, values = self._declarations.words, self._values
        entries = {next(iter(graph)): self._memory}
        result, final, again = NOTHING, Memory(), True
        while again:
            again = False
            for label, (block, successors, certain) in graph.items():
                self._always, self._memory = always and certain, dict(entries.get(label, ()))
                self._spend(1 + len(block.steps) + len(self._memory))
                for subject, opcode, at in block.steps:
                    if subject in values:
                        _STEPS.get(opcode, Flow._other)(self, opcode, words[at : at + (words[at] >> 16)])
                for to in successors:
                    target = graph[to].block
                    if self._memory or target.phis:
                        grew = join(entries.setdefault(to, {}), self._memory) | self._merge(target, label)
                        again |= grew and target.exit <= block.exit
                if not successors:
                    join(final, self._memory)
                    if words[block.exit] & 0xFFFF == op.RETURN_VALUE:
                        result |= self._get(words[block.exit + 1])
        return result, final

    def _merge(self, block: Block, parent: int) -> bool:
        """Give the phis of `block` what comes from `parent`, and say whether any of it was new."""
        self._spend(len(block.phis))
        grew = False
        for at in block.phis:
            type, id, *incoming = self._declarations.operands(at)
            if self._carries(type):
                self._spend(len(incoming) // 16)
                grew |= join(self._values, {id: self._get(incoming[2 * incoming[1::2].index(parent)])})
        return grew

    def _spend(self, steps: int) -> None:
        self._budget -= steps
        if self._budget < 0:
            raise _TooComplex

    def _get(self, id: int) -> Value:
        return self._values.get(id, NOTHING)

    def _set(self, id: int, value: Value) -> None:
        if value:
            self._spend(sum(len(origin.path) + len(origin.at) for origin in value))
            self._values[id] = value

    def _touch(self, id: int, mode: Mode, *, open_ended: bool = False) -> None:
        self.uses_pointers |= self._functions.wide.get(id, False)
        value = self._get(id)
        for origin in value:
            if origin.variable in self._outside:
                self.touches.add(Touch(origin, mode, self._always and len(value) == 1, open_ended))

    def _read(self, pointer: int) -> Value:
        """Loading an image or a push constant touches nothing yet. Loading through what was loaded so does."""
        result = NOTHING
        for origin in self._get(pointer):
            storage = self._outside.get(origin.variable)
            if storage is None:
                result |= part(self._memory.get(origin.variable, NOTHING), origin.path)
            elif storage in (op.UNIFORM_CONSTANT, op.PUSH_CONSTANT) and not origin.loaded:
                result |= {origin._replace(loaded=True)}
                if storage == op.PUSH_CONSTANT:
                    self.loaded.add(origin)
        if not result:
            self._touch(pointer, "read")
        return result

    def _write(self, pointer: int, value: Value) -> None:
        self._touch(pointer, "write")
        targets = self._get(pointer)
        own = [origin for origin in targets if origin.variable not in self._outside]
        for origin in own:
            held = self._memory.pop(origin.variable, NOTHING)
            if held := replaced(held, origin.path, value, surely=len(targets) == 1 and not origin.adrift):
                self._memory[origin.variable] = held
        if not own:
            self._lose(value, "is stored in memory")

    def _lose(self, value: Value, how: str) -> None:
        if any(self._outside.get(origin.variable) in _BOUND for origin in value):
            self.unknown.add(f"a descriptor {how}")

    def _indexed(self, base: Value, indices: Sequence[int]) -> Value:
        """A pointer that was loaded is a device address, and stays with the place that it was loaded from."""
        path: Path = tuple(map(self._constants.value, indices))
        chosen_by = self._get(indices[0]) if indices and self._pushed else NOTHING
        return frozenset(
            origin
            if origin.loaded or origin.adrift
            else Origin(
                origin.variable,
                origin.path + path,
                chosen_by=origin.chosen_by | chosen_by
                if self._outside.get(origin.variable) == op.UNIFORM_CONSTANT
                else NOTHING,
            )
            for origin in base
        )

    def _adrift(self, base: Value, *, across: bool = False) -> Value:
        """Pointers that may be anywhere in their block. With `across`, one to a block may move to its neighbours."""
        result = set()
        for origin in base:
            if not origin.loaded and not origin.adrift:
                bound = self._outside.get(origin.variable) in _BOUND
                type = self._declarations.variables[origin.variable].type if bound else 0
                depth = len(self._declarations.unwrapped(type)[0])
                known = len(origin.path) >= depth + across
                origin = origin._replace(path=origin.path[:depth] if known else (None,) * depth, adrift=True)
            result.add(origin)
        return frozenset(result)

    # One method for each kind of instruction. Each gets its words, the first included.

    def _on_variable(self, opcode: int, words: "array[int]") -> None:
        self._declare(words[2], self._declarations.variable(opcode, words[1:]))

    def _on_load(self, opcode: int, words: "array[int]") -> None:
        if (value := self._read(words[3])) and self._carries(words[1]):
            self._set(words[2], value)

    def _on_store(self, opcode: int, words: "array[int]") -> None:
        self._write(words[1], self._get(words[2]))

    def _on_copy_memory(self, opcode: int, words: "array[int]") -> None:
        self._write(words[1], self._read(words[2]))
        if opcode == op.COPY_MEMORY_SIZED:
            self._touch(words[1], "write", open_ended=True)
            self._touch(words[2], "read", open_ended=True)

    def _on_chain(self, opcode: int, words: "array[int]") -> None:
        self._set(words[2], self._indexed(self._get(words[3]), words[4:]))

    def _on_pointer_chain(self, opcode: int, words: "array[int]") -> None:
        base = self._get(words[3])
        stays = self._constants.value(words[4]) == 0
        self._set(words[2], self._indexed(base, words[5:]) if stays else self._adrift(base, across=True))

    def _on_untyped_chain(self, opcode: int, words: "array[int]") -> None:
        base, variable = self._get(words[4]), self._declarations.variables.get(words[4])
        if opcode in op.UNTYPED_CHAINS and variable and variable.type == words[3]:
            self._set(words[2], self._indexed(base, words[5:]))
        else:
            self._set(words[2], self._adrift(base, across=opcode in op.UNTYPED_POINTER_CHAINS))

    def _on_cast(self, opcode: int, words: "array[int]") -> None:
        self.converted |= self._get(words[3])
        self._set(words[2], self._adrift(frozenset(origin._replace(at=()) for origin in self._get(words[3]))))

    def _on_arithmetic(self, opcode: int, words: "array[int]") -> None:
        self.converted |= self._get(words[3])
        operands = words[3 : 5 if opcode in op.EITHER_OPERAND else 4]
        self._set(words[2], frozenset(origin._replace(at=()) for id in operands for origin in self._get(id)))

    def _on_copy(self, opcode: int, words: "array[int]") -> None:
        self.uses_pointers |= opcode in op.FROM_ADDRESS
        self.makes_images |= opcode in op.IMAGE_FROM_NUMBER
        self._set(words[2], self._get(words[3]))

    def _on_texel_pointer(self, opcode: int, words: "array[int]") -> None:
        self._set(words[2], self._read(words[op.TEXEL_POINTERS[opcode]]))

    def _on_select(self, opcode: int, words: "array[int]") -> None:
        if words[4] in self._values or words[5] in self._values:
            condition = self._constants.value(words[3])
            chosen = words[4:6] if condition is None else [words[4 if condition else 5]]
            self._set(words[2], NOTHING.union(*map(self._get, chosen)))

    def _on_construct(self, opcode: int, words: "array[int]") -> None:
        if not self._values.keys().isdisjoint(words[3:]):
            vector = self._declarations.opcode_of(words[1]) == op.VECTOR  # whose operands may be vectors too
            members = (placed(self._get(id), (None if vector else n,)) for n, id in enumerate(words[3:]))
            self._set(words[2], NOTHING.union(*members))

    def _on_extract(self, opcode: int, words: "array[int]") -> None:
        self._set(words[2], part(self._get(words[3]), tuple(words[4:])))

    def _on_insert(self, opcode: int, words: "array[int]") -> None:
        if words[3] in self._values or words[4] in self._values:
            self._set(words[2], replaced(self._get(words[4]), tuple(words[5:]), self._get(words[3])))

    def _on_call(self, opcode: int, words: "array[int]") -> None:
        self._set(words[2], self._call(words[3], tuple(map(self._get, words[4:]))))

    def _on_access(self, opcode: int, words: "array[int]") -> None:
        for position, mode in op.ACCESSES.get(opcode) or op.OPEN_ENDED_ACCESSES[opcode]:
            self._touch(words[position], mode, open_ended=opcode in op.OPEN_ENDED_ACCESSES)
        if opcode in op.TENSOR_ACCESSES:  # which may name a function that decodes each element
            self._follow_callbacks(words[4:])

    def _on_extended(self, opcode: int, words: "array[int]") -> None:
        name = self._declarations.imports[words[3]]
        if name == "GLSL.std.450":
            if words[4] in (op.MODF, op.FREXP):
                self._write(words[6], NOTHING)
        elif not name.startswith(op.ONLY_FOR_DEBUGGERS):
            self._suspect(words[5:], f"instruction {words[4]} of {name}")

    def _other(self, opcode: int, words: "array[int]") -> None:
        self._suspect(words[1:], f"the instruction with opcode {opcode}")
        self._follow_callbacks(words[1:])

    def _suspect(self, operands: Sequence[int], what: str) -> None:
        for id in operands:
            self.uses_pointers |= self._functions.wide.get(id, False)
            self._lose(self._get(id), f"flows into {what}")

    def _follow_callbacks(self, operands: Sequence[int]) -> None:
        """Functions that an instruction calls by itself, as those on cooperative matrices do."""
        for id in operands:
            if id in self._functions and id not in self._stack:
                self._call(id, (NOTHING,) * len(self._functions[id].parameters))


_STEPS: dict[int, Callable[[Flow, int, "array[int]"], None]] = {
    opcode: method
    for opcodes, method in [
        ((op.VARIABLE, op.UNTYPED_VARIABLE), Flow._on_variable),
        ((op.LOAD,), Flow._on_load),
        ((op.STORE,), Flow._on_store),
        ((op.COPY_MEMORY, op.COPY_MEMORY_SIZED), Flow._on_copy_memory),
        (op.CHAINS, Flow._on_chain),
        (op.POINTER_CHAINS, Flow._on_pointer_chain),
        (op.UNTYPED_CHAINS | op.UNTYPED_POINTER_CHAINS, Flow._on_untyped_chain),
        ((op.BITCAST, op.RAW_CHAIN), Flow._on_cast),
        (op.ARITHMETIC, Flow._on_arithmetic),
        (op.COPIES | op.FROM_ADDRESS, Flow._on_copy),
        (op.TEXEL_POINTERS, Flow._on_texel_pointer),
        ((op.SELECT,), Flow._on_select),
        ((op.CONSTRUCT,), Flow._on_construct),
        ((op.EXTRACT,), Flow._on_extract),
        ((op.INSERT,), Flow._on_insert),
        ((op.CALL,), Flow._on_call),
        (op.ACCESSES | op.OPEN_ENDED_ACCESSES, Flow._on_access),
        ((op.EXT_INST, op.EXT_INST_WITH_FORWARD_REFERENCES), Flow._on_extended),
    ]
    for opcode in opcodes
}
