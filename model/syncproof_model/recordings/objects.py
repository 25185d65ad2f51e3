"""Memory, buffers, images and their views, as they come and go."""

from ..calls import Call
from ..documents.ranges import Spans
from ..tables.layouts import UNDEFINED
from ..trace import ops
from .program import Device, Program, lowers, step_of
from .queues import Queues
from .resources import Buffer, Image, Memory, Number, Slice, View, format_of, planes_of
from .steps import Description, Nonsense
from .values import Args, chain, chained, each, has, layout, number, word

MAPPED = "the host's accesses to mapped memory"
_MOST_MIPS = 32
_SHARED = "memory that is shared with another API or process"
_RENDERED = ("COLOR_ATTACHMENT_BIT", "DEPTH_STENCIL_ATTACHMENT_BIT", "TRANSIENT_ATTACHMENT_BIT", "INPUT_ATTACHMENT_BIT")


@lowers("AllocateMemory")
def _allocate(program: Program, call: Call) -> None:
    program.memories[call.args["pMemory"]] = Memory(next(program.numbers))


@lowers("MapMemory", "MapMemory2")
def _map(program: Program, call: Call) -> None:
    program.memories[call.args.get("pMemoryMapInfo", call.args)["memory"]].is_mapped = True
    program.notes.unchecked[MAPPED] += 1


@lowers("CreateBuffer")
def _create_buffer(program: Program, call: Call) -> None:
    info, device = call.args["pCreateInfo"], program.devices[call.args["device"]]
    if not isinstance(size := info["size"], int) or size <= 0:
        raise Nonsense("call.range", "makes a buffer of no size", "Give the buffer a size.")
    about = Description("buffer", f"{size} bytes", step_of(call), locate=_locate_bytes)
    buffer = Buffer(Number(next(program.numbers)), about, size, _is_concurrent(info["sharingMode"]))
    _begin(program, device, buffer, ((0, size),), (), keeps_everywhere=True)
    program.buffers[call.args["pBuffer"]] = buffer
    if chained(info, "EXTERNAL_MEMORY_BUFFER_CREATE_INFO"):
        program.notes.unchecked[_SHARED] += 1


@lowers("CreateImage")
def _create_image(program: Program, call: Call) -> None:
    info, device = _with_effective_flags(call.args["pCreateInfo"]), program.devices[call.args["device"]]
    image = program.images[call.args["pImage"]] = new_image(program, call, info, "image")
    image.has_slices = "maintenance9" in device.features and has(info["flags"], "IMAGE_CREATE_2D_ARRAY_COMPATIBLE_BIT")
    if has(info["flags"], "IMAGE_CREATE_ALIAS_BIT"):
        image.identity = repr([value for name, value in info.items() if name != "pNext"])
    is_shared = bool(number(chained(info, "EXTERNAL_MEMORY_IMAGE_CREATE_INFO").get("handleTypes")))
    program.notes.unchecked.update([_SHARED] * is_shared)
    is_linear = word(info["tiling"], "IMAGE_TILING") == "LINEAR"
    is_rendered = any(has(info["usage"], f"IMAGE_USAGE_{usage}") for usage in _RENDERED)
    start = None if is_shared else layout(info["initialLayout"])
    begin_image(program, device, image, start, keeps_everywhere=is_linear, keeps_some=not is_rendered)
    usages = [link.get(field) for link in (info, *chain(info)) for field in ("usage", "stencilUsage")]
    image.number.created.host_uses = any(has(usage, "IMAGE_USAGE_HOST_TRANSFER_BIT") for usage in usages)


def _with_effective_flags(info: Args) -> Args:
    """Chained flags take the place of the image's own (`fundamentals-effective-flags`)."""
    links = {"flags": "IMAGE_CREATE_FLAGS_2_CREATE_INFO", "usage": "IMAGE_USAGE_FLAGS_2_CREATE_INFO"}
    return {**info, **{field: number((chained(info, kind) or info)[field]) for field, kind in links.items()}}


def new_image(program: Program, call: Call, info: Args, kind: str) -> Image:
    extent = info["extent"]["width"], info["extent"]["height"], info["extent"].get("depth", 1)
    mips, layers, name = info["mipLevels"], info["arrayLayers"], format_of(info["format"])[0]
    if not all(isinstance(n, int) and 0 < n < 2**32 for n in (*extent, mips, layers)) or mips > _MOST_MIPS:
        raise Nonsense("call.range", "makes an image of an impossible size", "Give it an extent, mips and layers.")
    shape = f"{name} {'x'.join(map(str, extent[: 2 + (extent[2] > 1)]))}"
    shape += f", {mips} mips" * (mips > 1) + f", {layers} layers" * (layers > 1)
    about, planes = Description(kind, shape, step_of(call)), planes_of(info["format"])
    image = Image(
        Number(next(program.numbers)), about, name, planes, extent, mips, layers, _is_concurrent(info["sharingMode"])
    )
    image.is_3d = info.get("imageType") == "VK_IMAGE_TYPE_3D"
    image.is_multisampled = info.get("samples") not in (1, "VK_SAMPLE_COUNT_1_BIT")
    about.locate, about.is_opaque = image.locate, info.get("tiling") in (None, "VK_IMAGE_TILING_OPTIMAL")
    return image


def begin_image(
    program: Program,
    device: Device,
    image: Image,
    start: str | None,
    *,
    keeps_everywhere: bool = False,
    keeps_some: bool = False,
) -> None:
    """`start` is its layout, if that is known."""
    start = None if program.source.restoring else start
    starts = () if start == UNDEFINED else (ops.Start(image.whole, start),)
    _begin(program, device, image, image.whole, starts, keeps_everywhere=keeps_everywhere, keeps_some=keeps_some)


def _begin(
    program: Program,
    device: Device,
    resource: Buffer | Image,
    whole: Spans,
    starts: tuple[ops.Start, ...],
    *,
    keeps_everywhere: bool,
    keeps_some: bool = False,
) -> None:
    """With `maintenance9`, some resources keep their contents from family to family (`resources-sharing`)."""
    kept: frozenset[tuple[int, int]] = frozenset()
    if "maintenance9" in device.features:
        everywhere = frozenset((old, new) for old in device.families for new in device.families)
        kept = everywhere if keeps_everywhere else device.kept_transfers if keeps_some else kept
    aspects = tuple(plane.aspect for plane in resource.planes) if isinstance(resource, Image) else ()
    exclusive = len(device.families) > 1 and not resource.is_concurrent
    resource.number.created = ops.Create(int(resource.number), whole, aspects, exclusive, starts, resource.about, kept)
    program.out.append(resource.number.created)


@lowers("GetImageMemoryRequirements", "GetImageMemoryRequirements2")
def _note_size(program: Program, call: Call) -> None:
    needs = call.args["pMemoryRequirements"]
    program.images[call.args.get("pInfo", call.args)["image"]].size = needs.get("memoryRequirements", needs)["size"]


@lowers("BindBufferMemory", "BindBufferMemory2")
def _bind_buffers(program: Program, call: Call) -> None:
    for info in each(call.args, "pBindInfos") if "pBindInfos" in call.args else [call.args]:
        buffer = program.buffers[info["buffer"]]
        _bind(program, buffer, info, buffer.size)


@lowers("BindImageMemory", "BindImageMemory2")
def _bind_images(program: Program, call: Call) -> None:
    for info in each(call.args, "pBindInfos") if "pBindInfos" in call.args else [call.args]:
        image = program.images[info["image"]]
        if (place := chained(info, "BIND_IMAGE_MEMORY_SWAPCHAIN_INFO")).get("swapchain"):
            _become(
                program, image, program.part(Queues).swapchains[place["swapchain"]].image(place["imageIndex"]).number
            )
        elif chained(info, "BIND_IMAGE_PLANE_MEMORY_INFO"):
            program.notes.unchecked["what the planes of a disjoint image share memory with"] += 1
        elif (
            image.identity and (key := (image.identity, info["memoryOffset"])) in program.memories[info["memory"]].twins
        ):
            _become(program, image, program.memories[info["memory"]].twins[key])
        else:
            _bind(program, image, info, image.size or image.least_size())
            if image.identity:
                program.memories[info["memory"]].twins[key] = image.number
                image.is_lent = True


def _become(program: Program, image: Image, number: Number) -> None:
    """Two images that read their memory alike are one resource (`resources-memory-aliasing-consistency`)."""
    if not image.is_lent:
        program.part(Queues).destroy(image.number)
    image.number, image.is_lent = number, True


def _bind(program: Program, resource: Buffer | Image, info: Args, size: int) -> None:
    memory, offset = program.memories[info["memory"]], info["memoryOffset"]
    if resource.number.place or not (isinstance(offset, int) and 0 <= offset < 2**64 and 0 < size < 2**64):
        raise Nonsense("call.range", "binds memory twice, or at an impossible place", "Bind each resource once.")
    resource.about.is_mapped = lambda: memory.is_mapped
    resource.about.memory = memory.heap, offset, size
    resource.number.place = ops.Bind(int(resource.number), memory.heap, offset, size, isinstance(resource, Buffer))
    program.out.append(resource.number.place)


@lowers("GetBufferDeviceAddress")
def _note_address(program: Program, call: Call) -> None:
    program.addresses.add(program.buffers[call.args["pInfo"]["buffer"]], number(call.result))


@lowers("CreateImageView")
def _create_view(program: Program, call: Call) -> None:
    info = call.args["pCreateInfo"]
    image = program.images[info["image"]]
    of_slices = image.is_3d and info["viewType"] != "VK_IMAGE_VIEW_TYPE_3D"
    if (part := image.range(info["subresourceRange"], slices=of_slices)) is None:
        raise Nonsense(
            "call.range", "names subresources that its image does not have", "Keep the view within the image."
        )
    is_sliced = of_slices or chained(info, "IMAGE_VIEW_SLICED_CREATE_INFO")
    is_plain = not is_sliced and len(image.planes) == 1 and image.planes[0].block == (1, 1, 1)
    program.views[call.args["pView"]] = View(image, part, of_slices, image.spans(part, slices=of_slices), is_plain)


@lowers("CreateBufferView")
def _create_buffer_view(program: Program, call: Call) -> None:
    info = call.args["pCreateInfo"]
    program.buffer_views[call.args["pView"]] = Slice(program.buffers[info["buffer"]], info["offset"], info["range"])


@lowers("CreateAccelerationStructureKHR")
def _create_structure(program: Program, call: Call) -> None:
    info = call.args["pCreateInfo"]
    place = Slice(program.buffers[info["buffer"]], info["offset"], info["size"])
    program.structures[call.args["pAccelerationStructure"]] = place


@lowers("CreateAccelerationStructure2KHR")
def _create_structure_at_address(program: Program, call: Call) -> None:
    place = call.args["pCreateInfo"]["addressRange"]
    if found := program.addresses.find(place["address"], place["size"]):
        program.structures[call.args["pAccelerationStructure"]] = found


@lowers("DestroyBuffer")
def _destroy_buffer(program: Program, call: Call) -> None:
    if buffer := program.buffers.pop(call.args["buffer"], None):
        program.addresses.remove(buffer)
        program.part(Queues).destroy(buffer.number)


@lowers("DestroyImage")
def _destroy_image(program: Program, call: Call) -> None:
    if (image := program.images.pop(call.args["image"], None)) and not image.is_lent:
        program.part(Queues).destroy(image.number)


@lowers("FreeMemory")
def _free(program: Program, call: Call) -> None:
    if memory := program.memories.pop(call.args["memory"], None):
        for twin in memory.twins.values():
            program.part(Queues).destroy(twin)


@lowers("DestroyImageView", "DestroyBufferView", "DestroyAccelerationStructureKHR")
def _destroy_view(program: Program, call: Call) -> None:
    program.views.pop(call.args.get("imageView", 0), None)
    program.buffer_views.pop(call.args.get("bufferView", 0), None)
    program.structures.pop(call.args.get("accelerationStructure", 0), None)


@lowers("SetDebugUtilsObjectNameEXT", "DebugMarkerSetObjectNameEXT")
def _name(program: Program, call: Call) -> None:
    info, queues = call.args["pNameInfo"], program.part(Queues)
    handle, name = number(info.get("objectHandle", info.get("object"))), str(info.get("pObjectName") or "")
    kind = word(word(str(info["objectType"]), "DEBUG_REPORT_OBJECT_TYPE"), "OBJECT_TYPE")
    named = {"BUFFER": program.buffers, "IMAGE": program.images, "SEMAPHORE": queues.semaphores, "EVENT": queues.events}
    if kind in named and (found := named[kind].get(handle)):  # type: ignore[attr-defined]
        found.about.name = name
    elif kind == "ACCELERATION_STRUCTURE" and (structure := program.structures.get(handle)):
        structure.buffer.about.name = structure.buffer.about.name or name
        found = structure
    else:
        return
    if program.notes.observer:
        program.notes.observer.named(found, name)


def _is_concurrent(sharing: str) -> bool:
    return sharing == "VK_SHARING_MODE_CONCURRENT"


def _locate_bytes(spans: Spans) -> str:
    return f"bytes {min(spans)[0]} to {max(end for _, end in spans) - 1}"
