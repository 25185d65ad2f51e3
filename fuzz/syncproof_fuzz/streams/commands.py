"""The calls that a program records. Those that touch memory give their index in the stream."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from .dependencies import Dependency, dependency_info, old_arguments, old_stages, stages_of
from .passes import Attachment, RenderPass, Subpass, SubpassDependency, create_render_pass, rendering_attachment
from .programs import Program, Target, Use, format_fields
from .resources import Buffer, Image
from .shapes import Json, bits, extent, in_hex, layout, point, rectangle, struct
from .stream import QUEUES_EACH, Batch, Stream, Sync

SUSPENDING, RESUMING = 2, 4
_CONTINUES_A_PASS, _SIMULTANEOUS = 2, 4


class Commands:
    """A command buffer for `queue`, already begun. With `within`, it is a secondary one for that primary."""

    def __init__(self, stream: Stream, queue: int = 0, within: "Commands | None" = None) -> None:
        self.stream, self.handle = stream, stream.handle()
        self.queue: int = within.queue if within else queue
        self.target: Target | None = within.target if within else None
        self._is_secondary, self._later_subpasses = within is not None, list[Target]()
        self.pool = stream.create("CommandPool", flags=2, queueFamilyIndex=self.queue // QUEUES_EACH)
        level = "SECONDARY" if within else "PRIMARY"
        info = struct("CommandBufferAllocateInfo", commandPool=self.pool, level=level, commandBufferCount=1)
        stream.on_device("vkAllocateCommandBuffers", pAllocateInfo=info, pCommandBuffers=[self.handle])
        self.begin()

    def begin(self) -> None:
        """Forgets what was recorded."""
        target, inherited = self.target, None
        if target and target.render_pass:
            inherited = struct("CommandBufferInheritanceInfo", renderPass=target.render_pass, subpass=target.subpass)
        elif self._is_secondary:
            formats = target and struct(
                "CommandBufferInheritanceRenderingInfo",
                rasterizationSamples=str(max(image.samples for image in (*target.colours, target.depth) if image)),
                **format_fields(target),
            )
            inherited = struct("CommandBufferInheritanceInfo", pNext=formats)
        flags = _SIMULTANEOUS | _CONTINUES_A_PASS * bool(target)
        info = struct("CommandBufferBeginInfo", flags=flags, pInheritanceInfo=inherited)
        self.stream.call("vkBeginCommandBuffer", "VK_SUCCESS", commandBuffer=self.handle, pBeginInfo=info)
        self.is_open = True

    def end(self) -> "Commands":
        if self.is_open:
            self.stream.call("vkEndCommandBuffer", "VK_SUCCESS", commandBuffer=self.handle)
        self.is_open = False
        return self

    def submit(
        self, waits: Sequence[Sync] = (), signals: Sequence[Sync] = (), fence: int = 0, old: bool = False
    ) -> int:
        return self.stream.submit(Batch([self.end()], waits, signals), queue=self.queue, fence=fence, old=old)

    def record(self, name: str, /, **arguments: Any) -> int:
        return self.stream.call(f"vkCmd{name}", commandBuffer=self.handle, **arguments)

    def execute(self, *secondaries: "Commands") -> int:
        handles = [secondary.end().handle for secondary in secondaries]
        return self.record("ExecuteCommands", commandBufferCount=len(handles), pCommandBuffers=handles)

    @contextmanager
    def label(self, name: str) -> Iterator[None]:
        self.record("BeginDebugUtilsLabelEXT", pLabelInfo=struct("DebugUtilsLabelEXT", pLabelName=name))
        yield
        self.record("EndDebugUtilsLabelEXT")

    def barrier(self, *entry: Any, old: bool = False, flags: int = 0, **more: Any) -> int:
        """One entry, by the fields of a `Dependency`."""
        return self.barriers([Dependency(*entry, **more)], old=old, flags=flags)

    def barriers(self, entries: Sequence[Dependency], *, old: bool = False, flags: int = 0) -> int:
        if old:
            return self.record("PipelineBarrier", **old_arguments(entries, dependencyFlags=in_hex(flags)))
        return self.record("PipelineBarrier2", pDependencyInfo=dependency_info(entries, flags))

    def set_event(self, event: int, entries: Sequence[Dependency], *, old: bool = False, flags: int = 0) -> int:
        if old:
            return self.record("SetEvent", event=event, stageMask=old_arguments(entries)["srcStageMask"])
        return self.record("SetEvent2", event=event, pDependencyInfo=dependency_info(entries, flags))

    def wait_event(self, event: int, entries: Sequence[Dependency], *, old: bool = False, flags: int = 0) -> int:
        if old:
            return self.record("WaitEvents", eventCount=1, pEvents=[event], **old_arguments(entries))
        return self.record(
            "WaitEvents2", eventCount=1, pEvents=[event], pDependencyInfos=[dependency_info(entries, flags)]
        )

    def reset_event(self, event: int, scope: str, *, old: bool = False) -> int:
        mask = in_hex(old_stages(scope)) if old else in_hex(bits("PIPELINE_STAGE_2", stages_of(scope)), 8)
        return self.record(f"ResetEvent{'' if old else 2}", event=event, stageMask=mask)

    def fill(self, buffer: Buffer) -> int:
        return self.record("FillBuffer", dstBuffer=buffer.handle, dstOffset=buffer.offset, size=buffer.size, data=0)

    def clear(self, image: Image) -> int:
        named = {"image": image.handle, "imageLayout": layout(image.layout)}
        ranges = {"rangeCount": 1, "pRanges": [image.subresource_range()]}
        if image.is_colour:
            return self.record("ClearColorImage", **named, pColor=struct("ClearColorValue"), **ranges)
        return self.record("ClearDepthStencilImage", **named, pDepthStencil=struct("ClearDepthStencilValue"), **ranges)

    def copy(self, source: Buffer | Image, destination: Buffer | Image, *, two: bool = False, **more: Any) -> int:
        """`two` is the form with an info structure. `more` are fields of the region, such as `bufferRowLength`."""
        if isinstance(source, Image) and isinstance(destination, Image):
            return self._transfer("CopyImage", "ImageCopy", source, destination, _between(source, destination), two)
        if isinstance(source, Buffer) and isinstance(destination, Buffer):
            size = min(source.size, destination.size)
            region = {"srcOffset": source.offset, "dstOffset": destination.offset, "size": size}
            return self._transfer("CopyBuffer", "BufferCopy", source, destination, region, two)
        (image,) = (each for each in (source, destination) if isinstance(each, Image))
        (buffer,) = (each for each in (source, destination) if isinstance(each, Buffer))
        name = "CopyBufferToImage" if image is destination else "CopyImageToBuffer"
        fields = {"bufferOffset": buffer.offset, **texel_region(image), **more}
        return self._transfer(name, "BufferImageCopy", source, destination, fields, two)

    def resolve(self, source: Image, destination: Image, *, two: bool = False) -> int:
        return self._transfer("ResolveImage", "ImageResolve", source, destination, _between(source, destination), two)

    def blit(self, source: Image, destination: Image, *, two: bool = False, flipped: bool = False) -> int:
        region: Json = {}
        for side, image in (("src", source), ("dst", destination)):
            near, far = point(*image.offset), point(*map(sum, zip(image.offset, image.texels, strict=True)))
            if flipped:
                near["x"], far["x"] = far["x"], near["x"]
            region |= {f"{side}Subresource": image.subresource_layers(), f"{side}Offsets": [near, far]}
        return self._transfer("BlitImage", "ImageBlit", source, destination, region, two, filter="NEAREST")

    def bind(self, program: Program, descriptor_set: int, *offsets: int) -> None:
        sets = {"firstSet": 0, "descriptorSetCount": 1, "pDescriptorSets": [descriptor_set]}
        dynamic = {"dynamicOffsetCount": len(offsets), "pDynamicOffsets": list(offsets) or None}
        self.record(
            "BindDescriptorSets", pipelineBindPoint=program.bind_point, layout=program.layout, **sets, **dynamic
        )

    def bind_pipeline(self, program: Program, **state: Any) -> None:
        """A new one, for the subpass if there is one. `state` is as for `Program.graphics_pipeline`."""
        pipeline = program.graphics_pipeline(self.target, **state) if self.target else program.compute_pipeline()
        self.record("BindPipeline", pipelineBindPoint=program.bind_point, pipeline=pipeline)

    def use(self, *uses: Use, offsets: Sequence[int] = (), **state: Any) -> Program:
        """Binds a pipeline that makes these uses, and its descriptors."""
        program = Program(self.stream, uses, graphics=self.target is not None)
        self.bind_pipeline(program, **state)
        if any(use.kind != "POINTER" for use in uses):
            self.bind(program, program.filled_set(), *offsets)
        for address in (int(use.elements[0].address, 16) for use in uses if use.kind == "POINTER"):
            pushed = {"offset": 0, "size": 8, "pValues": list(address.to_bytes(8, "little"))}
            self.record("PushConstants", layout=program.layout, stageFlags=in_hex(0x7FFFFFFF), **pushed)
        return program

    def dispatch(self, *uses: Use, offsets: Sequence[int] = (), indirect: Buffer | None = None) -> int:
        """With no uses, it runs what is bound."""
        if uses:
            self.use(*uses, offsets=offsets)
        if indirect:
            return self.record("DispatchIndirect", buffer=indirect.handle, offset=indirect.offset)
        return self.record("Dispatch", groupCountX=1, groupCountY=1, groupCountZ=1)

    def draw(
        self,
        *uses: Use,
        vertices: Buffer | None = None,
        indices: Buffer | None = None,
        indirect: Buffer | None = None,
        count: Buffer | None = None,
        first: int = 0,
        **state: Any,
    ) -> int:
        """Three vertices of 16 bytes, or three indices of 4, from number `first` on."""
        self.use(*uses, stride=16 * bool(vertices), **state)
        if vertices:
            bound = {"pBuffers": [vertices.handle], "pOffsets": [vertices.offset]}
            self.record("BindVertexBuffers", firstBinding=0, bindingCount=1, **bound)
        name = "DrawIndexed" if indices else "Draw"
        if indices:
            self.record(
                "BindIndexBuffer", buffer=indices.handle, offset=indices.offset, indexType="VK_INDEX_TYPE_UINT32"
            )
        if indirect:
            place = {"buffer": indirect.handle, "offset": indirect.offset}
            if not count:
                return self.record(f"{name}Indirect", **place, drawCount=1, stride=32)
            counted = {"countBuffer": count.handle, "countBufferOffset": count.offset, "maxDrawCount": 1}
            return self.record(f"{name}IndirectCount", **place, **counted, stride=32)
        if indices:
            return self.record(name, indexCount=3, instanceCount=1, firstIndex=first, vertexOffset=0, firstInstance=0)
        return self.record(name, vertexCount=3, instanceCount=1, firstVertex=first, firstInstance=0)

    @contextmanager
    def rendering(
        self, *attachments: Attachment, flags: int = 0, view_mask: int = 0, secondaries: bool = False
    ) -> Iterator[int]:
        """Dynamic rendering, over the first image's box."""
        colours = [attachment for attachment in attachments if attachment.image.is_colour]
        fields: Json = {"pColorAttachments": [rendering_attachment(self.stream, colour) for colour in colours]}
        depth = next((attachment for attachment in attachments if not attachment.image.is_colour), None)
        if depth and depth.image.format.startswith("D") and depth.image.aspects != "STENCIL":
            fields["pDepthAttachment"] = rendering_attachment(self.stream, depth)
        if depth and "S8" in depth.image.format and depth.image.aspects != "DEPTH":
            fields["pStencilAttachment"] = rendering_attachment(self.stream, depth, stencil=True)
        first = attachments[0].image
        fields |= {"renderArea": _area(first), "layerCount": first.layers, "viewMask": view_mask}
        self.target = Target([colour.image for colour in colours], depth.image if depth else None, view_mask=view_mask)
        yield self.record("BeginRendering", pRenderingInfo=struct("RenderingInfo", flags=flags | secondaries, **fields))
        self.record("EndRendering")
        self.target = None

    @contextmanager
    def render_pass(
        self,
        attachments: Sequence[Attachment],
        subpasses: Sequence[Subpass] = (Subpass([0]),),
        dependencies: Sequence[SubpassDependency] = (),
        *,
        old: bool = True,
        imageless: bool = False,
        secondaries: bool = False,
    ) -> Iterator[RenderPass]:
        made = create_render_pass(self.stream, attachments, subpasses, dependencies, old=old, imageless=imageless)
        views = [self.stream.view(attachment.image) for attachment in attachments]
        info = struct(
            "RenderPassBeginInfo",
            renderPass=made.handle,
            framebuffer=made.framebuffer,
            renderArea=_area(attachments[0].image),
            pClearValues=[struct("ClearValue")] * len(attachments),
            pNext=struct("RenderPassAttachmentBeginInfo", pAttachments=views) if imageless else None,
        )
        self._contents = "SECONDARY_COMMAND_BUFFERS" if secondaries else "INLINE"
        self._is_old, (self.target, *self._later_subpasses) = old, made.targets
        self._pass_command("BeginRenderPass", pRenderPassBegin=info)
        yield made
        self._pass_command("EndRenderPass")
        self.target = None

    def next_subpass(self) -> None:
        self.target = self._later_subpasses.pop(0)
        self._pass_command("NextSubpass")

    def _pass_command(self, name: str, **arguments: Any) -> None:
        begin = struct("SubpassBeginInfo", contents=self._contents)
        if name != "EndRenderPass":
            arguments |= {"contents": begin["contents"]} if self._is_old else {"pSubpassBeginInfo": begin}
        if name != "BeginRenderPass" and not self._is_old:
            arguments["pSubpassEndInfo"] = struct("SubpassEndInfo")
        self.record(name if self._is_old else f"{name}2", **arguments)

    def _transfer(
        self, name: str, ctype: str, source: Any, destination: Any, region: Json, two: bool, **more: str
    ) -> int:
        fields: Json = {}
        for side, resource in (("src", source), ("dst", destination)):
            fields[f"{side}{type(resource).__name__}"] = resource.handle
            fields |= {f"{side}ImageLayout": resource.layout} if isinstance(resource, Image) else {}
        info = struct(f"{name}Info2", **fields, pRegions=[struct(f"{ctype}{2 if two else ''}", **region)], **more)
        if two:
            return self.record(f"{name}2", **{f"p{name}Info": info})
        return self.record(name, **{key: value for key, value in info.items() if key not in ("sType", "pNext")})


def texel_region(image: Image) -> Json:
    """The fields that a copy between an image and a buffer, or the host's memory, has for the image."""
    layers = image.subresource_layers()
    return {"imageSubresource": layers, "imageOffset": point(*image.offset), "imageExtent": extent(*image.texels)}


def _between(source: Image, destination: Image) -> Json:
    region = {"extent": extent(*source.texels)}
    for side, image in (("src", source), ("dst", destination)):
        region |= {f"{side}Subresource": image.subresource_layers(), f"{side}Offset": point(*image.offset)}
    return region


def _area(image: Image) -> Json:
    return rectangle(*image.offset[:2], *image.texels[:2])
