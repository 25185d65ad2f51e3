"""Render pass objects, and the attachments of dynamic rendering."""

from collections.abc import Sequence
from typing import NamedTuple

from .dependencies import old_masks
from .programs import Target
from .resources import Image
from .shapes import EXTERNAL, Json, struct
from .stream import Stream


class Attachment(NamedTuple):
    """In a render pass object, the image's `layout` is the initial one."""

    image: Image
    load: str = "CLEAR"
    store: str = "STORE"
    final: str = ""
    """By default, the initial layout."""
    stencil: tuple[str, str] | None = None
    """The stencil's load and store operations, where they differ."""
    resolve: Image | None = None
    """For dynamic rendering."""


Reference = int | tuple[int, str]
"""An attachment's position, and its layout if that is not the initial one."""


class Subpass(NamedTuple):
    colours: Sequence[Reference] = ()
    depth: Reference | None = None
    inputs: Sequence[Reference] = ()
    resolves: Sequence[Reference] = ()
    preserves: Sequence[int] = ()
    view_mask: int = 0


class SubpassDependency(NamedTuple):
    """A subpass of None is outside the render pass."""

    first: int | None
    second: int | None
    source: str
    destination: str
    flags: int = 0


class RenderPass(NamedTuple):
    handle: int
    framebuffer: int
    targets: list[Target]


def create_render_pass(
    stream: Stream,
    attachments: Sequence[Attachment],
    subpasses: Sequence[Subpass],
    dependencies: Sequence[SubpassDependency],
    *,
    old: bool,
    imageless: bool,
) -> RenderPass:
    two, images = "" if old else "2", [attachment.image for attachment in attachments]
    masks = [subpass.view_mask for subpass in subpasses]
    handle = stream.create(
        f"RenderPass{two}",
        pAttachments=[_description(attachment, two) for attachment in attachments],
        pSubpasses=[_subpass(subpass, images, two) for subpass in subpasses],
        pDependencies=[_dependency(dependency, two) for dependency in dependencies],
        pNext=struct("RenderPassMultiviewCreateInfo", pViewMasks=masks) if old and any(masks) else None,
    )
    width, height, _ = images[0].at(extent=None).texels if images else (16, 16, 1)
    layers = 1 if any(masks) else min((image.layers for image in images), default=1)
    fields: Json = {"pAttachments": [stream.view(image) for image in images]}
    if imageless:
        size = {"width": width, "height": height, "layerCount": layers}
        infos = [
            struct("FramebufferAttachmentImageInfo", **size, usage=i.usage, pViewFormats=[i.format]) for i in images
        ]
        described = struct("FramebufferAttachmentsCreateInfo", pAttachmentImageInfos=infos)
        fields = {"flags": 1, "attachmentCount": len(images), "pNext": described}
    framebuffer = stream.create("Framebuffer", renderPass=handle, width=width, height=height, layers=layers, **fields)
    targets = []
    for number, subpass in enumerate(subpasses):
        colours = [images[_position(reference)] for reference in subpass.colours]
        depth = None if subpass.depth is None else images[_position(subpass.depth)]
        targets.append(Target(colours, depth, handle, number))
    return RenderPass(handle, framebuffer, targets)


def rendering_attachment(stream: Stream, attachment: Attachment, *, stencil: bool = False) -> Json:
    image, resolve = attachment.image, attachment.resolve
    load, store = (stencil and attachment.stencil) or (attachment.load, attachment.store)
    fields = {"imageView": stream.view(image), "imageLayout": image.layout, "loadOp": load, "storeOp": store}
    if resolve:
        fields |= {"resolveImageView": stream.view(resolve), "resolveImageLayout": resolve.layout}
        fields["resolveMode"] = "AVERAGE" if image.is_colour else "SAMPLE_ZERO"
    return struct("RenderingAttachmentInfo", **fields)


def _position(reference: Reference) -> int:
    return reference if isinstance(reference, int) else reference[0]


def _description(attachment: Attachment, two: str) -> Json:
    image, load, store, final, stencil, _ = attachment
    stencil = stencil or ((load, store) if "S8" in image.format else ("DONT_CARE", "DONT_CARE"))
    return struct(
        f"AttachmentDescription{two}",
        format=image.format,
        samples=str(image.samples),
        loadOp=load,
        storeOp=store,
        stencilLoadOp=stencil[0],
        stencilStoreOp=stencil[1],
        initialLayout=image.layout,
        finalLayout=final or image.layout,
    )


def _subpass(subpass: Subpass, images: Sequence[Image], two: str) -> Json:
    def refer(reference: Reference) -> Json:
        image = images[_position(reference)]
        layout = image.layout if isinstance(reference, int) else reference[1]
        aspects = {"aspectMask": image.aspect_mask} if two else {}
        return struct(f"AttachmentReference{two}", attachment=_position(reference), layout=layout, **aspects)

    return struct(
        f"SubpassDescription{two}",
        pInputAttachments=list(map(refer, subpass.inputs)),
        pColorAttachments=list(map(refer, subpass.colours)),
        pResolveAttachments=list(map(refer, subpass.resolves)),
        pDepthStencilAttachment=None if subpass.depth is None else refer(subpass.depth),
        pPreserveAttachments=subpass.preserves,
        **({"viewMask": subpass.view_mask} if two else {}),
    )


def _dependency(dependency: SubpassDependency, two: str) -> Json:
    first, second = (EXTERNAL if subpass is None else subpass for subpass in dependency[:2])
    masks = old_masks(dependency.source, dependency.destination)
    return struct(
        f"SubpassDependency{two}", srcSubpass=first, dstSubpass=second, dependencyFlags=dependency.flags, **masks
    )
