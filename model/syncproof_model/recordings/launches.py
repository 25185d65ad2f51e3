"""What one draw or dispatch tells its shaders, and what that leaves them of each bound range or view."""

from collections.abc import Iterator, Sequence
from functools import cache, cached_property
from itertools import pairwise
from typing import TYPE_CHECKING, NamedTuple

from msgspec.structs import replace

from ..calls import Call
from ..documents import Mode
from ..documents.ranges import Span, Spans, common_spans, merge_spans
from ..spirv import DescriptorAccess
from ..spirv.results import Mode as Kind
from ..trace.ops import Use
from .descriptors import DescriptorSet
from .program import Part, Program
from .resources import Slice, View
from .shaders import OWN_TEXEL, RAY_STAGES, SLOTS, Narrow, Shader, modes_of, size_of, touched
from .values import Args, has, number

if TYPE_CHECKING:
    from ..spirv.bounds import Box, Footprints, Key, Question

FREE_STEPS, STEPS_A_CALL = 4_000_000, 20
"""Instructions of shaders that are run for one process. Beyond them, a launch that is new touches all of its ranges."""
_MOST_PUSHES = 64
_KINDS: tuple[Kind, ...] = ("read", "write", "atomic")
_RUNS = {
    ("vertices", 0): ("firstVertex", "vertexCount"),
    ("instances", 0): ("firstInstance", "instanceCount"),
    **{("groups", axis): (f"baseGroup{name}", f"groupCount{name}") for axis, name in enumerate("XYZ")},
}
_COUNTED = ("vkCmdDispatch", "vkCmdDispatchBase", "vkCmdDispatchBaseKHR", "vkCmdDraw", "vkCmdDrawIndexed")


class Push:
    """One `vkCmdPushConstants`."""

    def __init__(self, program: Program, info: Args) -> None:
        self.first, self.end = info["offset"], info["offset"] + info["size"]
        self.stages, self._program = number(info["stageFlags"]), program
        self._values = None if info.get("pNext") else info.get("pValues")  # which may choose another bank

    @cached_property
    def data(self) -> bytes:
        return (self._values and self._program.source.binary(self._values)) or b""


def after_push(pushes: tuple[Push, ...], push: Push) -> tuple[Push, ...]:
    """The latest come first."""
    return push, *[old for old in pushes[:_MOST_PUSHES] if old.first < push.first or push.end < old.end]


class OwnPixels(NamedTuple):
    """A draw's stencil test."""

    assumes: str
    values: int
    """Those that pass it, as bits."""
    writes: int
    """How often the pass has written the stencil so far."""


class Launch(NamedTuple):
    call: Call
    pushes: tuple[Push, ...]
    sets: dict[int, tuple[DescriptorSet, tuple[int, ...]]]
    own_pixels: OwnPixels | None

    def answer(self, shader: Shader, question: "Question") -> int | None:
        kind, first, second = question
        if kind == "pushed":
            return self._pushed(shader.stage, first, first + second)
        if kind == "size":
            descriptor = first in self.sets and self.sets[first][0].bindings.get(second, {}).get(0)
            return size_of(descriptor.target) if descriptor and isinstance(descriptor.target, Slice) else None
        if kind == "subgroup":
            return shader.subgroup_size if shader.has_full_subgroups or not second else None
        args, (start, count) = self.call.args, _RUNS[kind, first]
        if self.call.name not in _COUNTED or type(args.get(count)) is not int:
            return None
        return int(args[count] if second else args.get(start, 0))

    def _pushed(self, stage: str, first: int, end: int) -> int | None:
        if end - first > 4:  # its halves may have been pushed apart
            low, high = self._pushed(stage, first, first + 4), self._pushed(stage, first + 4, end)
            return None if low is None or high is None else low | high << 32
        push = next((push for push in self.pushes if push.first < end and first < push.end), None)
        if not (push and push.first <= first and _is_for(push.stages, stage)):
            return None
        data = push.data[first - push.first : end - push.first]
        return int.from_bytes(data, "little") if len(data) == end - first else None


def _is_for(stages: int, stage: str) -> bool:
    suffix = "_EXT" if stage in ("TASK", "MESH") else "_KHR" if stage in RAY_STAGES else ""
    return has(stages, f"SHADER_STAGE_{stage}_BIT{suffix}")


class Launches(Part):
    def __init__(self, program: Program) -> None:
        super().__init__(program)
        self._spent = 0

    def uses(self, launch: Launch, narrow: tuple[Narrow, ...], offsets: tuple[int, ...]) -> list[Use]:
        found = {shader: self._footprints(launch, shader) for shader in dict.fromkeys(each.shader for each in narrow)}
        uses: list[Use] = []
        for each in narrow:
            target, footprints = each.descriptor.target, found[each.shader]
            if isinstance(target, View):
                uses += _of_view(each, target, footprints, launch.own_pixels)
            else:
                moved = offsets[each.position] if each.position is not None and each.position < len(offsets) else 0
                uses += _of_range(each, target, moved, footprints)
        return list(dict.fromkeys(uses))

    def _footprints(self, launch: Launch, shader: Shader) -> "Footprints | None":
        if (reach := shader.reach) is None:
            return None
        left = FREE_STEPS + STEPS_A_CALL * launch.call.index - self._spent
        footprints, steps = reach.footprints(lambda question: launch.answer(shader, question), left)
        self._spent += steps
        return footprints


def _of_range(narrow: Narrow, bound: Slice, moved: int, footprints: "Footprints | None") -> Iterator[Use]:
    """What may lie past the end of the range could land anywhere in it (`shaders-robust-buffer-access`)."""
    block, start = touched(bound, narrow.access), bound.offset + moved
    whole = bound.buffer.span(block.offset + moved, block.size)
    keys, done = _keys(narrow.access), []
    for key in keys:
        spans = (footprints.bytes.get(key, ()) if footprints else None) if key else ()
        is_bounded = spans is not None and not (spans and spans[-1][1] > size_of(bound))
        done.append(common_spans([(start + a, start + b) for a, b in spans or ()], whole) if is_bounded else whole)
    appends = footprints and keys[1] in footprints.at_slots
    for how, parts in _by_mode(narrow, done):
        yield Use(bound.buffer.number, parts, _assuming(how, SLOTS) if appends and not how.reads else how)


def _of_view(narrow: Narrow, view: View, footprints: "Footprints | None", own: OwnPixels | None) -> Iterator[Use]:
    """A texel outside the view is not written at all."""
    keys, done = _keys(narrow.access), []
    for key in keys:
        boxes = (footprints.texels.get(key, ()) if footprints else None) if key else ()
        is_whole = boxes is None or (key and narrow.descriptor.type != "STORAGE_IMAGE")
        done.append(view.spans if is_whole else [span for box in boxes or () for span in _texels(view, box)])
    entry = narrow.shader.entry_point()
    is_kept_apart = footprints and keys[1] in footprints.at_own_pixel and entry and entry.early_fragment_tests
    is_flat = view.part.layers[1] - view.part.layers[0] == 1 and not view.image.is_multisampled
    reads_its_own = footprints and keys[0] in footprints.at_own_pixel and is_flat
    for how, parts in _by_mode(narrow, done):
        if own and is_kept_apart and not how.reads:
            how = _assuming(how, own.assumes)
        elif reads_its_own and not how.writes:
            how = _assuming(how, OWN_TEXEL)
        yield Use(view.image.number, parts, how)


def _texels(view: View, box: "Box") -> Spans:
    (x, last_x), (y, last_y), (z, last_z), (layer, last_layer) = box
    first, end = view.part.layers
    layers = first + max(layer, 0), min(first + last_layer + 1, end)
    extent = last_x - x + 1, last_y - y + 1, last_z - z + 1
    return view.image.box(0, view.part.mips[0], layers, (x, y, z), extent) if layers[0] < layers[1] else ()


@cache
def _assuming(how: Mode, assumes: str) -> Mode:
    return replace(how, assumes=assumes)


def _keys(access: DescriptorAccess) -> "list[Key | None]":
    """For its reads, writes and atomics, if it makes them."""
    made = access.reads, access.writes, access.atomic
    return [(access.set, access.binding, kind) if is_made else None for kind, is_made in zip(_KINDS, made, strict=True)]


def _by_mode(narrow: Narrow, done: Sequence[Sequence[Span]]) -> Iterator[tuple[Mode, Spans]]:
    """Sorts cells by which of `done` they are in: the reads, the writes and the atomics."""
    edges = [(edge, 1 << bit) for bit, spans in enumerate(done) for span in merge_spans(spans) for edge in span]
    parts: dict[int, list[Span]] = {}
    within = 0
    for (first, bit), (end, _) in pairwise(sorted(edges)):
        if (within := within ^ bit) and first < end:
            parts.setdefault(within, []).append((first, end))
    for within, spans in parts.items():
        access = replace(narrow.access, reads=bool(within & 1), writes=bool(within & 2), atomic=bool(within & 4))
        for how in modes_of(
            narrow.shader.pipeline_stage, access, narrow.descriptor, narrow.is_loose, whole=narrow.access
        ):
            yield how, tuple(spans)
