"""Descriptor set layouts, pipeline layouts, and compute and graphics pipelines for dynamic rendering.

Each function returns a handle that the device counts; `device.destroy` takes it.
"""

import contextlib
import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from types import MappingProxyType
from typing import Any, NamedTuple

from syncproof.vulkan.api import NULL, Handle, Struct, ffi, lib, new, output
from syncproof.vulkan.device import Device
from syncproof.vulkan.formats import has_feature
from syncproof.vulkan.names import constant, flags, format_value
from syncproof_model.documents import InvalidInput, Unavailable

_SPIRV_MAGIC = bytes.fromhex("03022307")


@dataclass(frozen=True)
class Blend:
    """A blend equation, in short names. The default is ordinary alpha blending."""

    source: str = "SRC_ALPHA"
    destination: str = "ONE_MINUS_SRC_ALPHA"
    operation: str = "ADD"
    alpha: "Blend | None" = None
    """Another equation for the alpha channel."""


@dataclass(frozen=True)
class DepthBias:
    """Added to each fragment's depth: `constant` least steps, and `slope` times its slope, up to `clamp` if not 0."""

    constant: float = 0
    slope: float = 0
    clamp: float = 0


@dataclass(frozen=True)
class Stencil:
    """A stencil test, and what happens to the value when it is passed or failed, or the depth test then fails."""

    compare: str = "ALWAYS"
    reference: int = 0
    passed: str = "KEEP"
    failed: str = "KEEP"
    depth_failed: str = "KEEP"
    compare_mask: int = 0xFF
    write_mask: int = 0xFF

    @property
    def operations(self) -> tuple[str, str, str]:
        return self.failed, self.passed, self.depth_failed


class Code(NamedTuple):
    """A shader, ready for a pipeline."""

    spirv: bytes
    entry: str = "main"
    specialization: Mapping[int, bytes] = MappingProxyType({})


@dataclass(frozen=True)
class VertexAttribute:
    """An attribute of vertex buffer 0. Its location is its place in the list."""

    format: str
    offset: int = 0


@dataclass(frozen=True)
class Raster:
    """The fixed-function state of a graphics pipeline. Viewport and scissor are always dynamic."""

    color_formats: tuple[str, ...] = ()
    depth_format: str | None = None  # of the depth attachment
    stencil_format: str | None = None
    topology: str = "TRIANGLE_LIST"
    cull: str = "NONE"
    front_face: str = "COUNTER_CLOCKWISE"
    depth_compare: str | None = "LESS"  # None: no depth test
    depth_write: bool = True
    depth_bias: DepthBias | None = None
    stencil: Stencil | tuple[Stencil, Stencil] | None = None  # a pair is for front and back faces
    blend: Blend | Sequence[Blend | None] | None = None  # a sequence has one for each colour attachment
    color_write: bool = True
    samples: int = 1
    vertex_stride: int = 0
    vertex_attributes: tuple[VertexAttribute, ...] = ()
    dynamic: tuple[str, ...] = ()  # further dynamic states, such as STENCIL_OP

    @property
    def blends(self) -> Sequence[Blend | None]:
        """One for each colour attachment."""
        return self.blend if isinstance(self.blend, Sequence) else [self.blend] * len(self.color_formats)

    @property
    def stencils(self) -> Sequence[Stencil]:
        """For front and back faces, or none."""
        return [self.stencil] * 2 if isinstance(self.stencil, Stencil) else self.stencil or []


def set_layout(device: Device, descriptor_types: Sequence[str], create_flags: Sequence[str] = ()) -> Handle:
    """A set with one descriptor of each type, bound in order and seen by all stages."""
    bindings = [
        (binding, constant("DESCRIPTOR_TYPE", name), 1, lib.VK_SHADER_STAGE_ALL)
        for binding, name in enumerate(descriptor_types)
    ]
    info = new(
        "VkDescriptorSetLayoutCreateInfo", flags=flags("DESCRIPTOR_SET_LAYOUT_CREATE", create_flags), pBindings=bindings
    )
    return device.create("DescriptorSetLayout", info)


def pipeline_layout(device: Device, set_layouts: Sequence[Handle] = (), push_constant_size: int = 0) -> Handle:
    """A layout whose push constants all stages see: push them with VK_SHADER_STAGE_ALL."""
    ranges = [(lib.VK_SHADER_STAGE_ALL, 0, push_constant_size)] if push_constant_size else []
    info = new("VkPipelineLayoutCreateInfo", pSetLayouts=list(set_layouts), pPushConstantRanges=ranges)
    return device.create("PipelineLayout", info)


def compute_pipeline(device: Device, layout: Handle, spirv: Code | bytes) -> Handle:
    with shader_stages(device, [("COMPUTE", spirv)]) as (stage,):
        info = new("VkComputePipelineCreateInfo", stage=stage, layout=layout)
        return _create(device, device.vk.vkCreateComputePipelines, info)


def graphics_pipeline(device: Device, layout: Handle, shaders: Mapping[str, Code | bytes], raster: Raster) -> Handle:
    """`shaders` maps a stage (`VERTEX`, `FRAGMENT`, `MESH` and so on) to its SPIR-V."""
    _require_vertex_input(device, raster)
    _require_blending(device, raster)
    if raster.depth_bias and raster.depth_bias.clamp:
        device.require("A clamped depth bias", "depthBiasClamp")
    with shader_stages(device, list(shaders.items())) as stages:
        dynamic = [constant("DYNAMIC_STATE", name) for name in ("VIEWPORT", "SCISSOR", *raster.dynamic)]
        info = new(
            "VkGraphicsPipelineCreateInfo",
            pNext=_attachments(raster),
            layout=layout,
            pStages=stages,
            pVertexInputState=_vertex_input(raster),
            pInputAssemblyState=new(
                "VkPipelineInputAssemblyStateCreateInfo", topology=constant("PRIMITIVE_TOPOLOGY", raster.topology)
            ),
            pTessellationState=new("VkPipelineTessellationStateCreateInfo", patchControlPoints=3),
            pViewportState=new("VkPipelineViewportStateCreateInfo", viewportCount=1, scissorCount=1),
            pRasterizationState=_rasterization(raster),
            pMultisampleState=new("VkPipelineMultisampleStateCreateInfo", rasterizationSamples=raster.samples),
            pDepthStencilState=_depth_test(raster),
            pColorBlendState=_blending(raster),
            pDynamicState=new("VkPipelineDynamicStateCreateInfo", pDynamicStates=dynamic),
        )
        return _create(device, device.vk.vkCreateGraphicsPipelines, info)


@contextlib.contextmanager
def shader_stages(device: Device, shaders: Sequence[tuple[str, Code | bytes]]) -> Iterator[list[Struct]]:
    """A VkPipelineShaderStageCreateInfo for each stage and its SPIR-V, with modules that last as long as the block."""
    with contextlib.ExitStack() as modules:
        stages = []
        for stage, shader in shaders:
            spirv, entry, specialization = shader if isinstance(shader, Code) else Code(shader)
            if not spirv.startswith(_SPIRV_MAGIC) or len(spirv) % 4:
                raise InvalidInput(f"The {stage} shader is not SPIR-V.")
            code = ffi.from_buffer("uint32_t[]", spirv)
            module = device.create("ShaderModule", new("VkShaderModuleCreateInfo", codeSize=len(spirv), pCode=code))
            modules.callback(device.destroy, module)
            info = new(
                "VkPipelineShaderStageCreateInfo",
                stage=constant("SHADER_STAGE", stage),
                module=module,
                pName=entry,
                pSpecializationInfo=_specialization(specialization) if specialization else None,
            )
            stages.append(info)
        yield stages


def _specialization(values: Mapping[int, bytes]) -> Struct:
    data, offsets = b"".join(values.values()), itertools.accumulate(map(len, values.values()), initial=0)
    entries = [(id, offset, len(value)) for (id, value), offset in zip(values.items(), offsets, strict=False)]
    return new("VkSpecializationInfo", pMapEntries=entries, dataSize=len(data), pData=ffi.from_buffer(data))


def _create(device: Device, command: Callable[..., Any], info: Struct) -> Handle:
    return device.adopt(output("VkPipeline", command, device.handle, NULL, 1, info, NULL))


def _require_vertex_input(device: Device, raster: Raster) -> None:
    limits, attributes = device.limits, raster.vertex_attributes
    if raster.topology.endswith("ADJACENCY"):
        device.require(f"The topology {raster.topology}", "geometryShader")
    device.require_within(len(attributes), "vertex attributes", limits.maxVertexInputAttributes)
    device.require_within(raster.vertex_stride, "bytes in a vertex", limits.maxVertexInputBindingStride)
    for attribute in attributes:
        device.require_within(attribute.offset, "bytes before a vertex attribute", limits.maxVertexInputAttributeOffset)
        features = device.adapter.format_properties(attribute.format).bufferFeatures
        if not features & constant("FORMAT_FEATURE_2", "VERTEX_BUFFER"):
            raise Unavailable(f"{device.adapter.name} cannot read vertices of {attribute.format}.")


def _require_blending(device: Device, raster: Raster) -> None:
    if len(set(raster.blends)) > 1:
        device.require("Blending each target in its own way", "independentBlend")
    for format, blend in zip(raster.color_formats, raster.blends, strict=True):
        for equation in (blend, blend.alpha or blend) if blend else ():
            if "SRC1" in equation.source or "SRC1" in equation.destination:
                device.require("Blending with a second source", "dualSrcBlend")
        if blend and format != "UNDEFINED" and not has_feature(device, format, "COLOR_ATTACHMENT_BLEND"):
            raise Unavailable(f"{device.adapter.name} cannot blend into {format}.")


def _attachments(raster: Raster) -> Struct:
    return new(
        "VkPipelineRenderingCreateInfo",
        pColorAttachmentFormats=[format_value(format) for format in raster.color_formats],
        depthAttachmentFormat=format_value(raster.depth_format or "UNDEFINED"),
        stencilAttachmentFormat=format_value(raster.stencil_format or "UNDEFINED"),
    )


def _vertex_input(raster: Raster) -> Struct:
    attributes = [
        (location, 0, format_value(attribute.format), attribute.offset)
        for location, attribute in enumerate(raster.vertex_attributes)
    ]
    return new(
        "VkPipelineVertexInputStateCreateInfo",
        pVertexBindingDescriptions=[(0, raster.vertex_stride)] if attributes else [],
        pVertexAttributeDescriptions=attributes,
    )


def _rasterization(raster: Raster) -> Struct:
    bias = raster.depth_bias or DepthBias()
    return new(
        "VkPipelineRasterizationStateCreateInfo",
        cullMode=constant("CULL_MODE", raster.cull),
        frontFace=constant("FRONT_FACE", raster.front_face),
        depthBiasEnable=raster.depth_bias is not None,
        depthBiasConstantFactor=bias.constant,
        depthBiasSlopeFactor=bias.slope,
        depthBiasClamp=bias.clamp,
        lineWidth=1.0,
    )


def _depth_test(raster: Raster) -> Struct:
    tested = raster.depth_format is not None and raster.depth_compare is not None
    front, back = map(_stencil_test, raster.stencils) if raster.stencils else (None, None)
    return new(
        "VkPipelineDepthStencilStateCreateInfo",
        depthTestEnable=tested,
        depthWriteEnable=tested and raster.depth_write,
        depthCompareOp=constant("COMPARE_OP", raster.depth_compare or "ALWAYS"),
        stencilTestEnable=front is not None,
        front=front,
        back=back,
    )


def _stencil_test(stencil: Stencil) -> tuple[int, ...]:
    operations = (constant("STENCIL_OP", name) for name in stencil.operations)
    writes = stencil.write_mask if set(stencil.operations) != {"KEEP"} else 0
    return *operations, constant("COMPARE_OP", stencil.compare), stencil.compare_mask, writes, stencil.reference


def _blending(raster: Raster) -> Struct:
    mask = flags("COLOR_COMPONENT", "RGBA" if raster.color_write else "")
    states = [
        (blend is not None, *_equation(blend or Blend()), *_equation((blend and blend.alpha) or blend or Blend()), mask)
        for blend in raster.blends
    ]
    return new("VkPipelineColorBlendStateCreateInfo", pAttachments=states)


def _equation(blend: Blend) -> tuple[int, int, int]:
    source, destination = constant("BLEND_FACTOR", blend.source), constant("BLEND_FACTOR", blend.destination)
    return source, destination, constant("BLEND_OP", blend.operation)
