"""Copies, blits, resolves, fills and clears, on a queue and on the host."""

from collections.abc import Callable

from ..documents.ranges import Spans
from ..trace import ops, scopes
from ..trace.ops import Use
from .commands import CommandBuffer, records
from .modes import mode
from .program import Program
from .queries import Queries
from .resources import Buffer, Hull, Image, Slice, Subresources, Triple, rows
from .steps import Description
from .values import WHOLE_SIZE, Args, each, has, layout, stages

_HULL = "that a region of very many rows includes all that lies between them"
Complain = Callable[[Description], None]


class Transfer:
    """The uses of one command."""

    def __init__(self, stage: str, complain: Complain) -> None:
        self._stage, self._complain = stage, complain
        self._verb = "HOST" if stage == "HOST" else "TRANSFER"
        self.uses: list[Use] = []

    def bytes(self, buffer: Buffer, spans: Spans, verb: str) -> None:
        if spans and not buffer.holds(spans[0][0], spans[-1][1] - spans[0][0]):
            self._complain(buffer.about)
        within = buffer.clip(spans)
        how = mode(self._stage, f"{self._verb}_{verb}", assumes=_HULL * isinstance(spans, Hull))
        self.uses.append(Use(buffer.number, within, how))

    def slice(self, found: Slice | None, verb: str) -> None:
        if found:
            end = max(found.buffer.size, found.offset + 1) if found.size == WHOLE_SIZE else found.offset + found.size
            self.bytes(found.buffer, ((found.offset, end),), verb)

    def texels(
        self, image: Image, named: str, given: Args, offset: Triple, extent: Triple, verb: str
    ) -> Subresources | None:
        """A region of some layers. The depth of `extent` counts in a 3D image only."""
        if (part := image.range(given)) is None:
            self._complain(image.about)
            return None
        extent = extent if image.is_3d else (*extent[:2], 1)
        for plane in part.planes:
            blocks, size = image.planes[plane].block, image.size_of(plane, part.mips[0])
            if any(
                a < 0 or a + n > -(-side // b) * b for a, n, side, b in zip(offset, extent, size, blocks, strict=True)
            ):
                self._complain(image.about)
            self._image(image, plane, image.box(plane, part.mips[0], part.layers, offset, extent), named, verb)
        return part

    def subresources(self, image: Image, named: str, given: Args) -> None:
        if (part := image.range(given)) is None:
            self._complain(image.about)
        for plane in part.planes if part else ():
            assert part
            self._image(image, plane, image.spans(part._replace(planes=(plane,))), named, "WRITE")

    def _image(self, image: Image, plane: int, spans: Spans, named: str, verb: str) -> None:
        assumes, aspect = _HULL * isinstance(spans, Hull), image.planes[plane].aspect
        how = mode(self._stage, f"{self._verb}_{verb}", layout=layout(named), aspect=aspect, assumes=assumes)
        self.uses.append(Use(image.number, tuple(spans), how))

    def between_images(self, program: Program, info: Args) -> None:
        """An extent is in texels of the source, and covers as many blocks of the destination."""
        source, target = program.images[info["srcImage"]], program.images[info["dstImage"]]
        for region in each(info, "pRegions"):
            extent = triple(region["extent"])
            part = self.texels(
                source, info["srcImageLayout"], region["srcSubresource"], triple(region["srcOffset"]), extent, "READ"
            )
            blocks = zip(extent, source.planes[0].block, target.planes[0].block, strict=True)
            x, y, z = (-(-length // old) * new for length, old, new in blocks)
            z = part.layers[1] - part.layers[0] if part and not source.is_3d else z
            self.texels(
                target,
                info["dstImageLayout"],
                region["dstSubresource"],
                triple(region["dstOffset"]),
                (x, y, z),
                "WRITE",
            )

    def image_side(self, image: Image, named: str, region: Args, verb: str) -> Subresources | None:
        offset, extent = triple(region["imageOffset"]), triple(region["imageExtent"])
        return self.texels(image, named, region["imageSubresource"], offset, extent, verb)


def triple(given: Args) -> Triple:
    return (given["x"], given["y"], given["z"]) if "x" in given else (given["width"], given["height"], given["depth"])


def _transfer(buffer: CommandBuffer, stage: str) -> Transfer:
    fix = "Keep each region within its resource."
    return Transfer(stage, lambda about: buffer.flaw("call.range", "reaches outside its resource", fix, about))


def _info(args: Args) -> Args:
    """The arguments, whether or not they come in a structure."""
    return next((value for name, value in args.items() if name.endswith("Info") and isinstance(value, dict)), args)


@records("CopyBuffer", "CopyBuffer2")
def _copy_buffer(buffer: CommandBuffer, args: Args) -> None:
    info, transfer = _info(args), _transfer(buffer, "COPY")
    for side, verb in (("src", "READ"), ("dst", "WRITE")):
        held = buffer.program.buffers[info[f"{side}Buffer"]]
        for region in each(info, "pRegions"):
            transfer.slice(Slice(held, region[f"{side}Offset"], region["size"]), verb)
    buffer.work(transfer.uses)


@records("CopyMemoryKHR")
def _copy_memory(buffer: CommandBuffer, args: Args) -> None:
    transfer = _transfer(buffer, "COPY")
    for region in each(_info(args), "pRegions"):
        for side, verb in (("srcRange", "READ"), ("dstRange", "WRITE")):
            transfer.slice(buffer.at(region[side]["address"], region["srcRange"]["size"]), verb)
    buffer.work(transfer.uses)


@records("FillBuffer", "UpdateBuffer", "FillMemoryKHR", "UpdateMemoryKHR")
def _fill(buffer: CommandBuffer, args: Args) -> None:
    transfer = _transfer(buffer, "CLEAR")
    if place := args.get("pDstRange"):
        transfer.slice(buffer.at(place["address"], args.get("dataSize", place["size"])), "WRITE")
    else:
        held, offset, size = (
            buffer.program.buffers[args["dstBuffer"]],
            args["dstOffset"],
            args["size" if "size" in args else "dataSize"],
        )
        transfer.slice(Slice(held, offset, (held.size - offset) // 4 * 4 if size == WHOLE_SIZE else size), "WRITE")
    buffer.work(transfer.uses)


@records("CopyImage", "CopyImage2", "ResolveImage", "ResolveImage2")
def _copy_image(buffer: CommandBuffer, args: Args) -> None:
    transfer = _transfer(buffer, "RESOLVE" if "Resolve" in buffer.call.name else "COPY")
    transfer.between_images(buffer.program, _info(args))
    buffer.work(transfer.uses)


@records("BlitImage", "BlitImage2")
def _blit(buffer: CommandBuffer, args: Args) -> None:
    info, transfer = _info(args), _transfer(buffer, "BLIT")
    for side, verb in (("src", "READ"), ("dst", "WRITE")):
        image = buffer.program.images[info[f"{side}Image"]]
        for region in each(info, "pRegions"):
            (x, width), (y, height), (z, depth) = (
                (min(a, b), abs(a - b)) for a, b in zip(*map(triple, region[f"{side}Offsets"]), strict=True)
            )
            transfer.texels(
                image, info[f"{side}ImageLayout"], region[f"{side}Subresource"], (x, y, z), (width, height, depth), verb
            )
    buffer.work(transfer.uses)


@records("CopyBufferToImage", "CopyBufferToImage2", "CopyImageToBuffer", "CopyImageToBuffer2")
@records("CopyMemoryToImageKHR", "CopyImageToMemoryKHR")
def _copy_between(buffer: CommandBuffer, args: Args) -> None:
    info, transfer, program = _info(args), _transfer(buffer, "COPY"), buffer.program
    verbs, (ours, theirs) = (
        (("WRITE", "READ"), ("dst", "src")) if "ToImage" in buffer.call.name else (("READ", "WRITE"), ("src", "dst"))
    )
    image = program.images[info["image" if "image" in info else f"{ours}Image"]]
    for region in each(info, "pRegions"):
        part = transfer.image_side(image, region.get("imageLayout") or info[f"{ours}ImageLayout"], region, verbs[0])
        if "addressRange" in region:
            found = buffer.at(region["addressRange"]["address"])
        else:
            found = Slice(program.buffers[info[f"{theirs}Buffer"]], region["bufferOffset"], WHOLE_SIZE)
        if part and image.planes[0].aspect != "COLOR" and not _copies_depth(buffer):
            fix = "Copy it on a queue with graphics, or enable maintenance10."
            buffer.flaw("queue.stage", "copies depth or stencil on a queue without graphics", fix, image.about)
        if part and found:
            transfer.bytes(found.buffer, _rows_in_buffer(image, part, region, found.offset), verbs[1])
    buffer.work(transfer.uses)


def _copies_depth(buffer: CommandBuffer) -> bool:
    return "graphics" in buffer.family.capabilities or "maintenance10" in buffer.device.features


def _rows_in_buffer(image: Image, part: Subresources, region: Args, offset: int) -> Spans:
    """`copies-buffers-images-addressing`."""
    plane, extent = image.planes[part.planes[0]], triple(region["imageExtent"])
    given = (region.get(f"buffer{name}", region.get(f"address{name}")) for name in ("RowLength", "ImageHeight"))
    row, height = (
        -(-(length or side) // block) for length, side, block in zip(given, extent, plane.block, strict=False)
    )
    x, y, z = (-(-side // block) for side, block in zip(extent, plane.block, strict=True))
    pitch, slices = row * plane.block_bytes, z if image.is_3d else part.layers[1] - part.layers[0]
    return rows(offset, x * plane.block_bytes, (y, pitch), (slices, pitch * height)) if min(x, y, slices) > 0 else ()


@records("ClearColorImage", "ClearDepthStencilImage")
def _clear(buffer: CommandBuffer, args: Args) -> None:
    transfer = _transfer(buffer, "CLEAR")
    for given in each(args, "pRanges"):
        transfer.subresources(buffer.program.images[args["image"]], args["imageLayout"], given)
    buffer.work(transfer.uses)


@records("CopyQueryPoolResults")
def _copy_queries(buffer: CommandBuffer, args: Args) -> None:
    transfer, flags = _transfer(buffer, "COPY"), args["flags"]
    values = buffer.program.part(Queries).pools[args["queryPool"]].values
    values += has(flags, "QUERY_RESULT_WITH_AVAILABILITY_BIT") or has(flags, "QUERY_RESULT_WITH_STATUS_BIT_KHR")
    size = values * (8 if has(flags, "QUERY_RESULT_64_BIT") else 4)
    if args["queryCount"]:
        spans = rows(args["dstOffset"], size, (args["queryCount"], args["stride"]))
        transfer.bytes(buffer.program.buffers[args["dstBuffer"]], spans, "WRITE")
    buffer.work(transfer.uses)


@records("WriteBufferMarkerAMD", "WriteBufferMarker2AMD")
def _write_marker(buffer: CommandBuffer, args: Args) -> None:
    """It follows its stage, and needs no order with other markers (`copies-buffer-markers`)."""
    held = buffer.program.buffers[args["dstBuffer"]]
    buffer.miss(
        "whether a buffer marker is also synchronized in its own stage, and with other markers", only_buffers=True
    )
    if not buffer.instance and (spans := held.span(args["dstOffset"], 4)):
        step, stage = buffer.step(), stages(args.get("stage", args.get("pipelineStage", 0)))
        marker = Use(held.number, spans, mode("COPY", "TRANSFER_WRITE", atomic=True))
        buffer.add(ops.Fork(1), done := ops.Open(step, scopes.source(stage)))
        buffer.add(ops.Close(step, (done,), scopes.destination(("COPY",)), 1), ops.Work(step, (marker,), 1), ops.Join())
