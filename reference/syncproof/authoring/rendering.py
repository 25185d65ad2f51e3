"""The attachments of a dynamic rendering, from what the task has declared."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from syncproof.authoring.access import Access
from syncproof.authoring.pipelines import Formats
from syncproof.authoring.resolved import ResourceInfo
from syncproof.authoring.transfers import clear_value
from syncproof.authoring.views import View
from syncproof.vulkan.api import Struct, new
from syncproof.vulkan.names import constant, layout_value
from syncproof_model.documents import InvalidInput
from syncproof_model.tables.registry import FORMATS

if TYPE_CHECKING:
    from syncproof.authoring.interface import TaskInterface


@dataclass(frozen=True)
class Target:
    """A view to draw into, with the value to clear it to first, and for multisampled colour the view to resolve to."""

    view: View | None
    clear: Any = None
    resolve: View | None = None


@dataclass(frozen=True)
class Rendering:
    info: Struct
    formats: Formats
    size: tuple[int, int]
    writes_depth: bool


def describe_rendering(task: "TaskInterface", colors: Sequence[Target], depth: Target) -> Rendering:
    color_infos = [_resolve(task, target.view, Access.COLOR_ATTACHMENT | Access.WRITE) for target in colors]
    depth_modes = Access.READ_WRITE if depth.clear is None else Access.WRITE
    depth_info = _resolve(task, depth.view, Access.DEPTH_ATTACHMENT | depth_modes)
    present = [info for info in (*color_infos, depth_info) if info]
    shapes = {(info.extent, info.layers[1], info.image.samples) for info in present}
    if len(shapes) != 1:
        named = ", ".join(info.name for info in present) or "there are none"
        raise InvalidInput(f"the attachments of a rendering need one size, layer count and sample count: {named}")
    if depth.resolve:
        raise InvalidInput("only colour can be resolved")
    ((width, height, _), layers, samples) = shapes.pop()
    task.device.require_within(len(colors), "colour attachments", task.device.limits.maxColorAttachments)
    task.device.require_within(layers, "layers in a rendering", task.device.limits.maxFramebufferLayers)

    aspects = depth_info.aspects if depth_info else ()
    writes_depth = bool(
        depth.view and Access.WRITE in task.access_to(depth.view, Access.DEPTH_ATTACHMENT | depth_modes)
    )
    depth_stencil = _attachment(task, depth, depth_info, stores=writes_depth)
    info = new(
        "VkRenderingInfo",
        renderArea=((0, 0), (width, height)),
        layerCount=layers,
        pColorAttachments=[_attachment(task, *pair, stores=True) for pair in zip(colors, color_infos, strict=True)],
        pDepthAttachment=depth_stencil if "DEPTH" in aspects else None,
        pStencilAttachment=depth_stencil if "STENCIL" in aspects else None,
    )
    formats = Formats(
        tuple(color.format if color else "UNDEFINED" for color in color_infos),
        depth_info.format if depth_info and "DEPTH" in aspects else None,
        depth_info.format if depth_info and "STENCIL" in aspects else None,
        samples,
    )
    return Rendering(info, formats, (width, height), writes_depth)


def _resolve(task: "TaskInterface", view: View | None, wanted: Access) -> ResourceInfo | None:
    if view is None:
        return None
    info = task.resolve(view, wanted, "render to")
    if info.mips[1] > 1 or info.image.extent[2] > 1:
        raise InvalidInput(f"a rendering draws into one mip of a 2D image, and {view} is not that")
    return info


def _attachment(task: "TaskInterface", target: Target, info: ResourceInfo | None, *, stores: bool) -> Struct:
    """Contents are loaded and stored unless the task has said that it needs neither."""
    if info is None or target.view is None:
        return new("VkRenderingAttachmentInfo")
    assert info.layout
    keeps = "DONT_CARE" if Access.DISCARD in task.access_to(target.view) else "LOAD"
    return new(
        "VkRenderingAttachmentInfo",
        imageView=task.view(target.view),
        imageLayout=layout_value(info.layout),
        loadOp=constant("ATTACHMENT_LOAD_OP", keeps if target.clear is None else "CLEAR"),
        storeOp=constant("ATTACHMENT_STORE_OP", "STORE" if stores else "NONE"),
        clearValue=None if target.clear is None else clear_value(info, target.clear),
        **_resolve_fields(task, target.resolve, info),
    )


def _resolve_fields(task: "TaskInterface", view: View | None, source: ResourceInfo) -> dict[str, Any]:
    info = _resolve(task, view, Access.COLOR_ATTACHMENT | Access.WRITE)
    if info is None:
        return {}
    alike = (info.format, info.extent, info.layers[1]) == (source.format, source.extent, source.layers[1])
    if not alike or info.image.samples > 1 or source.image.samples == 1:
        raise InvalidInput(f"{source.name} must be multisampled, and {info.name} the same with one sample")
    assert info.layout
    whole_numbers = FORMATS[info.format].components[0][2] in ("UINT", "SINT")
    return {
        "resolveMode": constant("RESOLVE_MODE", "SAMPLE_ZERO" if whole_numbers else "AVERAGE"),
        "resolveImageView": task.view(view),
        "resolveImageLayout": layout_value(info.layout),
    }
