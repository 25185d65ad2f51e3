"""What a compiled shader does with its push constants, so that it can be held to its head and to its task's views."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple, TypeAlias

from syncproof.authoring.data import glsl
from syncproof.authoring.data.numbers import converted, dtype_of_member
from syncproof.authoring.data.texels import texel_number
from syncproof.authoring.device.context import Context
from syncproof.authoring.shaders.heads import Head, Pointer
from syncproof.authoring.uses.access import Access
from syncproof.authoring.uses.views import View
from syncproof.vulkan.bindless import CAPACITY
from syncproof_model.documents import InvalidInput
from syncproof_model.spirv import Binding, ImageType, Member, Module, PushedUse

Specialization: TypeAlias = Mapping[Any, Any] | None
"""The values of specialization constants, by name or by id."""

STAGES = {
    "comp": ("COMPUTE", Access.COMPUTE_SHADER),
    "vert": ("VERTEX", Access.VERTEX_SHADER | Access.PRE_RASTERIZATION_SHADERS),
    "frag": ("FRAGMENT", Access.FRAGMENT_SHADER),
    "rgen": ("RAYGEN", Access.RAY_TRACING_SHADER),
    "rint": ("INTERSECTION", Access.RAY_TRACING_SHADER),
    "rahit": ("ANY_HIT", Access.RAY_TRACING_SHADER),
    "rchit": ("CLOSEST_HIT", Access.RAY_TRACING_SHADER),
    "rmiss": ("MISS", Access.RAY_TRACING_SHADER),
}
"""By glslang's names: Vulkan's, and the stages of which a task must declare one."""

# SPIR-V's capabilities that a device may lack although the library runs on it.
_FEATURES = {
    9: "shaderFloat16",
    10: "shaderFloat64",
    22: "shaderInt16",
    27: "shaderStorageImageMultisample",
    34: "imageCubeArray",
    39: "shaderInt8",
    45: "imageCubeArray",
    4433: "storageBuffer16BitAccess",
    4435: "storagePushConstant16",
    4448: "storageBuffer8BitAccess",
    4450: "storagePushConstant8",
    4472: "rayQuery",
}
_FORMATS = {1: "R32G32B32A32_SFLOAT", 2: "R16G16B16A16_SFLOAT", 3: "R32_SFLOAT", 24: "R32_SINT", 33: "R32_UINT"}
_MODES = {"write": [Access.WRITE], "atomic": [Access.READ, Access.WRITE], "query": [Access.READ_WRITE | Access.SAMPLE]}


class SlotUse(NamedTuple):
    slot: str
    stages: Access
    use: PushedUse

    @property
    def wanted(self) -> list[Access]:
        """Each has the stages and the modes of which a task must declare one."""
        sampled = self.use.image and not self.use.image.storage
        return [self.stages | mode for mode in _MODES.get(self.use.mode, [Access.SAMPLE if sampled else Access.READ])]


def entry_of(module: Module, stage: str, name: str | None = None) -> str:
    """`name`, or `main`, or else the stage's only entry point. A driver may crash on one that does not exist."""
    names = module.entry_points(STAGES[stage][0])
    if (name or "main") in names or (name is None and len(names) == 1):
        return names[0] if len(names) == 1 else name or "main"
    has = f"; it has {', '.join(names)}" * bool(names)
    raise InvalidInput(f"the {stage} shader is not SPIR-V with a `{name or 'main'}` for that stage{has}")


def specialized(module: Module, given: Specialization) -> tuple[dict[int, bytes], set[Any]]:
    """The bytes of those constants that this module has, by id; and their keys in `given`."""
    values, keys = {}, set()
    for id, member in module.specialization_constants().items() if given else ():
        for key in (given or {}).keys() & {id, member.name}:
            what = f"the specialization constant {key}"
            value = converted((given or {})[key], dtype_of_member(member), what)
            if value.ndim or (member.number == "bool" and value > 1):
                raise InvalidInput(f"{what} is one {member.number}, not {value}")
            values[id] = value.tobytes()
            keys.add(key)
    return values, keys


def require_layout(module: Module, stage: str, context: Context) -> None:
    """Every pipeline has the library's one layout. A driver may crash on a shader that needs another."""
    for binding in module.bindings():
        if (binding.set, binding.kind) != (0, dict(enumerate(CAPACITY)).get(binding.binding)):
            raise _own_descriptor(stage, binding)
    if (size := max((it.offset + it.size for it in module.push_constants()), default=0)) > context.push_size:
        raise InvalidInput(
            f"the {stage} shader has {size} bytes of push constants, and this device {context.push_size}"
        )
    context.device.require(f"The {stage} shader", *(_FEATURES[it] for it in module.capabilities if it in _FEATURES))


def require_indexed_tables(module: Module, entry: str, stage: str, values: Mapping[int, bytes]) -> None:
    """An image of the shader's own, at a table's binding, would be that table's entry 0, which is no image."""
    tables = [it for it in module.bindings() if it.kind != "SAMPLER"]
    if own := [it for it in tables if not (it.name.startswith("sp_") or it.name.endswith("_table"))]:
        for access in module.entry_point(entry, STAGES[stage][0], values).descriptors:
            for binding in own:
                if binding.binding == access.binding and any(part.elements == frozenset([0]) for part in access.parts):
                    raise _own_descriptor(stage, binding)


def _own_descriptor(stage: str, it: Binding) -> InvalidInput:
    return InvalidInput(
        f"the {stage} shader has a descriptor of its own, {it.name or it.kind} at set {it.set}, binding {it.binding}. "
        "Reach buffers with a head's Pointer, and images with its ImageId."
    )


def slot_uses(head: type[Head], stage: str, uses: Iterable[PushedUse]) -> list[SlotUse]:
    return [
        SlotUse(name, STAGES[stage][1], use)
        for use in sorted(uses, key=lambda use: (use.span[0], use.mode))
        for name, (dtype, offset) in glsl.fields_of(head.dtype).items()
        if name in head.slots and use.span[1] and offset <= use.span[0] and use.span[1] <= offset + dtype.itemsize
    ]


def require_same_layout(head: type[Head], members: Iterable[Member], stage: str) -> None:
    """A shader that was compiled elsewhere may leave members out, and must agree with the head on the others."""
    fields = glsl.fields_of(head.dtype)
    starts = {offset: name for name, (_, offset) in fields.items()}
    for member in members:
        said = f"the {stage} shader has {member.name} as {dtype_of_member(member)} at byte {member.offset}"
        if member.offset + member.size > head.dtype.itemsize or not _agrees(head.dtype, member):
            raise InvalidInput(f"{said}, which {head.__name__} has not: compile it with the head, in the scalar layout")
        named = member.name.removeprefix("push.").partition(".")[0].partition("[")[0]
        if named in fields and not 0 <= member.offset - fields[named][1] < fields[named][0].itemsize:
            raise InvalidInput(f"{said}, and {head.__name__} has {named} at byte {fields[named][1]}")
        slot = head.slots.get(starts.get(member.offset, ""))
        if isinstance(slot, Pointer) and slot.element != glsl.BYTE and not _points_to(member, slot.element):
            element = glsl.type_name(slot.element)
            raise InvalidInput(f"in the {stage} shader, {member.name} does not point to {element}, as the head's does")


def _agrees(dtype: glsl.Dtype, member: Member) -> bool:
    """Integers may be cut up in another way, as an address is into a `uvec2`."""
    if (found := glsl.number_at(dtype, member.offset)) is None:
        return True
    number, byte = found
    if "f" in (number.kind, member.number[0]):
        return number == dtype_of_member(member) and not byte
    return byte + member.size <= number.itemsize or not byte


def _points_to(pointer: Member, element: glsl.Dtype) -> bool:
    stride = pointer.stride or element.itemsize
    in_step = stride == element.itemsize or not (element.base.names or element.itemsize % stride)
    return in_step and all(_agrees(element, member) for member in pointer.element)


def misfit(image: ImageType, mode: str, view: View) -> str | None:
    """What is wrong with taking `view` for an image of this type, if anything. Vulkan would leave it undefined."""
    format = view.resource.document.format
    assert format
    shape = image.dimension + "_ARRAY" * image.arrayed
    if shape != view.shown_as:
        return f"a {shape} image, and {view} is {view.shown_as}: see `viewed_as`"
    if image.multisampled != (view.resource.samples > 1):
        return (
            f"{'a' if image.multisampled else 'no'} multisampled image, and {view} has {view.resource.samples} samples"
        )
    if mode != "query" and image.number != texel_number(format, view.aspects):
        return f"texels of {image.number}, and {view} is {format}"
    if mode != "query" and image.storage and _FORMATS.get(image.format, format) != format:
        return f"{_FORMATS[image.format]}, and {view} is {format}"
    return None
