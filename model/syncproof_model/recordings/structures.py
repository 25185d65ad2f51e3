"""Acceleration structures. Each is a range of its buffer, and a build reaches its inputs by address."""

from collections.abc import Iterator

from ..calls import Call
from ..documents import Mode
from ..trace.ops import Use
from .commands import CommandBuffer, records
from .modes import mode
from .program import Part, Program, lowers
from .resources import Slice, format_of
from .values import Args, each, number, word

INSTANCES = "the structures that an acceleration structure's instances lead to"
_BUILD, _COPY = "ACCELERATION_STRUCTURE_BUILD", "ACCELERATION_STRUCTURE_COPY"
_READ, _WRITE = "ACCELERATION_STRUCTURE_READ", "ACCELERATION_STRUCTURE_WRITE"
_WHOLE = "that an acceleration structure fills the size that it was made with"
_INPUT = mode(_BUILD, "SHADER_READ")
_VERTICES = mode(_BUILD, "SHADER_READ", assumes="that a build may read every vertex up to maxVertex")
_INDEX_BYTES = {"UINT16": 2, "UINT32": 4, "UINT8": 1}


class Sizes(Part):
    """What the driver has said that builds need of scratch memory."""

    def __init__(self, program: Program) -> None:
        super().__init__(program)
        self.scratch: dict[object, Args] = {}


def _geometries(info: Args) -> list[Args]:
    given = each(info, "pGeometries") or each(info, "ppGeometries")
    return [geometry for item in given for geometry in (item if isinstance(item, list) else [item])]


def _shape(info: Args, counts: list[int]) -> object:
    return (
        info["type"],
        number(info["flags"]),
        tuple(geometry["geometryType"] for geometry in _geometries(info)),
        tuple(counts),
    )


@lowers("GetAccelerationStructureBuildSizesKHR")
def _note_sizes(program: Program, call: Call) -> None:
    shape = _shape(call.args["pBuildInfo"], each(call.args, "pMaxPrimitiveCounts"))
    program.part(Sizes).scratch[shape] = call.args["pSizeInfo"]


def _use(found: Slice | None, how: Mode) -> Iterator[Use]:
    if found:
        yield Use(found.buffer.number, found.spans, how)


def _of_unknown_size(found: Slice | None, stage: str, *accesses: str) -> Iterator[Use]:
    """Only the first byte is sure to be touched."""
    if found:
        yield from _use(Slice(found.buffer, found.offset, 1), mode(stage, *accesses))
        rest = Slice(found.buffer, found.offset + 1, found.size - 1)
        yield from _use(rest, mode(stage, *accesses, loose="how much scratch or serialized memory a command takes"))


@records("BuildAccelerationStructuresKHR", "BuildAccelerationStructuresIndirectKHR")
def _build(buffer: CommandBuffer, args: Args) -> None:
    """The builds of one command are not ordered with each other."""
    structures, ranges = buffer.program.structures, each(args, "ppBuildRangeInfos")
    if not ranges:
        buffer.miss("the inputs of a build whose ranges are in memory", only_buffers=True)
    for position, info in enumerate(each(args, "pInfos")):
        is_update = word(info["mode"], "BUILD_ACCELERATION_STRUCTURE_MODE") == "UPDATE"
        uses = list(_use(structures[info["dstAccelerationStructure"]], mode(_BUILD, _WRITE, assumes=_WHOLE)))
        if is_update:
            uses += _use(structures[info["srcAccelerationStructure"]], mode(_BUILD, _READ, assumes=_WHOLE))
        own = ranges[position] or [] if ranges else []
        for geometry, given in zip(_geometries(info), own, strict=False):
            uses += _inputs(buffer, geometry, given) if given["primitiveCount"] else ()
        sizes = buffer.program.part(Sizes).scratch.get(_shape(info, [given["primitiveCount"] for given in own]))
        address = info["scratchData"]["deviceAddress"]
        if sizes:
            size = sizes["updateScratchSize" if is_update else "buildScratchSize"]
            uses += _use(
                buffer.at(address, size),
                mode(_BUILD, _READ, _WRITE, assumes="that a build uses all of its scratch size"),
            )
        else:
            uses += _of_unknown_size(buffer.at(address), _BUILD, _READ, _WRITE)
        buffer.work(uses)


def _inputs(buffer: CommandBuffer, geometry: Args, given: Args) -> Iterator[Use]:
    kind, count, offset = (
        word(geometry["geometryType"], "GEOMETRY_TYPE"),
        given["primitiveCount"],
        given["primitiveOffset"],
    )
    data = geometry["geometry"].get(kind.lower())

    def at(field: str, offset: int, size: int) -> Slice | None:
        address = number(data[field].get("deviceAddress"))
        return buffer.at(address + offset, size) if address else None

    if kind == "TRIANGLES":
        stride, size = data["vertexStride"], format_of(data["vertexFormat"])[1].block_bytes
        first = given["firstVertex"] * stride
        if width := _INDEX_BYTES.get(word(data["indexType"], "INDEX_TYPE")):
            yield from _use(at("indexData", offset, 3 * count * width), _INPUT)
            yield from _use(at("vertexData", first, max(data["maxVertex"] * stride - first, 0) + size), _VERTICES)
        else:
            yield from _use(at("vertexData", offset + first, (3 * count - 1) * stride + size), _VERTICES)
        yield from _use(at("transformData", given["transformOffset"], 48), _INPUT)
        if data.get("pNext"):
            buffer.miss("the micromaps or motion of a geometry", only_reads=True)
    elif kind == "AABBS":
        yield from _use(at("data", offset, (count - 1) * data["stride"] + 24), _INPUT)
    elif kind == "INSTANCES":
        yield from _use(at("data", offset, count * (8 if data["arrayOfPointers"] else 64)), _INPUT)
        buffer.miss(INSTANCES, only_reads=True)
    else:
        buffer.miss(f"the inputs of a geometry of type {kind}", only_buffers=True)


@records("CopyAccelerationStructureKHR", "CopyAccelerationStructureToMemoryKHR", "CopyMemoryToAccelerationStructureKHR")
def _copy(buffer: CommandBuffer, args: Args) -> None:
    uses: list[Use] = []
    for side, access, transfer in (("src", _READ, "TRANSFER_READ"), ("dst", _WRITE, "TRANSFER_WRITE")):
        if isinstance(given := args["pInfo"][side], dict):
            uses += _of_unknown_size(buffer.at(given["deviceAddress"]), _COPY, transfer)
        else:
            uses += _use(buffer.program.structures[given], mode(_COPY, access, assumes=_WHOLE))
    buffer.work(uses)


@records("WriteAccelerationStructuresPropertiesKHR")
def _query(buffer: CommandBuffer, args: Args) -> None:
    structures = (buffer.program.structures[handle] for handle in each(args, "pAccelerationStructures"))
    buffer.work(use for structure in structures for use in _use(structure, mode(_COPY, _READ, assumes=_WHOLE)))
