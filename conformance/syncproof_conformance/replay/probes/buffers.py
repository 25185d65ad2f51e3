"""Commands on a range of a buffer. A read copies what it saw into a report, byte for byte where it can."""

import itertools

from syncproof.vulkan.api import NULL, lib, new
from syncproof.vulkan.memory import align
from syncproof.vulkan.pipelines import Raster, VertexAttribute
from syncproof.vulkan.resources import Buffer
from syncproof_conformance.replay.bench import Probe, Slice
from syncproof_conformance.replay.compare import Mismatch, repeated, wrong_bytes
from syncproof_conformance.replay.kit import Parameters, rendering
from syncproof_conformance.replay.script import DRAW_RECORD, indirect_record
from syncproof_conformance.replay.shaders import SHADER_STAGES, WORDS_IN_AN_ITEM, Variant
from syncproof_model.documents.ranges import Span

# The most that one descriptor covers: no more than Vulkan guarantees for each kind.
_LONGEST = {"storage": 1 << 24, "uniform": 1 << 14, "texels": 1 << 18}
_TILE = 1 << 20  # a longer write copies the same bytes several times
_WORD_POINTS = Raster(topology="POINT_LIST", vertex_stride=4, vertex_attributes=(VertexAttribute("R32_UINT"),))


def add_commands(probe: Probe, buffer: Buffer) -> None:
    by_stage = {
        "COPY": _copy,
        "CLEAR": _fill,
        "HOST": _on_host,
        "DRAW_INDIRECT": _indirect,
        "VERTEX_ATTRIBUTE_INPUT": _attributes,
        "INDEX_INPUT": _indices,
    }
    by_stage.get(probe.stage, _in_shader)(probe, buffer)


def _report(probe: Probe, span: Span) -> Slice:
    """Room for the bytes of `span`, which are compared once the batch has run."""
    report = probe.bench.take(span[1] - span[0])
    probe.check(lambda: wrong_bytes(probe.before, probe.step.concurrent, span[0], report.data))
    return report


def _copy(probe: Probe, buffer: Buffer) -> None:
    start, end = span = probe.step.span
    if probe.write:
        source = probe.bench.take(repeated(probe.write.word, (start, min(end, start + _TILE))))
        regions = [(source.offset, low, min(_TILE, end - low)) for low in range(start, end, _TILE)]
        probe.commands.vkCmdCopyBuffer(source.buffer.handle, buffer.handle, len(regions), regions)
    else:
        report = _report(probe, span)
        probe.commands.vkCmdCopyBuffer(buffer.handle, report.buffer.handle, 1, [(start, report.offset, end - start)])


def _fill(probe: Probe, buffer: Buffer) -> None:
    start, end = probe.step.span
    probe.commands.vkCmdFillBuffer(buffer.handle, start, end - start, _word_from(probe, start))


def _on_host(probe: Probe, buffer: Buffer) -> None:
    start, end = span = probe.step.span
    here = buffer.mapped[start:end]
    source, target = (repeated(probe.write.word, span), here) if probe.write else (here, _report(probe, span).data)
    probe.commands.call(lambda _: target.__setitem__(slice(None), source))


def _in_shader(probe: Probe, buffer: Buffer) -> None:
    """Through descriptors that cover the range and no more. Unaligned bytes of storage go by their address."""
    (start, end), stage = probe.step.span, SHADER_STAGES[probe.stage][0]
    kind = {"UNIFORM_READ": "uniform", "SHADER_SAMPLED_READ": "texels"}.get(probe.step.first_kind[1], "storage")
    alignment = max(4, probe.bench.device.limits.minStorageBufferOffsetAlignment) if kind == "storage" else 4
    first = min(align(start, alignment), end)
    last = max(first, end // 4 * 4)
    for low in range(first, last, _LONGEST[kind]):
        high = min(last, low + _LONGEST[kind])
        words = (high - low) // 4
        parameters = Parameters(
            items=-(-words // WORDS_IN_AN_ITEM),
            value=(_word_from(probe, low), 0, 0, 0),
            size=(words, 0, 0),
            report=_report(probe, (low, high)).address if probe.step.read else 0,
        )
        descriptor: dict[str, object] = {"pBufferInfo": [(buffer.handle, low, high - low)]}
        if kind == "texels":
            info = new(
                "VkBufferViewCreateInfo",
                buffer=buffer.handle,
                format=lib.VK_FORMAT_R32_UINT,
                offset=low,
                range=high - low,
            )
            descriptor = {"pTexelBufferView": [probe.bench.create("BufferView", info)]}
        probe.bench.kit.run(probe.commands, Variant(stage, kind, probe.access), parameters, **descriptor)
    for low, high in ((start, first), (last, end)):
        if low < high:
            parameters = Parameters(
                items=high - low,
                value=(_word_from(probe, low), 0, 0, 0),
                report=_report(probe, (low, high)).address if probe.step.read else 0,
                edge=buffer.device_address + low,
            )
            probe.bench.kit.run(probe.commands, Variant(stage, "bytes", probe.access), parameters)


def _attributes(probe: Probe, buffer: Buffer) -> None:
    start, end = span = probe.step.span
    words = (end - start) // 4
    parameters = Parameters(items=words, report=_report(probe, span).address)
    probe.bench.kit.bind(probe.commands, Variant("vert", "attribute"), parameters, _WORD_POINTS)
    probe.commands.vkCmdBindVertexBuffers2(0, 1, [buffer.handle], [start], [end - start], NULL)
    with rendering(probe.commands):
        probe.commands.vkCmdDraw(words, 1, 0, 0)


def _indices(probe: Probe, buffer: Buffer) -> None:
    """A shader cannot tell where an index lay, so each run of equal words is one draw, which reports its extremes."""
    start, end = probe.step.span
    edges = {edge for (low, _), _ in probe.before for edge in (low // 4 * 4, align(low, 4))}
    probe.commands.vkCmdBindIndexBuffer(buffer.handle, start, lib.VK_INDEX_TYPE_UINT32)
    with rendering(probe.commands):
        for low, high in itertools.pairwise(sorted({*edges, end})):
            summary = probe.bench.take(32)
            probe.bench.kit.bind(probe.commands, Variant("vert", "index"), Parameters(report=summary.address))
            probe.commands.vkCmdDrawIndexed((high - low) // 4, 1, (low - start) // 4, 0, 0)
            _check_extremes(probe, low, summary)


def _check_extremes(probe: Probe, start: int, summary: Slice) -> None:
    def look() -> Mismatch | None:
        least, greatest = bytes(255 - byte for byte in summary.data[:4]), summary.data[16:20]
        found = (wrong_bytes(probe.before, probe.step.concurrent, start, word) for word in (least, greatest))
        return next(filter(None, found), None)

    probe.check(look)


def _indirect(probe: Probe, buffer: Buffer) -> None:
    """One command from the start of each run and one from the end of the range. Each reports the counts that it got."""
    start, end = probe.step.span
    size = indirect_record(probe.queue, end - start)
    for offset in sorted({end - size, *(min(align(low, 4), end - size) for (low, _), _ in probe.before)}):
        # An undefined count may be zero, and then no shader runs to report the others.
        defined = all(held.defined for (low, high), held in probe.before if low < offset + size and offset < high)
        report = _report(probe, (offset, offset + size)) if defined else probe.bench.take(size)
        parameters = Parameters(items=1, report=report.address)
        if size == DRAW_RECORD:
            probe.bench.kit.bind(probe.commands, Variant("vert", "drawn"), parameters)
            with rendering(probe.commands):
                probe.commands.vkCmdDrawIndirect(buffer.handle, offset, 1, size)
        else:
            probe.bench.kit.bind(probe.commands, Variant("comp", "dispatched"), parameters)
            probe.commands.vkCmdDispatchIndirect(buffer.handle, offset)


def _word_from(probe: Probe, start: int) -> int:
    """The four bytes that the probe's write leaves from `start` on."""
    return int.from_bytes(repeated(probe.write.word, (start, start + 4)), "little") if probe.write else 0
