"""A SPIR-V module, and the questions that it answers."""

import functools
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from types import MappingProxyType
from typing import TYPE_CHECKING

from syncproof_model.documents.errors import InvalidInput

from . import opcodes as op
from .binary import malformed, split
from .constants import Constants
from .declarations import Declarations, Entry
from .descriptors import descriptor_accesses, written_locations
from .flow import Flow
from .functions import Functions
from .layout import Layout
from .results import Binding, EntryPoint, ImageType, Member, Number, PushedUse, Span
from .values import Origin

if TYPE_CHECKING:
    from .bounds import Reach

_DEFAULTS: Mapping[int, bytes] = MappingProxyType({})
_NONE = slice(0)


@contextmanager
def _distrusting() -> Iterator[None]:
    """Ids and operands are not checked one by one: a module in which one is missing or misused fails a look-up."""
    try:
        yield
    except InvalidInput:
        raise
    except (LookupError, ValueError, TypeError, RecursionError) as error:
        raise malformed("an instruction lacks an operand, or names what is not defined") from error


class Module:
    """Raises `InvalidInput` for what is not whole SPIR-V. A function's body is read, and may be refused, on first use.

    A stage is named as in `VkShaderStageFlagBits`, such as `FRAGMENT` or `CLOSEST_HIT`. A specialization gives the
    bytes of each constant by its id.
    """

    def __init__(self, code: bytes) -> None:
        with _distrusting():
            self._binary = split(code)
            self._declarations = Declarations(self._binary)
            self._functions = functools.cache(functools.partial(Functions, self._binary, self._declarations))

    @property
    def capabilities(self) -> list[int]:
        """By their numbers in SPIR-V."""
        return self._declarations.capabilities

    def entry_points(self, stage: str) -> list[str]:
        return [name for name, own in self._declarations.entries if own == stage]

    def entry_point(self, name: str, stage: str, specialization: Mapping[int, bytes] = _DEFAULTS) -> EntryPoint:
        with _distrusting():
            entry, declarations = self._entry(name, stage), self._declarations
            flow, constants = self._follow(entry, specialization, pushed=False)
            descriptors, heaps, unknown = descriptor_accesses(declarations, constants, flow.touches)
            fragment = stage == "FRAGMENT"
            return EntryPoint(
                descriptors,
                flow.uses_pointers or heaps,
                tuple(sorted(flow.unknown | unknown)),
                written_locations(declarations, constants, entry, flow.touches) if fragment else frozenset(),
                (entry.function, op.EARLY_FRAGMENT_TESTS) in declarations.modes,
                flow.makes_images or heaps,
            )

    def reach(self, name: str, stage: str, specialization: Mapping[int, bytes] = _DEFAULTS) -> "Reach":
        """For the bytes of its buffers that the entry point can touch in a given draw or dispatch."""
        from .bounds import Program, Reach  # most checks never need them

        with _distrusting():
            functions, constants = self._functions(arithmetic=False), self._constants(specialization, pushed=False)
            return Reach(
                Program(self._binary, self._declarations, functions, constants, self._entry(name, stage).function)
            )

    def pushed_uses(self, name: str, stage: str, specialization: Mapping[int, bytes] = _DEFAULTS) -> set[PushedUse]:
        """What the entry point does through the addresses and descriptor indices in its push constants."""
        with _distrusting():
            flow, constants = self._follow(self._entry(name, stage), specialization, pushed=True)
            layout, variables = Layout(self._declarations, constants), self._declarations.variables
            uses, pushed = set(), {id for id, it in variables.items() if it.storage == op.PUSH_CONSTANT}
            numbers = {(it.variable, it.path) for it in flow.converted}
            for origin, mode, always, _ in flow.touches:
                image = self._image_type(origin, layout)
                for source in origin.chosen_by or [origin]:
                    if source.loaded and source.variable in pushed:
                        span = layout.span(variables[source.variable].type, source.path)
                        sure = None not in source.path
                        untested = sure and not (flow.unknown or image or (source.variable, source.path) in numbers)
                        uses.add(PushedUse(span, mode, image, always and sure, untested))
            return uses

    def pushed_reads(self, name: str, stage: str, specialization: Mapping[int, bytes] = _DEFAULTS) -> set[Span]:
        """The parts of its push constants that the entry point loads."""
        with _distrusting():
            flow, constants = self._follow(self._entry(name, stage), specialization, pushed=True)
            layout, variables = Layout(self._declarations, constants), self._declarations.variables
            return {layout.span(variables[origin.variable].type, origin.path) for origin in flow.loaded}

    def locations(self, name: str, stage: str, *, outputs: bool) -> dict[int, Number]:
        """The kind of number in each input or output that a function names, by its first location."""
        with _distrusting():
            declarations, found = self._declarations, {}
            layout = Layout(declarations, self._constants(_DEFAULTS, pushed=True))
            for id in {*self._entry(name, stage).interface} & {*self._named}:
                variable, location = declarations.variables[id], declarations.decorations[id].get(op.LOCATION)
                type = declarations.unwrapped(variable.type)[1]
                if declarations.opcode_of(type) == op.VECTOR:
                    type = declarations.types[type][1]
                is_asked = location is not None and variable.storage == (op.OUTPUT if outputs else op.INPUT)
                if is_asked and declarations.opcode_of(type) in (op.INT, op.FLOAT):
                    found[location or 0] = layout.number(type)[0]
            return found

    def push_constants(self, specialization: Mapping[int, bytes] = _DEFAULTS) -> tuple[Member, ...]:
        """The members of the push constant blocks that the functions name."""
        with _distrusting():
            layout = Layout(self._declarations, self._constants(specialization, pushed=True))
            blocks = [self._declarations.variables[id] for id in self._named]
            pushed = [block.type for block in blocks if block.storage == op.PUSH_CONSTANT and block.type]
            return tuple(member for type in pushed for member in layout.members(type))

    def specialization_constants(self) -> dict[int, Member]:
        """By constant id."""
        with _distrusting():
            declarations = self._declarations
            layout = Layout(declarations, self._constants(_DEFAULTS, pushed=True))
            found = {}
            for id, at in declarations.constants.items():
                if (constant := declarations.decorations[id].get(op.SPEC_ID)) is not None:
                    number, size = layout.number(declarations.words[at + 1])
                    found[constant] = Member(declarations.name(id), 0, size, number)
            return found

    def bindings(self) -> list[Binding]:
        """The descriptors that the functions name, which a pipeline's layout must have."""
        with _distrusting():
            declarations, found = self._declarations, []
            for id in self._named:
                if op.BINDING in (given := declarations.decorations[id]):
                    within = declarations.unwrapped(declarations.variables[id].type)[1]
                    name = declarations.name(id) or declarations.name(within)
                    found.append(Binding(name, given.get(op.DESCRIPTOR_SET, 0), given[op.BINDING], self._kind(within)))
            return found

    @functools.cached_property
    def _named(self) -> list[int]:
        """The variables that an instruction of some function names."""
        words, named = self._binary.words, set[int]()
        for starts in self._binary.functions.values():
            for at in starts:
                named.update(words[at + 1 : at + (words[at] >> 16)][op.POINTER_OPERANDS.get(words[at] & 0xFFFF, _NONE)])
        return sorted(named & self._declarations.variables.keys())

    def _kind(self, type: int) -> str:
        opcode, *operands = self._declarations.types.get(type, (op.STRUCT,))
        if opcode == op.IMAGE and op.DIMENSIONS.get(operands[1]) not in ("BUFFER", "SUBPASS"):
            return "STORAGE_IMAGE" if operands[5] == 2 else "SAMPLED_IMAGE"
        kinds = {op.SAMPLER: "SAMPLER", op.SAMPLED_IMAGE: "COMBINED_IMAGE_SAMPLER", op.STRUCT: "BUFFER"}
        return kinds.get(opcode, "OTHER")

    def _image_type(self, origin: Origin, layout: Layout) -> ImageType | None:
        declarations = self._declarations
        type = declarations.unwrapped(declarations.variables[origin.variable].type)[1]
        if declarations.opcode_of(type) == op.SAMPLED_IMAGE:
            type = declarations.types[type][1]
        if declarations.opcode_of(type) != op.IMAGE:
            return None
        texel, dimension, _, arrayed, multisampled, sampled, format = declarations.types[type][1:8]
        number, size = layout.number(texel)
        shape = op.DIMENSIONS.get(dimension, "2D")
        return ImageType(shape, bool(arrayed), bool(multisampled), sampled == 2, number, 8 * size, format)

    def _entry(self, name: str, stage: str) -> Entry:
        if (name, stage) not in self._declarations.entries:
            raise InvalidInput(f"the shader has no entry point {name!r} for the stage {stage}")
        return self._declarations.entries[name, stage]

    def _constants(self, specialization: Mapping[int, bytes], *, pushed: bool) -> Constants:
        return Constants(self._declarations, self._functions(arithmetic=pushed), specialization)

    def _follow(self, entry: Entry, specialization: Mapping[int, bytes], *, pushed: bool) -> tuple[Flow, Constants]:
        constants = self._constants(specialization, pushed=pushed)
        flow = Flow(self._declarations, self._functions(arithmetic=pushed), constants, pushed=pushed)
        flow.run(entry.function)
        return flow, constants
