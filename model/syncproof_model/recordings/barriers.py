"""Pipeline barriers of both versions, as entries of a trace."""

from functools import lru_cache

from msgspec.structs import replace

from ..documents import Barrier, Resource
from ..documents import Queue as Family
from ..documents.ranges import Spans
from ..tables.names import Mask
from ..tables.stages import named_stages
from ..trace import ops
from ..trace.effects import Problem, effect_of, host_problems
from ..trace.scopes import destination, scope, source
from .commands import CommandBuffer, records
from .in_pass import objection
from .resources import Buffer, Image
from .subpasses import BY_REGION, is_local
from .values import Args, accesses, chained, each, has, layout, number, stages

_IGNORED, _FIRST_FOREIGN = 2**32 - 1, 2**32 - 3
_FIXES = {
    "queue.stage": "Leave the stage out, or name all commands.",
    "barrier.access": "Leave the access out, or name a stage that makes it.",
    "barrier.layout": "Lead to a layout that suits the image's aspects.",
    "barrier.family": "Record the release in the source family, and the acquire in the destination family.",
    "barrier.host-stage": "Show writes to the host in a barrier of their own.",
}
Masks = tuple[int | str, int | str, int | str, int | str]
"""Source stages and accesses, then the destination's."""


@records("PipelineBarrier", "PipelineBarrier2")
def _barrier(buffer: CommandBuffer, args: Args) -> None:
    info = args.get("pDependencyInfo")
    entries = entries_of(buffer, info) if info else entries_of_version_1(buffer, args)
    if instance := buffer.instance:
        if flaw := objection(instance, entries, info or args):
            buffer.flaw("barrier.in-pass", *flaw)
        instance.has_barriers = True
    if has((info or args).get("dependencyFlags"), "DEPENDENCY_BY_REGION_BIT") and any(
        is_local(e.first, e.second) for e, _, _ in entries
    ):
        buffer.program.notes.unchecked[BY_REGION] += 1
    if entries:
        buffer.add(ops.Barrier(buffer.step(), entries, buffer.track, about=args))


def entries_of(buffer: CommandBuffer, info: Args) -> tuple[ops.Entry, ...]:
    """Of a `VkDependencyInfo`."""
    buffer.program.notes.uses_synchronization2 = True
    given = [*each(info, "pMemoryBarriers"), *each(info, "pBufferMemoryBarriers"), *each(info, "pImageMemoryBarriers")]
    if info.get("pNext"):
        given += each(chained(info, "MEMORY_RANGE_BARRIERS_INFO"), "pMemoryRangeBarriers")
    return tuple(
        [
            _entry(buffer, e, (e["srcStageMask"], e["srcAccessMask"], e["dstStageMask"], e["dstAccessMask"]), info)
            for e in given
        ]
    )


def entries_of_version_1(buffer: CommandBuffer, args: Args) -> tuple[ops.Entry, ...]:
    """The call is one dependency, even with no entries. So its global accesses count for every transition in it."""
    src = dst = 0
    for given in each(args, "pMemoryBarriers"):
        src, dst = src | number(given["srcAccessMask"]), dst | number(given["dstAccessMask"])
    first, second = args["srcStageMask"], args["dstStageMask"]
    entries = [
        _entry(buffer, e, (first, src | number(e["srcAccessMask"]), second, dst | number(e["dstAccessMask"])), args)
        for e in (*each(args, "pBufferMemoryBarriers"), *each(args, "pImageMemoryBarriers"))
    ]
    if src or dst or not any(effect.action in (None, "transition") for effect, _, _ in entries):
        entries.append(_entry(buffer, {}, (first, src, second, dst), args))
    return tuple(entries)


def _entry(buffer: CommandBuffer, given: Args, masks: Masks, call: Args) -> ops.Entry:
    resource: Buffer | Image | None = None
    spans: Spans = ()
    layouts, shape = (None, None), ("", 0)
    if "image" in given:
        resource = buffer.program.images[given["image"]]
        spans, layouts = (
            _subresources(buffer, resource, given["subresourceRange"]),
            (given["oldLayout"], given["newLayout"]),
        )
        shape = resource.format, number(given["subresourceRange"]["aspectMask"])
    elif "buffer" in given:
        resource = buffer.program.buffers[given["buffer"]]
        spans = resource.span(given["offset"], given["size"])
        if not (spans and resource.holds(given["offset"], given["size"])):
            buffer.flaw(
                "barrier.range", "names bytes that its buffer does not have", "Keep within the buffer.", resource.about
            )
    elif "addressRange" in given and (
        found := buffer.at(given["addressRange"]["address"], given["addressRange"]["size"])
    ):
        resource, spans = found.buffer, found.spans

    families = given.get("srcQueueFamilyIndex", _IGNORED), given.get("dstQueueFamilyIndex", _IGNORED)
    is_shared = all_stages = False
    if families[0] == families[1]:
        families = _IGNORED, _IGNORED
    else:
        is_shared = bool(resource and resource.is_concurrent)
        all_stages = has(
            call.get("dependencyFlags"), "DEPENDENCY_QUEUE_FAMILY_OWNERSHIP_TRANSFER_USE_ALL_STAGES_BIT_KHR"
        )
    named = shape if resource else None
    effect, problems = _effect(buffer.family, masks, layouts, families, named, all_stages, is_shared)
    for rule, text in problems:
        buffer.flaw(rule, f"is not valid: {text}", _FIXES[rule], resource.about if resource else None)
    if resource is None:
        return effect, ops.GLOBAL, ()
    if effect.old_layout == "ZERO_INITIALIZED" and isinstance(resource, Image) and spans != resource.whole:
        buffer.flaw(
            "barrier.range", "leaves ZERO_INITIALIZED in part of an image", "Name every subresource.", resource.about
        )
    if effect.families:
        buffer.transfers.append(((effect, resource.number, spans), buffer.step()))
    return (effect, resource.number, spans) if spans else (_without_accesses(effect), ops.GLOBAL, ())


def _subresources(buffer: CommandBuffer, image: Image, given: Args) -> Spans:
    key = given["aspectMask"], given["baseMipLevel"], given["levelCount"], given["baseArrayLayer"], given["layerCount"]
    if (spans := image.known.get(key)) is None:
        if (part := image.range(given, slices=image.has_slices)) is None:
            buffer.flaw(
                "barrier.range", "names subresources that its image does not have", "Keep within it.", image.about
            )
            return ()
        is_half = len(part.planes) < len(image.planes) and image.planes[0].aspect == "DEPTH"
        if is_half and "separateDepthStencilLayouts" not in buffer.device.features:
            fix = "Name both aspects, or enable separateDepthStencilLayouts."
            buffer.flaw("barrier.range", "names only one of depth and stencil", fix, image.about)
            part = part._replace(planes=(0, 1))
        spans = image.spans(part, slices=image.has_slices)
        spans = image.known[key] = image.whole if image.has_slices and _size(spans) == _size(image.whole) else spans
    return spans


def _size(spans: Spans) -> int:
    return sum(end - start for start, end in spans)


@lru_cache(maxsize=1 << 14)
def _effect(
    family: Family,
    masks: Masks,
    layouts: tuple[str | None, str | None],
    families: tuple[int, int],
    shape: tuple[str, int] | None,
    all_stages: bool,
    is_shared: bool,
) -> tuple[ops.Effect, tuple[Problem, ...]]:
    """`shape` is an image's format with the aspects that are named; for a buffer it is empty."""
    old, new = (None if given is None else layout(given) for given in layouts)
    sides: list[Mask] = [stages(masks[0]), accesses(masks[1]), stages(masks[2]), accesses(masks[3])]
    resource = None if shape is None else Resource("", "image" if shape[0] else "buffer", format=shape[0] or None)
    bits = shape[1] if shape else 0
    aspects = tuple(name for name, bit in (("DEPTH", 2), ("STENCIL", 4)) if bits & bit) or ("COLOR",)
    entry = Barrier("", sides[0], sides[1], sides[2], sides[3], old, new, aspects=aspects)
    of_host = host_problems(entry, "a barrier between two families") if families[0] != families[1] else ()
    if _IGNORED not in families and max(families) >= _FIRST_FOREIGN:
        return _with_the_outside(entry, resource, is_acquire=families[0] >= _FIRST_FOREIGN), of_host
    if _IGNORED not in families and not is_shared:
        entry, of_host = replace(entry, src_family=families[0], dst_family=families[1], all_stages=all_stages), ()
    effect, problems = effect_of(entry, resource, family)
    problems += of_host
    has_video = any(
        stage.startswith(("VIDEO", "OPTICAL", "DATA_GRAPH"))
        for stage in named_stages(set(sides[0] + sides[2]) - {"ALL_COMMANDS"})
    )
    return effect, tuple(problem for problem in problems if not (has_video and problem[0] == "queue.stage"))


def _with_the_outside(entry: Barrier, resource: Resource | None, *, is_acquire: bool) -> ops.Effect:
    """Half of a transfer whose other half is in no recording. An acquire may find the image in any layout."""
    first, second = source(entry.src_stages, entry.src_access), destination(entry.dst_stages, entry.dst_access)
    if not (resource and resource.format):
        return ops.Effect(first, second)
    return ops.Effect(first, second, "transition", None if is_acquire else entry.old_layout, entry.new_layout)


@lru_cache(maxsize=1 << 10)
def _without_accesses(effect: ops.Effect) -> ops.Effect:
    return ops.Effect(scope(effect.first.stages, frozenset()), scope(effect.second.stages, frozenset()))
