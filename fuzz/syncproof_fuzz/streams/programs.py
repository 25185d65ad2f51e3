"""Shaders that make given accesses, with their layouts, descriptor sets and pipelines."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from .resources import Buffer, Image
from .shapes import Json, bits, rectangle, struct
from .spirv import Access, Mode, assemble
from .stream import Stream

PUSHED, UPDATE_AFTER_BIND = 1, 2
"""Flags of a descriptor set layout."""


class Use(NamedTuple):
    """One binding. Its number is its position among the program's uses."""

    kind: str
    """A descriptor type, or `POINTER`."""
    mode: Mode
    resources: Buffer | Image | int | Sequence[Buffer | Image]
    """A list makes it an array. A number is an acceleration structure."""
    stage: str = ""
    """By default the compute shader, or the fragment shader."""
    element: int | None = 0

    @property
    def elements(self) -> Sequence[Any]:
        return self.resources if isinstance(self.resources, Sequence) else [self.resources]


class Target(NamedTuple):
    """What a graphics pipeline must match: a subpass, or the formats of dynamic rendering."""

    colours: Sequence[Image]
    depth: Image | None = None
    render_pass: int = 0
    subpass: int = 0
    view_mask: int = 0


class Program:
    def __init__(self, stream: Stream, uses: Sequence[Use], *, graphics: bool = False, flags: int = 0) -> None:
        self.stream, self.bind_point = stream, f"VK_PIPELINE_BIND_POINT_{'GRAPHICS' if graphics else 'COMPUTE'}"
        self.uses = [use._replace(stage=use.stage or ("FRAGMENT" if graphics else "COMPUTE")) for use in uses]
        self._described = [(n, use) for n, use in enumerate(self.uses) if use.kind != "POINTER"]
        bindings = [
            struct(
                "DescriptorSetLayoutBinding",
                binding=number,
                descriptorType=use.kind,
                descriptorCount=len(use.elements),
                stageFlags=bits("SHADER_STAGE", use.stage),
            )
            for number, use in self._described
        ]
        late = struct("DescriptorSetLayoutBindingFlagsCreateInfo", pBindingFlags=[1] * len(bindings))
        self._set_layout = stream.create(
            "DescriptorSetLayout",
            "pSetLayout",
            flags=flags,
            pBindings=bindings,
            pNext=late if flags & UPDATE_AFTER_BIND else None,
        )
        pushed = [struct("PushConstantRange", stageFlags=0x7FFFFFFF, size=8)] * (len(bindings) < len(uses))
        self._layouts: Json = {"pSetLayouts": [self._set_layout], "pPushConstantRanges": pushed}
        self.layout, self._flags = stream.create("PipelineLayout", **self._layouts), flags

    def empty_set(self) -> int:
        sizes = [struct("DescriptorPoolSize", type=u.kind, descriptorCount=len(u.elements)) for _, u in self._described]
        pool = self.stream.create("DescriptorPool", flags=self._flags & UPDATE_AFTER_BIND, maxSets=1, pPoolSizes=sizes)
        handle, info = (
            self.stream.handle(),
            struct("DescriptorSetAllocateInfo", descriptorPool=pool, pSetLayouts=[self._set_layout]),
        )
        self.stream.on_device("vkAllocateDescriptorSets", pAllocateInfo=info, pDescriptorSets=[handle])
        return handle

    def filled_set(self) -> int:
        handle = self.empty_set()
        self.update(self.writes(handle))
        return handle

    def update(self, writes: Sequence[Json] = (), copies: Sequence[Json] = ()) -> None:
        written = {"descriptorWriteCount": len(writes), "pDescriptorWrites": list(writes) or None}
        copied = {"descriptorCopyCount": len(copies), "pDescriptorCopies": list(copies) or None}
        self.stream.on_device("vkUpdateDescriptorSets", None, **written, **copied)

    def writes(self, descriptor_set: int = 0) -> list[Json]:
        return [self.write(descriptor_set, number, *use.elements) for number, use in self._described]

    def write(self, descriptor_set: int, binding: int, *resources: Any, element: int = 0) -> Json:
        """A `VkWriteDescriptorSet`, which GFXReconstruct gives only the array that its type reads."""
        kind = self.uses[binding].kind
        place = {"dstSet": descriptor_set, "dstBinding": binding, "dstArrayElement": element}
        write = struct("WriteDescriptorSet", **place, descriptorCount=len(resources), descriptorType=kind)
        del write["pImageInfo"], write["pBufferInfo"], write["pTexelBufferView"]
        if kind == "ACCELERATION_STRUCTURE":
            return write | {
                "pNext": struct("WriteDescriptorSetAccelerationStructureKHR", pAccelerationStructures=resources)
            }
        array = "pTexelBufferView" if "TEXEL" in kind else "pBufferInfo" if "BUFFER" in kind else "pImageInfo"
        return write | {array: [self._descriptor(kind, resource) for resource in resources]}

    def template(self, *, pushes: bool = False) -> tuple[int, Json]:
        """A template for every binding, and the data that fills in this program's resources."""
        writes, data = self.writes(), dict[str, list[Any]](imageInfos=[], bufferInfos=[])
        entries = []
        for (number, use), write in zip(self._described, writes, strict=True):
            counted = {"descriptorCount": len(use.elements), "descriptorType": use.kind}
            entries.append(
                struct("DescriptorUpdateTemplateEntry", dstBinding=number, **counted, offset=256 * number, stride=24)
            )
            for array, name in (
                ("pImageInfo", "imageInfos"),
                ("pBufferInfo", "bufferInfos"),
                ("pTexelBufferView", "bufferViews"),
            ):
                if array in write:
                    data.setdefault(name, []).extend(write[array])
        return self.stream.create(
            "DescriptorUpdateTemplate",
            pDescriptorUpdateEntries=entries,
            templateType="PUSH_DESCRIPTORS" if pushes else "DESCRIPTOR_SET",
            descriptorSetLayout=self._set_layout,
            pipelineBindPoint=self.bind_point.rpartition("_")[2],
            pipelineLayout=self.layout,
        ), data

    def compute_pipeline(self) -> int:
        return self._pipeline("Compute", stage=self._stage("COMPUTE"), layout=self.layout)

    def shader_object(self) -> int:
        code, handle = self._code("COMPUTE", 0), self.stream.handle()
        fields = {"stage": "COMPUTE", "codeType": "SPIRV", "codeSize": len(code), "pName": "main", **self._layouts}
        info = struct("ShaderCreateInfoEXT", **fields) | {"pCode": list(code)}
        self.stream.on_device(
            "vkCreateShadersEXT", createInfoCount=1, pCreateInfos=[info], pAllocator=None, pShaders=[handle]
        )
        return handle

    def graphics_pipeline(
        self, target: Target, *, state: str = "", dynamic: Sequence[str] = (), stride: int = 0, libraries: bool = False
    ) -> int:
        """`state` has any of: blend, masked, depth-test, depth-write, stencil-test, stencil-write, discard, instanced.

        With `stride`, it reads one vertex attribute of that many bytes.
        """
        fields, formats = self._fixed_state(target, state.split(), stride), _formats(target)
        fields |= {"layout": self.layout, "renderPass": target.render_pass, "subpass": target.subpass}
        fields["pDynamicState"] = struct("PipelineDynamicStateCreateInfo", pDynamicStates=dynamic) if dynamic else None
        vertex, fragment = self._stage("VERTEX"), self._stage("FRAGMENT", len(target.colours))
        if not libraries:
            stages = [vertex] if "discard" in state else [vertex, fragment]
            return self._pipeline("Graphics", pStages=stages, pNext=formats, **fields)
        parts = []
        for subset, stages in ((1, []), (2, [vertex]), (4, [fragment]), (8, [])):
            which = struct("GraphicsPipelineLibraryCreateInfoEXT", flags=subset, pNext=formats)
            flags = bits("PIPELINE_CREATE", "LIBRARY")
            parts.append(self._pipeline("Graphics", flags=flags, pStages=stages, pNext=which, **fields))
        return self._pipeline(
            "Graphics", layout=self.layout, pNext=struct("PipelineLibraryCreateInfoKHR", pLibraries=parts)
        )

    def _fixed_state(self, target: Target, state: Sequence[str], stride: int) -> Json:
        rate = "INSTANCE" if "instanced" in state else "VERTEX"
        bindings = [struct("VertexInputBindingDescription", stride=stride, inputRate=rate)] * bool(stride)
        attributes = [struct("VertexInputAttributeDescription", format="R32G32B32A32_SFLOAT")] * bool(stride)
        blend = struct(
            "PipelineColorBlendAttachmentState",
            blendEnable="blend" in state,
            dstColorBlendFactor="ONE",
            colorWriteMask=0 if "masked" in state else 15,
        )
        stencil_op = "REPLACE" if "stencil-write" in state else "KEEP"
        stencil = struct("StencilOpState", passOp=stencil_op, compareOp="EQUAL", compareMask=255, writeMask=255)
        samples = max((image.samples for image in (*target.colours, target.depth) if image), default=1)
        viewport = struct("Viewport", width=16.0, height=16.0, maxDepth=1.0)
        parts: dict[str, Json] = {
            "VertexInput": {"pVertexBindingDescriptions": bindings, "pVertexAttributeDescriptions": attributes},
            "InputAssembly": {"topology": "TRIANGLE_LIST"},
            "Viewport": {"pViewports": [viewport], "pScissors": [rectangle(0, 0, 16, 16)]},
            "Rasterization": {"rasterizerDiscardEnable": "discard" in state, "lineWidth": 1.0},
            "Multisample": {"rasterizationSamples": str(samples)},
            "ColorBlend": {"pAttachments": [blend] * len(target.colours)},
            "DepthStencil": {
                "depthTestEnable": "depth-test" in state,
                "depthWriteEnable": "depth-write" in state,
                "depthCompareOp": "LESS",
                "stencilTestEnable": "stencil-test" in state,
                "front": stencil,
                "back": stencil,
            },
        }
        return {f"p{name}State": struct(f"Pipeline{name}StateCreateInfo", **fields) for name, fields in parts.items()}

    def _descriptor(self, kind: str, resource: Any) -> Any:
        if "BUFFER" in kind:
            part = {"buffer": resource.handle, "offset": resource.offset, "range": resource.size}
            return (
                self.stream.create("BufferView", "pView", format="R8G8B8A8_UNORM", **part) if "TEXEL" in kind else part
            )
        sampler = self.stream.create("Sampler") if kind == "COMBINED_IMAGE_SAMPLER" else 0
        number = bits("IMAGE_LAYOUT", resource.layout)  # here alone, GFXReconstruct does not name the layout
        return {"sampler": sampler, "imageView": self.stream.view(resource), "imageLayout": number}

    def _code(self, stage: str, outputs: int) -> bytes:
        inputs = [number for number, use in enumerate(self.uses) if use.kind == "INPUT_ATTACHMENT"]
        accesses = (
            Access(number, use.kind, use.mode, len(use.elements), use.element, sum(n < number for n in inputs))
            for number, use in enumerate(self.uses)
            if use.stage == stage
        )
        return assemble(stage, tuple(accesses), outputs)

    def _stage(self, stage: str, outputs: int = 0) -> Json:
        code = self._code(stage, outputs)
        module = self.stream.create("ShaderModule", codeSize=len(code), pCode=list(code))
        return struct("PipelineShaderStageCreateInfo", stage=stage, module=module, pName="main")

    def _pipeline(self, kind: str, **fields: Any) -> int:
        handle, infos = self.stream.handle(), [struct(f"{kind}PipelineCreateInfo", **fields)]
        made = {"createInfoCount": 1, "pCreateInfos": infos, "pAllocator": None, "pPipelines": [handle]}
        self.stream.on_device(f"vkCreate{kind}Pipelines", pipelineCache=0, **made)
        return handle


def format_fields(target: Target) -> Json:
    """Those that a pipeline and a secondary command buffer give for dynamic rendering."""
    depth = target.depth.format if target.depth else "UNDEFINED"
    return {
        "viewMask": target.view_mask,
        "pColorAttachmentFormats": [image.format for image in target.colours],
        "depthAttachmentFormat": depth if depth.startswith("D") else "UNDEFINED",
        "stencilAttachmentFormat": depth if "S8" in depth else "UNDEFINED",
    }


def _formats(target: Target) -> Json | None:
    return None if target.render_pass else struct("PipelineRenderingCreateInfo", **format_fields(target))
