"""Descriptor set layouts, pipeline layouts, and compute and graphics pipelines for dynamic rendering.

Each function returns a handle that the device counts; `device.destroy` takes it.
"""

import contextlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from syncproof.vulkan.api import NULL, Handle, Struct, ffi, lib, new, output
from syncproof.vulkan.device import Device
from syncproof.vulkan.formats import has_feature
from syncproof.vulkan.names import constant, flags, format_value
from syncproof_model.documents import InvalidInput, Unavailable

_SPIRV_MAGIC = bytes.fromhex("03022307")


@dataclass(frozen=True)
class Blend:
    """One blend equation for colour and alpha, in short names. The default is ordinary alpha blending."""

    source: str = "SRC_ALPHA"
    destination: str = "ONE_MINUS_SRC_ALPHA"
    operation: str = "ADD"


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
    blend: Blend | None = None
    color_write: bool = True
    samples: int = 1
    vertex_stride: int = 0
    vertex_attributes: tuple[VertexAttribute, ...] = ()
    dynamic: tuple[str, ...] = ()  # further dynamic states, such as STENCIL_OP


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


def compute_pipeline(device: Device, layout: Handle, spirv: bytes) -> Handle:
    with shader_stages(device, [("COMPUTE", spirv)]) as (stage,):
        info = new("VkComputePipelineCreateInfo", stage=stage, layout=layout)
        return _create(device, device.vk.vkCreateComputePipelines, info)


def graphics_pipeline(device: Device, layout: Handle, shaders: Mapping[str, bytes], raster: Raster) -> Handle:
    """`shaders` maps a stage (`VERTEX`, `FRAGMENT`, `MESH` and so on) to its SPIR-V."""
    _require_vertex_input(device, raster)
    _require_blending(device, raster)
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
def shader_stages(device: Device, shaders: Sequence[tuple[str, bytes]]) -> Iterator[list[Struct]]:
    """A VkPipelineShaderStageCreateInfo for each stage and its SPIR-V, with modules that last as long as the block."""
    with contextlib.ExitStack() as modules:
        stages = []
        for stage, spirv in shaders:
            if not spirv.startswith(_SPIRV_MAGIC) or len(spirv) % 4:
                raise InvalidInput(f"The {stage} shader is not SPIR-V.")
            code = ffi.from_buffer("uint32_t[]", spirv)
            module = device.create("ShaderModule", new("VkShaderModuleCreateInfo", codeSize=len(spirv), pCode=code))
            modules.callback(device.destroy, module)
            bit = constant("SHADER_STAGE", stage)
            stages.append(new("VkPipelineShaderStageCreateInfo", stage=bit, module=module, pName="main"))
        yield stages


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
    if raster.blend is None:
        return
    if "SRC1" in raster.blend.source or "SRC1" in raster.blend.destination:
        device.require("Blending with a second source", "dualSrcBlend")
    for format in raster.color_formats:
        if format != "UNDEFINED" and not has_feature(device, format, "COLOR_ATTACHMENT_BLEND"):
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
    return new(
        "VkPipelineRasterizationStateCreateInfo",
        cullMode=constant("CULL_MODE", raster.cull),
        frontFace=constant("FRONT_FACE", raster.front_face),
        lineWidth=1.0,
    )


def _depth_test(raster: Raster) -> Struct:
    tested = raster.depth_format is not None and raster.depth_compare is not None
    return new(
        "VkPipelineDepthStencilStateCreateInfo",
        depthTestEnable=tested,
        depthWriteEnable=tested and raster.depth_write,
        depthCompareOp=constant("COMPARE_OP", raster.depth_compare or "ALWAYS"),
    )


def _blending(raster: Raster) -> Struct:
    blend = raster.blend or Blend()
    factors = constant("BLEND_FACTOR", blend.source), constant("BLEND_FACTOR", blend.destination)
    equation = (*factors, constant("BLEND_OP", blend.operation))
    mask = flags("COLOR_COMPONENT", "RGBA" if raster.color_write else "")
    state = (raster.blend is not None, *equation, *equation, mask)
    return new("VkPipelineColorBlendStateCreateInfo", pAttachments=[state] * len(raster.color_formats))
