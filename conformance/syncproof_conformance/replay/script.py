"""Turns each use into steps: one real command each, on exactly the use's range, in the layout that the plan gives it.

Where no command can make an access on some bytes (the unaligned edge of a fill, a buffer in a blit), a copy stands in,
and barriers inside the task tie it to the declared stage. A task synchronizes itself, so the plan owes it nothing more.
"""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from syncproof.vulkan.device import Device
from syncproof.vulkan.memory import align
from syncproof.vulkan.names import flags
from syncproof_conformance.replay.errors import NotRunnable
from syncproof_conformance.replay.shaders import SHADER_STAGES
from syncproof_conformance.replay.texels import codec
from syncproof_conformance.replay.tracking import DOMAIN_BYTES, Target, Tracker
from syncproof_model.documents import Mode, Queue, ResolvedUse, Resource
from syncproof_model.documents.ranges import Span, aspect_at, aspects_of
from syncproof_model.tables.accesses import Kind, applies_to
from syncproof_model.tables.layouts import GENERAL, allows
from syncproof_model.tables.registry import FORMATS, REGISTRY
from syncproof_model.tables.stages import queue_can_run

DEPTH_STAGES = ("EARLY_FRAGMENT_TESTS", "LATE_FRAGMENT_TESTS")
DEPTH_READ, DEPTH_WRITE = "DEPTH_STENCIL_ATTACHMENT_READ", "DEPTH_STENCIL_ATTACHMENT_WRITE"
COPY_READ, COPY_WRITE = ("COPY", "TRANSFER_READ"), ("COPY", "TRANSFER_WRITE")
DRAW_RECORD, DISPATCH_RECORD = 16, 12


def _in_shaders(*accesses: str) -> list[Kind]:
    return [(stage, access) for stage in SHADER_STAGES for access in accesses]


_SHADER_KINDS = _in_shaders("SHADER_STORAGE_READ", "SHADER_STORAGE_WRITE", "SHADER_SAMPLED_READ")
# What has a real command. Of a group such as MEMORY_READ, a use makes the first member that it can.
_BUFFER_KINDS = [
    *_SHADER_KINDS,
    *_in_shaders("UNIFORM_READ"),
    COPY_READ,
    COPY_WRITE,
    ("CLEAR", "TRANSFER_WRITE"),
    ("DRAW_INDIRECT", "INDIRECT_COMMAND_READ"),
    ("VERTEX_ATTRIBUTE_INPUT", "VERTEX_ATTRIBUTE_READ"),
    ("INDEX_INPUT", "INDEX_READ"),
    ("HOST", "HOST_READ"),
    ("HOST", "HOST_WRITE"),
]
_IMAGE_KINDS = [
    COPY_READ,
    COPY_WRITE,
    *_in_shaders("SHADER_SAMPLED_READ", "SHADER_STORAGE_READ", "SHADER_STORAGE_WRITE"),
    ("CLEAR", "TRANSFER_WRITE"),
    *((stage, f"TRANSFER_{way}") for stage in ("BLIT", "RESOLVE") for way in ("READ", "WRITE")),
    *(("COLOR_ATTACHMENT_OUTPUT", f"COLOR_ATTACHMENT_{way}") for way in ("READ", "WRITE")),
    *((stage, f"DEPTH_STENCIL_ATTACHMENT_{way}") for stage in DEPTH_STAGES for way in ("READ", "WRITE")),
    ("FRAGMENT_SHADER", "INPUT_ATTACHMENT_READ"),
]
_STRUCTURE_KINDS = [
    *_in_shaders("ACCELERATION_STRUCTURE_READ"),
    *(
        (f"ACCELERATION_STRUCTURE_{stage}", f"ACCELERATION_STRUCTURE_{way}")
        for stage in ("BUILD", "COPY")
        for way in ("READ", "WRITE")
    ),
]
_REAL_KINDS = {
    "buffer": _BUFFER_KINDS,
    "domain": _BUFFER_KINDS,
    "image": _IMAGE_KINDS,
    "acceleration_structure": _STRUCTURE_KINDS,
}
_STAND_INS = {
    # Dynamic rendering has no input attachments before Vulkan 1.4. Every layout that allows one allows sampling.
    ("FRAGMENT_SHADER", "INPUT_ATTACHMENT_READ"): ("FRAGMENT_SHADER", "SHADER_SAMPLED_READ"),
    # What a build read cannot be got out of it again.
    ("ACCELERATION_STRUCTURE_BUILD", "ACCELERATION_STRUCTURE_READ"): (
        "ACCELERATION_STRUCTURE_COPY",
        "ACCELERATION_STRUCTURE_READ",
    ),
}
# Reads and writes that one command makes together.
_FUSED = {"SHADER_STORAGE_READ", "COLOR_ATTACHMENT_READ", "DEPTH_STENCIL_ATTACHMENT_READ"}


@dataclass(frozen=True)
class Step:
    """One command's worth of a use: bytes of a buffer, or layers of one mip and aspect of an image."""

    target: Target
    span: Span
    read: Kind | None
    write: Kind | None
    declared: frozenset[Kind]
    """What the use said, as far as this step answers for it."""
    layout: str | None = None
    partial: bool = False
    """Of an image, only the first row is written."""
    concurrent: bool = False
    rewritten: Span | None = None
    """A pass that writes one of depth and stencil may read and write back the other: these cells."""
    other_layout: str | None = None
    """Unless the task holds the other in this read-only layout. Then the pass attaches it so."""

    @property
    def kinds(self) -> frozenset[Kind]:
        """What the command really does. No pass over a depth attachment keeps to one of the two test stages."""
        kinds = frozenset(filter(None, (self.read, self.write)))
        return kinds | {(test, access) for stage, access in kinds if stage in DEPTH_STAGES for test in DEPTH_STAGES}

    @property
    def first_kind(self) -> Kind:
        """Its read, or if it has none its write."""
        return next(filter(None, (self.read, self.write)))

    @property
    def stands_in(self) -> bool:
        return self.kinds.isdisjoint(self.declared)

    def by_copy(self) -> list["Step"]:
        """The same, with copies standing in."""
        reads = [replace(self, read=COPY_READ, write=None)] if self.read else []
        return reads + ([replace(self, read=None, write=COPY_WRITE)] if self.write else [])


class Scripter:
    def __init__(self, device: Device, resources: Sequence[Resource], tracker: Tracker) -> None:
        self._device, self._resources, self._tracker = device, resources, tracker
        self._choices: dict[tuple[Mode, str, Queue | None, str | None, str], list[tuple[Kind | None, Kind | None]]] = {}

    def steps(self, uses: Sequence[ResolvedUse], frame: int, queue: Queue | None) -> list[Step]:
        """The steps of a task on `queue`, or on the host. Reads come first, to see what was there before the task."""
        steps: dict[Step, frozenset[Kind]] = {}
        for use in uses:
            target = self._tracker.target(use.resource, frame, use.previous)
            is_image = self._resources[use.resource].kind == "image"
            for step in (self._image_steps if is_image else self._other_steps)(target, use, queue):
                same = replace(step, declared=frozenset())  # the early and the late use of one attachment are one pass
                steps[same] = steps.get(same, frozenset()) | step.declared
        merged = [replace(step, declared=declared) for step, declared in steps.items()]
        whole = (part for step in merged for part in self._with_other_aspect(step, merged))
        return sorted(whole, key=lambda step: (step.write is not None, step.read is None))

    def _with_other_aspect(self, step: Step, of_task: Sequence[Step]) -> Iterator[Step]:
        """The step, cut where the task's hold on the other aspect changes (`renderpass-store-operations`)."""
        image = self._resources[step.target.resource]
        if not step.write or step.write[1] != DEPTH_WRITE or len(aspects_of(image)) == 1:
            yield step
            return
        plane = image.mips * image.layers
        shift, other = (plane, "STENCIL") if step.span[0] < plane else (-plane, "DEPTH")
        held = {
            cell - shift: each.layout
            for each in of_task
            if each.target == step.target and each.layout and aspect_at(image, each.span[0]) == other
            if allows(each.layout, other, (DEPTH_READ,)) and not allows(each.layout, other, (DEPTH_WRITE,))
            for cell in range(*each.span)
        }
        for layout, group in itertools.groupby(range(*step.span), held.get):
            cells = list(group)
            start, end = cells[0], cells[-1] + 1
            rewritten = None if layout else (start + shift, end + shift)
            yield replace(step, span=(start, end), rewritten=rewritten, other_layout=layout)

    def _image_steps(self, target: Target, use: ResolvedUse, queue: Queue | None) -> Iterator[Step]:
        image, mode = self._resources[use.resource], use.mode
        for span, planned in self._tracker.rows(target, use.spans):
            aspect, layout = aspect_at(image, span[0]), mode.layout or planned
            if not allows(layout, aspect, mode.access):
                layout = GENERAL  # the plan is wrong; this keeps the command valid, and the layer reports the mismatch
            for read, write in self._commands(mode, image, queue, layout, aspect):
                declared = frozenset(filter(None, (read, write)))
                partial = _is_partial(mode) and self._can_write_one_row(write, queue)
                concurrent = mode.concurrent and bool(mode.writes)
                step = Step(
                    target, span, _real(read, aspect), _real(write, aspect), declared, layout, partial, concurrent
                )
                yield from [step] if self._suits(image, step) else step.by_copy()

    def _can_write_one_row(self, write: Kind | None, queue: Queue | None) -> bool:
        """A write that cannot be partial is whole, which a partial use allows."""
        if write is None or queue is None or write[0] == "CLEAR":
            return False
        return self._device.adapter.families[self._device.family(queue.family)].copies_any_texel

    def _suits(self, image: Resource, step: Step) -> bool:
        """Whether the image can take part in a blit, a resolve or a clear. A graph's images have one sample each."""
        assert image.format and image.extent
        facts, has = FORMATS[image.format], self._device.adapter.format_features(image.format)
        match step.first_kind:
            case "BLIT", _:
                needed = flags("FORMAT_FEATURE_2", ["BLIT_SRC", "BLIT_DST"])
                return has & needed == needed and len(facts.aspects) == 1  # lavapipe would blit both aspects
            case "RESOLVE", _:
                can_render = bool(has & flags("FORMAT_FEATURE_2", ["COLOR_ATTACHMENT"]))
                return not step.read and can_render and image.extent[2] == 1 and "INT" not in image.format
            case "CLEAR", _:
                return facts.block_extent == (1, 1, 1) and not codec(image.format, facts.aspects[0]).opaque
            case _:
                return True

    def _other_steps(self, target: Target, use: ResolvedUse, queue: Queue | None) -> Iterator[Step]:
        resource, mode = self._resources[use.resource], use.mode
        start, end = (0, DOMAIN_BYTES) if resource.kind == "domain" else use.spans[0]
        written = min(end, align((start + end + 1) // 2, 4)) if _is_partial(mode) else end
        for read, write in self._commands(mode, resource, queue, None, ""):
            declared = frozenset(filter(None, (read, write)))
            concurrent = mode.concurrent and bool(mode.writes)
            step = Step(target, (start, end), _real(read), _real(write), declared, concurrent=concurrent)
            if resource.kind == "acceleration_structure":
                yield step
            else:
                yield from self._aligned(replace(step, span=(start, written)), queue)

    def _aligned(self, step: Step, queue: Queue | None) -> Iterator[Step]:
        """A step on a buffer, with copies standing in for the bytes that its command cannot reach."""
        (start, end), limits = step.span, self._device.limits
        stage, access = kind = step.first_kind
        if stage in ("COPY", "HOST") or (kind in _BUFFER_KINDS and "STORAGE" in access):
            yield step
            return
        alignment = {
            "UNIFORM_READ": limits.minUniformBufferOffsetAlignment,
            "SHADER_SAMPLED_READ": limits.minTexelBufferOffsetAlignment,
        }.get(access, 4)
        first, last = align(start, max(alignment, 4)), end // 4 * 4
        too_short = first >= last or (stage == "DRAW_INDIRECT" and not indirect_record(queue, last - first))
        if kind not in _BUFFER_KINDS or too_short:
            yield from step.by_copy()
            return
        yield replace(step, span=(first, last))
        for edge in ((start, first), (last, end)):
            if edge[0] < edge[1]:
                yield from replace(step, span=edge).by_copy()

    def _commands(
        self, mode: Mode, resource: Resource, queue: Queue | None, layout: str | None, aspect: str
    ) -> list[tuple[Kind | None, Kind | None]]:
        """The read and the write of each command that a use takes: one kind for each access that it names."""
        key = mode, resource.kind, queue, layout, aspect
        if key not in self._choices:
            kinds = dict.fromkeys(self._choose(mode, access, resource, queue, layout, aspect) for access in mode.access)
            commands: list[tuple[Kind | None, Kind | None]] = []
            for kind in filter(mode.reads.__contains__, kinds):
                twin = kind[0], kind[1].replace("READ", "WRITE")
                commands.append((kind, twin if kind[1] in _FUSED and twin in kinds else None))
            fused = {write for _, write in commands}
            self._choices[key] = commands + [(None, k) for k in kinds if k in mode.writes and k not in fused]
        return self._choices[key]

    def _choose(
        self, mode: Mode, access: str, resource: Resource, queue: Queue | None, layout: str | None, aspect: str
    ) -> Kind:
        group = {"MEMORY_READ": mode.reads, "MEMORY_WRITE": mode.writes}.get(access)
        names = (access, *REGISTRY.accesses[access].members)
        members = group or {kind for kind in mode.reads | mode.writes if kind[1] in names}
        aspects = (aspect,) if aspect else ()
        stand_ins = sorted(members) if resource.kind in ("buffer", "domain") else []
        for stage, single in (*filter(members.__contains__, _REAL_KINDS[resource.kind]), *stand_ins):
            runs = queue is None or queue_can_run(queue.capabilities, stage, aspects)
            fits = layout is None or (applies_to(single, aspects) and allows(layout, aspect, (single,)))
            if runs and fits and self._device.supports_stage(stage):
                return stage, single
        kind = resource.kind.replace("_", " ")
        raise NotRunnable(
            f"no command on {self._device.adapter.name} makes {access} in {mode.stage} on {kind} {resource.id!r}"
        )


def indirect_record(queue: Queue | None, room: int) -> int:
    """The size of the indirect command that `queue` can read from `room` bytes: a draw's, a dispatch's, or 0."""
    sizes = (
        size for cap, size in (("graphics", DRAW_RECORD), ("compute", DISPATCH_RECORD)) if queue and cap in queue.caps
    )
    return next((size for size in sizes if size <= room), 0)


def _is_partial(mode: Mode) -> bool:
    """A write that needs the earlier contents without reading them. To put that to the test, it leaves some alone."""
    return mode.needs_contents and not mode.reads and not mode.concurrent


def _real(kind: Kind | None, aspect: str = "") -> Kind | None:
    if kind and kind[1].startswith("COLOR_ATTACHMENT") and aspect in ("DEPTH", "STENCIL"):  # a pass, for a resolve
        return DEPTH_STAGES[0], f"DEPTH_STENCIL_ATTACHMENT_{'WRITE' if 'WRITE' in kind[1] else 'READ'}"
    if kind and kind[0] in DEPTH_STAGES:
        return DEPTH_STAGES[0], kind[1]
    return kind and _STAND_INS.get(kind, kind)
