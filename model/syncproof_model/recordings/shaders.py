"""What a pipeline's shaders do with the descriptors that are bound."""

from collections.abc import Container
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

from msgspec import Struct

from ..documents import InvalidInput, Mode
from ..spirv import DescriptorAccess, EntryPoint, Module
from ..tables.accesses import KINDS
from ..trace.ops import Table, Use
from .descriptors import Descriptor, DescriptorSet
from .modes import Part, mode
from .program import Program
from .resources import Slice, View
from .values import WHOLE_SIZE, Args, chained, each, number

if TYPE_CHECKING:
    from ..spirv.bounds import Reach

RAY_STAGES = ("RAYGEN", "ANY_HIT", "CLOSEST_HIT", "MISS", "INTERSECTION", "CALLABLE")
_READS = {
    "UNIFORM_BUFFER": "UNIFORM_READ",
    "UNIFORM_BUFFER_DYNAMIC": "UNIFORM_READ",
    "INPUT_ATTACHMENT": "INPUT_ATTACHMENT_READ",
    "ACCELERATION_STRUCTURE": "ACCELERATION_STRUCTURE_READ",
}
_FULL_IN_A_STAGE, _FULL_IN_AN_OBJECT = 2, 4
"""The flags `REQUIRE_FULL_SUBGROUPS`."""
_SMALLEST_TABLE = 16
RANGE = "that the shader may touch any byte of its block within the bound range"
SLOTS = "that the shader may write any byte of its block, at indices that come from an atomic counter"
VIEW = "that the shader may touch any texel of the view"
OWN_TEXEL = "that the shader may read the texel of any of its fragments"
_INDEXED = "an array of descriptors is indexed at run time"
POINTERS = "a shader reaches memory through pointers"
DESCRIPTORS_IN_MEMORY = "a shader's descriptors are in a buffer or a heap"
UNBOUND = "a shader uses a descriptor set that is not known to be bound"
NO_SHADER = "a draw or dispatch whose shader is missing"


class Code:
    """A shader module. It is read only if a command runs it."""

    def __init__(self, program: Program, value: object) -> None:
        self._bytes = program.source.binary(value) if value is not None else None
        self.module: Module | None = None

    def entry_point(self, name: str, stage: str, specialization: dict[int, bytes]) -> EntryPoint | None:
        try:
            if self.module is None and self._bytes is not None:
                self.module = Module(self._bytes)
            return self.module.entry_point(name, stage, specialization) if self.module else None
        except InvalidInput:
            return None


class Shader:
    def __init__(self, program: Program, code: Code | None, stage: str, info: Args) -> None:
        self.stage, self._code, self._name = stage, code, info.get("pName") or "main"
        given = info.get("pSpecializationInfo") or {}
        data = (program.source.binary(given["pData"]) if given.get("pData") else None) or b""
        self._constants = {
            e["constantID"]: data[e["offset"] : e["offset"] + e["size"]] for e in each(given, "pMapEntries")
        }
        self._entry: EntryPoint | None = None
        self._module: Module | None = None
        self._keeps_module = bool(program.notes.narrowed)
        self.pipeline_stage = "RAY_TRACING_SHADER" if stage in RAY_STAGES else f"{stage}_SHADER"
        required = chained(info, "PIPELINE_SHADER_STAGE_REQUIRED_SUBGROUP_SIZE_CREATE_INFO")
        self.subgroup_size = int(required["requiredSubgroupSize"]) if required else None
        full = _FULL_IN_AN_OBJECT if "codeType" in info else _FULL_IN_A_STAGE
        self.has_full_subgroups = bool(required and number(info.get("flags")) & full)

    def entry_point(self) -> EntryPoint | None:
        if self._code:
            self._entry = self._code.entry_point(self._name, self.stage, self._constants)
            self._module, self._code = self._code.module if self._keeps_module else None, None
        return self._entry

    @cached_property
    def reach(self) -> "Reach | None":
        entry = self.entry_point()
        is_understood = entry is not None and not entry.unknown
        return self._module.reach(self._name, self.stage, self._constants) if self._module and is_understood else None


class SetUse(Struct, eq=False):
    """What some shaders do with one set."""

    number: int
    accesses: list[tuple[Shader, DescriptorAccess]]
    in_order: frozenset[str]
    """The aspects whose input attachments are read in rasterization order."""


class Interface(NamedTuple):
    sets: tuple[SetUse, ...]
    outputs: frozenset[int] | None
    """The colour outputs that are written; None for all."""
    unseen: tuple[str, ...]
    """Why the accesses are not all known."""


def interface_of(shaders: list[Shader], in_order: frozenset[str]) -> Interface:
    sets: dict[int, SetUse] = {}
    outputs: frozenset[int] | None = frozenset()
    unseen: list[str] = []
    for shader in shaders:
        entry = shader.entry_point()
        if shader.stage == "FRAGMENT":
            outputs = entry.outputs if entry else None
        if entry is None:
            unseen.append(NO_SHADER)
            continue
        unseen += [POINTERS] * entry.uses_pointers + [DESCRIPTORS_IN_MEMORY] * entry.is_bindless
        unseen += [f"a shader is not fully understood: {reason}" for reason in entry.unknown]
        for access in entry.descriptors:
            use = sets.setdefault(access.set, SetUse(access.set, [], in_order))
            use.accesses.append((shader, access))
    return Interface(tuple(sets.values()), outputs, tuple(dict.fromkeys(unseen)))


class Narrow(NamedTuple):
    """An access whose bytes or texels are worked out for each command."""

    shader: Shader
    access: DescriptorAccess
    descriptor: Descriptor
    position: int | None
    """Of its dynamic offset."""
    is_loose: bool


class Resolved(Struct, eq=False):
    """A `SetUse` of one set's present contents."""

    uses: tuple[Use, ...]
    tables: tuple[Table, ...]
    moved: tuple[tuple[int, Slice, Mode], ...]
    """Dynamic buffers, each with the position of its offset."""
    repeats: bool
    """Doing it twice in a row is the same as doing it once."""
    traces_rays: bool
    narrow: tuple[Narrow, ...]

    def moved_by(self, offsets: tuple[int, ...]) -> list[Use]:
        uses = []
        for position, bound, how in self.moved:
            if spans := bound.buffer.span(
                bound.offset + (offsets[position] if position < len(offsets) else 0), bound.size
            ):
                uses.append(Use(bound.buffer.number, spans, how))
        return uses


def resolve(bound: DescriptorSet, wanted: SetUse, narrowed: Container[int]) -> Resolved:
    plain: dict[Mode, dict[Use, None]] = {}
    moved, narrow, modes = [], [], []
    for shader, access in wanted.accesses:
        written = bound.bindings.get(access.binding, {})
        is_loose = access.elements is None and bound.layout.counts.get(access.binding, 0) > 1
        for element in written if access.elements is None else access.elements & written.keys():
            descriptor = written[element]
            target = descriptor.target
            hows = modes_of(shader.pipeline_stage, access, descriptor, is_loose, wanted.in_order)
            if narrowed and _made_by(access, descriptor) in narrowed:
                first = bound.layout.dynamic.get(access.binding)
                narrow.append(Narrow(shader, access, descriptor, None if first is None else first + element, is_loose))
                modes += hows
                continue
            for how in hows:
                if isinstance(target, View):
                    plain.setdefault(how, {})[Use(target.image.number, target.spans, how)] = None
                elif access.binding in bound.layout.dynamic:
                    moved.append((bound.layout.dynamic[access.binding] + element, touched(target, access), how))
                elif spans := touched(target, access).spans:
                    plain.setdefault(how, {})[Use(target.buffer.number, spans, how)] = None
    tabled = [how for how, uses in plain.items() if len(uses) >= _SMALLEST_TABLE and not (how.writes or how.attachment)]
    modes += [*plain, *(how for _, _, how in moved)]
    return Resolved(
        tuple(use for how, uses in plain.items() if how not in tabled for use in uses),
        tuple(Table(how, tuple(plain[how])) for how in tabled),
        tuple(moved),
        not any(how.attachment or (how.writes and not how.atomic) for how in modes)
        and sum(how.atomic for how in modes) in (0, len(modes)),
        any("ACCELERATION_STRUCTURE_READ" in how.access for how in modes),
        tuple(narrow),
    )


def _made_by(access: DescriptorAccess, descriptor: Descriptor) -> int | None:
    """The call that made its resource, if the access is one that can be narrowed."""
    if isinstance(target := descriptor.target, Slice):
        return target.buffer.about.origin.index if access.span else None
    can_narrow = target.is_plain if descriptor.type == "STORAGE_IMAGE" else descriptor.type != "INPUT_ATTACHMENT"
    return target.image.about.origin.index if can_narrow else None


def size_of(bound: Slice) -> int:
    return bound.buffer.size - bound.offset if bound.size == WHOLE_SIZE else bound.size


def touched(bound: Slice, access: DescriptorAccess) -> Slice:
    size = size_of(bound)
    first, end = access.span or (0, None)
    return Slice(bound.buffer, bound.offset + first, (size if end is None else min(end, size)) - first)


def modes_of(
    stage: str,
    access: DescriptorAccess,
    descriptor: Descriptor,
    is_loose: bool,
    in_order: Container[str] = (),
    whole: DescriptorAccess | None = None,
) -> list[Mode]:
    """`whole` is what the shader does with all of the descriptor, if `access` is about a part."""
    kind, view = descriptor.type, descriptor.target if isinstance(descriptor.target, View) else None
    aspect = view.image.planes[view.part.planes[0]].aspect if view and len(view.part.planes) == 1 else ""
    if kind == "INPUT_ATTACHMENT":
        is_possible = (stage, _READS[kind]) in KINDS  # no valid shader of another stage has one
        part: Part = "draw" if aspect in in_order else "input"
        return [mode(stage, _READS[kind], attachment=part, loose=_INDEXED * is_loose)] * is_possible
    assumes = RANGE if access.span else VIEW if kind != "ACCELERATION_STRUCTURE" else ""

    def how(*accesses: str, atomic: bool = False) -> Mode:
        loose, does = _INDEXED * is_loose, whole or access
        updates = "SHADER_STORAGE_WRITE" in accesses and (does.reads or does.atomic)
        return mode(
            stage,
            *accesses,
            layout=descriptor.layout,
            aspect=aspect,
            assumes=assumes,
            loose=loose,
            atomic=atomic,
            updates=updates,
        )

    if not kind.startswith("STORAGE"):
        return [how(_READS.get(kind, "SHADER_SAMPLED_READ"))]
    plain = ["SHADER_STORAGE_READ"] * access.reads + ["SHADER_STORAGE_WRITE"] * access.writes
    if access.atomic and access.writes:
        return [how("SHADER_STORAGE_READ", "SHADER_STORAGE_WRITE")]
    return [how(*plain)] * bool(plain) + [
        how("SHADER_STORAGE_READ", "SHADER_STORAGE_WRITE", atomic=True)
    ] * access.atomic
