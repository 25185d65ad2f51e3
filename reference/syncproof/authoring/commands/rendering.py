"""The attachments of a dynamic rendering, from what the task has declared."""

from collections.abc import Container, Sequence
from dataclasses import dataclass
from typing import Any

from syncproof.authoring.commands.transfers import clear_value
from syncproof.authoring.data.texels import texel_number
from syncproof.authoring.shaders.pipelines import Formats
from syncproof.authoring.uses.access import Access
from syncproof.authoring.uses.resolved import ResourceInfo
from syncproof.authoring.uses.resolver import Resolver
from syncproof.authoring.uses.views import View
from syncproof.vulkan.api import Struct, new
from syncproof.vulkan.names import constant, layout_value
from syncproof.vulkan.pipelines import Blend, Raster
from syncproof_model.documents import InvalidInput

_UNDEFINED = "whose contents are discarded or were never written"


@dataclass(frozen=True)
class Target:
    """A view to draw into, with the value to clear it to first, and if it is multisampled the view to resolve to.

    Of depth, stencil and integers, a resolve takes the first sample.
    """

    view: View | None
    clear: Any = None
    resolve: View | None = None


@dataclass
class Rendering:
    info: Struct
    formats: Formats
    size: tuple[int, int]
    writes_depth: bool
    resolves_depth: bool
    written: list[View]
    undefined: dict[int | None, View]
    """The attachments that were neither loaded nor cleared, nor drawn to yet: by position, and None for the depth."""

    def require_fit(self, state: Raster) -> None:
        """Raise if drawing with this state would write what the task only reads, or read what nobody has written."""
        tests_depth = self.formats.depth_format and state.depth_compare
        if tests_depth and state.depth_write and not self.writes_depth:
            raise InvalidInput("it only reads its depth attachment, so the pipeline needs depth_write=False")
        if not self.writes_depth and any(it.write_mask and {*it.operations} != {"KEEP"} for it in state.stencils):
            raise InvalidInput("it only reads its depth attachment, so the pipeline cannot change the stencil")
        tests = [state.depth_compare if tests_depth else "ALWAYS", *(stencil.compare for stencil in state.stencils)]
        if None in self.undefined and {*tests} - {"ALWAYS", "NEVER"}:
            raise InvalidInput(f"the pipeline tests {self.undefined[None]}, {_UNDEFINED}: give `clear_depth`")
        blends = state.blend if isinstance(state.blend, Sequence) else [state.blend] * len(self.formats.color_formats)
        for position, blend in enumerate(blends):
            if blend and _reads_target(blend) and state.color_write and position in self.undefined:
                raise InvalidInput(f"the pipeline blends with {self.undefined[position]}, {_UNDEFINED}: give `clear`")

    def note_draw(self, state: Raster | None) -> None:
        """Only what the pipeline writes has contents afterwards. Of an imported one nothing is known."""
        colors = not state or state.color_write
        depth = not state or state.stencil or (state.depth_compare and state.depth_write)
        self.undefined = {at: view for at, view in self.undefined.items() if not (depth if at is None else colors)}


def _reads_target(blend: Blend) -> bool:
    return any(
        it.destination != "ZERO" or "DST" in it.source or "SATURATE" in it.source or it.operation in ("MIN", "MAX")
        for it in (blend, blend.alpha or blend)
    )


def describe_rendering(task: Resolver, colors: Sequence[Target], depth: Target, drawn: Container[object]) -> Rendering:
    """`drawn` has the views that the task has written before."""
    color_infos = [_resolve(task, target.view, Access.COLOR_ATTACHMENT | Access.WRITE) for target in colors]
    depth_modes = Access.READ_WRITE if depth.clear is None else Access.WRITE
    depth_info, device = _resolve(task, depth.view, Access.DEPTH_ATTACHMENT | depth_modes), task.state.context.device
    present = [info for info in (*color_infos, depth_info) if info]
    shapes = {(info.extent, info.layers[1], info.image.samples) for info in present}
    if len(shapes) != 1:
        named = ", ".join(info.name for info in present) or "there are none"
        raise InvalidInput(f"the attachments of a rendering need one size, layer count and sample count: {named}")
    ((width, height, _), layers, samples) = shapes.pop()
    device.require_within(len(colors), "colour attachments", device.limits.maxColorAttachments)
    device.require_within(layers, "layers in a rendering", device.limits.maxFramebufferLayers)

    aspects = depth_info.aspects if depth_info else ()
    writes_depth = bool(
        depth.view and Access.WRITE in task.access_to(depth.view, Access.DEPTH_ATTACHMENT | depth_modes)
    )
    targets: dict[int | None, Target] = {**dict(enumerate(colors)), None: depth}
    undefined = {
        position: view
        for position, target in targets.items()
        if (view := target.view) and target.clear is None and view not in drawn
        if Access.DISCARD in task.access_to(view) or (task.prepared.name, view) in task.state.blank
    }
    depth_stencil = _attachment(task, depth, depth_info, stores=writes_depth, loads=None not in undefined)
    info = new(
        "VkRenderingInfo",
        renderArea=((0, 0), (width, height)),
        layerCount=layers,
        pColorAttachments=[
            _attachment(task, colors[n], it, stores=True, loads=n not in undefined) for n, it in enumerate(color_infos)
        ],
        pDepthAttachment=depth_stencil if "DEPTH" in aspects else None,
        pStencilAttachment=depth_stencil if "STENCIL" in aspects else None,
    )
    formats = Formats(
        tuple(color.format if color else "UNDEFINED" for color in color_infos),
        depth_info.format if depth_info and "DEPTH" in aspects else None,
        depth_info.format if depth_info and "STENCIL" in aspects else None,
        samples,
    )
    written = [view for target in targets.values() for view in (target.view, target.resolve) if view]
    return Rendering(info, formats, (width, height), writes_depth, depth.resolve is not None, written, undefined)


def _resolve(task: Resolver, view: View | None, wanted: Access) -> ResourceInfo | None:
    if view is None:
        return None
    info = task.resolve(view, wanted, "render to")
    if info.mips[1] > 1 or info.image.extent[2] > 1:
        raise InvalidInput(f"a rendering draws into one mip of a 2D image, and {view} is not that")
    return info


def _attachment(task: Resolver, target: Target, info: ResourceInfo | None, *, stores: bool, loads: bool) -> Struct:
    """Contents are loaded and stored unless the task has said that it needs neither."""
    if info is None or target.view is None:
        return new("VkRenderingAttachmentInfo")
    assert info.layout
    keeps = "LOAD" if loads else "DONT_CARE"
    return new(
        "VkRenderingAttachmentInfo",
        imageView=task.view(target.view),
        imageLayout=layout_value(info.layout),
        loadOp=constant("ATTACHMENT_LOAD_OP", keeps if target.clear is None else "CLEAR"),
        storeOp=constant("ATTACHMENT_STORE_OP", "STORE" if stores else "NONE"),
        clearValue=None if target.clear is None else clear_value(info, target.clear),
        **_resolve_fields(task, target.resolve, info),
    )


def _resolve_fields(task: Resolver, view: View | None, source: ResourceInfo) -> dict[str, Any]:
    """Real colours are averaged. Of whole numbers, depth and stencil, the first sample is taken."""
    colored = "COLOR" in source.aspects
    info = _resolve(task, view, (Access.COLOR_ATTACHMENT if colored else Access.DEPTH_ATTACHMENT) | Access.WRITE)
    if info is None:
        return {}
    alike = len({(side.format, side.extent, side.layers[1], side.aspects) for side in (info, source)}) == 1
    if not alike or info.image.samples > 1 or source.image.samples == 1:
        raise InvalidInput(f"{source.name} must be multisampled, and {info.name} the same with one sample")
    assert info.layout
    averaged = colored and texel_number(info.format, info.aspects) == "float"
    return {
        "resolveMode": constant("RESOLVE_MODE", "AVERAGE" if averaged else "SAMPLE_ZERO"),
        "resolveImageView": task.view(view),
        "resolveImageLayout": layout_value(info.layout),
    }
