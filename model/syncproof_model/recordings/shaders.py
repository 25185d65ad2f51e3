"""What a pipeline's shaders do with the descriptors that are bound."""

from typing import NamedTuple

from msgspec import Struct

from ..documents import InvalidInput, Mode
from ..spirv import DescriptorAccess, EntryPoint, Module
from ..tables.accesses import KINDS
from ..trace.ops import Table, Use
from .descriptors import Descriptor, DescriptorSet
from .modes import Part, mode
from .program import Program
from .resources import Slice, View
from .values import WHOLE_SIZE, Args, each

_STAGES = dict.fromkeys(("RAYGEN", "ANY_HIT", "CLOSEST_HIT", "MISS", "INTERSECTION", "CALLABLE"), "RAY_TRACING_SHADER")
_READS = {
    "UNIFORM_BUFFER": "UNIFORM_READ",
    "UNIFORM_BUFFER_DYNAMIC": "UNIFORM_READ",
    "INPUT_ATTACHMENT": "INPUT_ATTACHMENT_READ",
    "ACCELERATION_STRUCTURE": "ACCELERATION_STRUCTURE_READ",
}
_SMALLEST_TABLE = 16
_RANGE = "that the shader may touch any byte of its block within the bound range"
_VIEW = "that the shader may touch any texel of the view"
_INDEXED = "an array of descriptors is indexed at run time"
POINTERS = "a shader reaches memory through pointers"
UNBOUND = "a shader uses a descriptor set that is not known to be bound"
NO_SHADER = "a draw or dispatch whose shader is missing"


class Code:
    """A shader module. It is read only if a command runs it."""

    def __init__(self, program: Program, value: object) -> None:
        self._bytes = program.source.binary(value) if value is not None else None
        self._module: Module | None = None

    def entry_point(self, name: str, stage: str, specialization: dict[int, bytes]) -> EntryPoint | None:
        try:
            if self._module is None and self._bytes is not None:
                self._module = Module(self._bytes)
            return self._module.entry_point(name, stage, specialization) if self._module else None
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
        self.pipeline_stage = _STAGES.get(stage, f"{stage}_SHADER")

    def entry_point(self) -> EntryPoint | None:
        if self._code:
            self._entry, self._code = self._code.entry_point(self._name, self.stage, self._constants), None
        return self._entry


class SetUse(Struct, eq=False):
    """What some shaders do with one set."""

    number: int
    accesses: list[tuple[str, DescriptorAccess]]
    """Each with its pipeline stage."""
    inputs: Part = "input"


class Interface(NamedTuple):
    sets: tuple[SetUse, ...]
    outputs: frozenset[int] | None
    """The colour outputs that are written; None for all."""
    unseen: tuple[str, ...]
    """Why the accesses are not all known."""


def interface_of(shaders: list[Shader], *, ordered_inputs: bool = False) -> Interface:
    """With `ordered_inputs`, input attachments are read in rasterization order."""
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
        unseen += [POINTERS] * entry.uses_pointers
        unseen += [f"a shader is not fully understood: {reason}" for reason in entry.unknown]
        for access in entry.descriptors:
            use = sets.setdefault(access.set, SetUse(access.set, [], "draw" if ordered_inputs else "input"))
            use.accesses.append((shader.pipeline_stage, access))
    return Interface(tuple(sets.values()), outputs, tuple(dict.fromkeys(unseen)))


class Resolved(Struct, eq=False):
    """A `SetUse` of one set's present contents."""

    uses: tuple[Use, ...]
    tables: tuple[Table, ...]
    moved: tuple[tuple[int, Slice, Mode], ...]
    """Dynamic buffers, each with the position of its offset."""
    repeats: bool
    """Doing it twice in a row is the same as doing it once."""
    traces_rays: bool

    def moved_by(self, offsets: tuple[int, ...]) -> list[Use]:
        uses = []
        for position, bound, how in self.moved:
            if spans := bound.buffer.span(
                bound.offset + (offsets[position] if position < len(offsets) else 0), bound.size
            ):
                uses.append(Use(bound.buffer.number, spans, how))
        return uses


def resolve(bound: DescriptorSet, wanted: SetUse) -> Resolved:
    plain: dict[Mode, dict[Use, None]] = {}
    moved = []
    for stage, access in wanted.accesses:
        written = bound.bindings.get(access.binding, {})
        is_loose = access.elements is None and bound.layout.counts.get(access.binding, 0) > 1
        for element in written if access.elements is None else access.elements & written.keys():
            descriptor = written[element]
            target = descriptor.target
            for how in _modes(stage, access, descriptor, is_loose, wanted.inputs):
                if isinstance(target, View):
                    plain.setdefault(how, {})[Use(target.image.number, target.spans, how)] = None
                elif access.binding in bound.layout.dynamic:
                    moved.append((bound.layout.dynamic[access.binding] + element, _touched(target, access), how))
                elif spans := _touched(target, access).spans:
                    plain.setdefault(how, {})[Use(target.buffer.number, spans, how)] = None
    tabled = [how for how, uses in plain.items() if len(uses) >= _SMALLEST_TABLE and not (how.writes or how.attachment)]
    modes = [*plain, *(how for _, _, how in moved)]
    return Resolved(
        tuple(use for how, uses in plain.items() if how not in tabled for use in uses),
        tuple(Table(how, tuple(plain[how])) for how in tabled),
        tuple(moved),
        not any(how.attachment or (how.writes and not how.atomic) for how in modes)
        and sum(how.atomic for how in modes) in (0, len(modes)),
        any("ACCELERATION_STRUCTURE_READ" in how.access for how in modes),
    )


def _touched(bound: Slice, access: DescriptorAccess) -> Slice:
    size = bound.buffer.size - bound.offset if bound.size == WHOLE_SIZE else bound.size
    first, end = access.span or (0, None)
    return Slice(bound.buffer, bound.offset + first, (size if end is None else min(end, size)) - first)


def _modes(stage: str, access: DescriptorAccess, descriptor: Descriptor, is_loose: bool, inputs: Part) -> list[Mode]:
    kind, view = descriptor.type, descriptor.target if isinstance(descriptor.target, View) else None
    if kind == "INPUT_ATTACHMENT":
        is_possible = (stage, _READS[kind]) in KINDS  # no valid shader of another stage has one
        return [mode(stage, _READS[kind], attachment=inputs, loose=_INDEXED * is_loose)] * is_possible
    aspect = view.image.planes[view.part.planes[0]].aspect if view and len(view.part.planes) == 1 else ""
    assumes = _RANGE if access.span else _VIEW if kind != "ACCELERATION_STRUCTURE" else ""

    def how(*accesses: str, atomic: bool = False) -> Mode:
        loose = _INDEXED * is_loose
        return mode(
            stage, *accesses, layout=descriptor.layout, aspect=aspect, assumes=assumes, loose=loose, atomic=atomic
        )

    if not kind.startswith("STORAGE"):
        return [how(_READS.get(kind, "SHADER_SAMPLED_READ"))]
    plain = ["SHADER_STORAGE_READ"] * access.reads + ["SHADER_STORAGE_WRITE"] * access.writes
    if access.atomic and access.writes:
        return [how("SHADER_STORAGE_READ", "SHADER_STORAGE_WRITE")]
    return [how(*plain)] * bool(plain) + [
        how("SHADER_STORAGE_READ", "SHADER_STORAGE_WRITE", atomic=True)
    ] * access.atomic
