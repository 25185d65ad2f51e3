"""Pipelines, libraries and shader objects, with the fixed-function state that decides what a draw touches.

State goes by the names of `VkDynamicState`, so that a pipeline's own and a command buffer's are read alike.
"""

from collections.abc import Container
from functools import cached_property
from typing import Any

from msgspec import Struct

from ..calls import Call
from .program import Device, Handles, Part, Program, lowers
from .resources import format_of
from .shaders import DESCRIPTORS_IN_MEMORY, NO_SHADER, Code, Interface, Shader, interface_of
from .values import Args, chained, each, has, number, word

State = dict[str, Any]

_LIBRARY_PARTS = {
    "VERTEX_INPUT_INTERFACE": ("VERTEX_INPUT",),
    "PRE_RASTERIZATION_SHADERS": ("RASTERIZER_DISCARD",),
    "FRAGMENT_SHADER": ("DEPTH", "STENCIL"),
    "FRAGMENT_OUTPUT_INTERFACE": ("COLOR", "LOGIC"),
}
_IN_ORDER = "PIPELINE_DEPTH_STENCIL_STATE_CREATE_RASTERIZATION_ORDER_ATTACHMENT_{}_ACCESS_BIT_EXT"
_STATES = [
    "VERTEX_INPUT",
    "VERTEX_INPUT_BINDING_STRIDE",
    "RASTERIZER_DISCARD_ENABLE",
    "DEPTH_TEST_ENABLE",
    "DEPTH_WRITE_ENABLE",
    "DEPTH_BOUNDS_TEST_ENABLE",
    "STENCIL_TEST_ENABLE",
    "STENCIL_OP",
    "STENCIL_WRITE_MASK",
    "STENCIL_COMPARE_MASK",
    "STENCIL_REFERENCE",
    "COLOR_WRITE_MASK",
    "COLOR_BLEND_ENABLE",
    "COLOR_WRITE_ENABLE",
    "LOGIC_OP_ENABLE",
]


class Stream(Struct, frozen=True, cache_hash=True):
    """What is read of each element of one vertex buffer."""

    binding: int
    stride: int
    first: int
    end: int
    per_instance: bool
    has_divisor: bool


class Pipeline:
    def __init__(self, shaders: list[Shader], state: State, dynamic: set[str], unseen: tuple[str, ...] = ()) -> None:
        self.shaders, self.state, self.unseen = shaders, state, unseen
        self.dynamic = dynamic.intersection(_STATES)
        self.known: dict[object, Any] = {}
        """What `draws` has worked out from the state."""

    @cached_property
    def interface(self) -> Interface:
        in_order = frozenset(aspect for aspect in ("COLOR", "DEPTH", "STENCIL") if self.state.get(f"{aspect}_IN_ORDER"))
        found = interface_of(self.shaders, in_order)
        return found._replace(unseen=tuple(dict.fromkeys(found.unseen + self.unseen)))


def of_shader_objects(shaders: list[Shader]) -> Pipeline:
    return Pipeline(shaders, {}, set(_STATES))


UNKNOWN = Pipeline([], {}, set(), (NO_SHADER,))


class Pipelines(Part):
    def __init__(self, program: Program) -> None:
        super().__init__(program)
        self.modules: dict[int, Code] = {}
        self.shaders: Handles[Shader] = Handles("shader")
        self.pipelines: dict[int, Pipeline] = {}
        self.combinations: dict[tuple[Shader, ...], Pipeline] = {}

    def shader(self, stage: Args) -> Shader:
        inline = chained(stage, "SHADER_MODULE_CREATE_INFO")
        code = self.modules.get(stage.get("module", 0)) or (Code(self.program, inline.get("pCode")) if inline else None)
        return Shader(self.program, code, word(stage["stage"], "SHADER_STAGE"), stage)


@lowers("CreateShaderModule")
def _create_module(program: Program, call: Call) -> None:
    program.part(Pipelines).modules[call.args["pShaderModule"]] = Code(program, call.args["pCreateInfo"].get("pCode"))


@lowers("CreateShadersEXT")
def _create_shaders(program: Program, call: Call) -> None:
    for handle, info in zip(each(call.args, "pShaders"), each(call.args, "pCreateInfos"), strict=False):
        code = Code(program, info.get("pCode")) if "SPIRV" in info["codeType"] else None
        program.part(Pipelines).shaders[handle] = Shader(program, code, word(info["stage"], "SHADER_STAGE"), info)


@lowers("CreateComputePipelines", "CreateGraphicsPipelines", "CreateRayTracingPipelinesKHR")
def _create_pipelines(program: Program, call: Call) -> None:
    known = program.part(Pipelines)
    for handle, info in zip(each(call.args, "pPipelines"), each(call.args, "pCreateInfos"), strict=False):
        if not handle:
            continue
        shaders = [known.shader(stage) for stage in ([info["stage"]] if "stage" in info else each(info, "pStages"))]
        dynamic = {word(name, "DYNAMIC_STATE") for name in each(info.get("pDynamicState") or {}, "pDynamicStates")}
        state, unseen = _state_of(info), _unseen(info)
        if _has_advanced_blending(info):
            note_advanced_blending(program, program.devices[call.args["device"]])
        linked = info.get("pLibraryInfo") or chained(info, "PIPELINE_LIBRARY_CREATE_INFO")
        own = chained(info, "GRAPHICS_PIPELINE_LIBRARY_CREATE_INFO")
        if own or each(linked, "pLibraries"):
            parts = (
                names
                for part, names in _LIBRARY_PARTS.items()
                if has(own.get("flags"), f"GRAPHICS_PIPELINE_LIBRARY_{part}_BIT_EXT")
            )
            prefixes = tuple(name for names in parts for name in names)
            state = {name: value for name, value in state.items() if name.startswith(prefixes)}
            dynamic = {name for name in dynamic if name.startswith(prefixes)}
        for library in (known.pipelines.get(n, UNKNOWN) for n in each(linked, "pLibraries")):
            shaders, state = shaders + library.shaders, state | library.state
            dynamic, unseen = dynamic | library.dynamic, unseen + library.unseen
        known.pipelines[handle] = Pipeline(shaders, state, dynamic, unseen)


@lowers("DestroyShaderModule", "DestroyPipeline", "DestroyShaderEXT")
def _destroy(program: Program, call: Call) -> None:
    known = program.part(Pipelines)
    known.modules.pop(call.args.get("shaderModule", 0), None)
    known.pipelines.pop(call.args.get("pipeline", 0), None)
    if known.shaders.pop(call.args.get("shader", 0), None):
        known.combinations.clear()


def _unseen(info: Args) -> tuple[str, ...]:
    flags = number(chained(info, "PIPELINE_CREATE_FLAGS_2_CREATE_INFO").get("flags", info.get("flags")))
    in_memory = any(has(flags, f"PIPELINE_CREATE_2_DESCRIPTOR_{kind}_BIT_EXT") for kind in ("BUFFER", "HEAP"))
    return (DESCRIPTORS_IN_MEMORY,) * in_memory


def _has_advanced_blending(info: Args) -> bool:
    targets = each(info.get("pColorBlendState") or {}, "pAttachments")
    return any(target["blendEnable"] and str(target.get("colorBlendOp")).endswith("_EXT") for target in targets)


def note_advanced_blending(program: Program, device: Device) -> None:
    """Such draws need a barrier between them if they cover the same sample, which is not known."""
    if "advancedBlendCoherentOperations" not in device.features:
        program.notes.unchecked["the order of draws whose advanced blending is not coherent"] += 1


def _state_of(info: Args) -> State:
    state: State = {}
    if vertices := info.get("pVertexInputState"):
        divisors = each(chained(vertices, "PIPELINE_VERTEX_INPUT_DIVISOR_STATE_CREATE_INFO"), "pVertexBindingDivisors")
        state["VERTEX_INPUT"] = streams_of(vertices, {each["binding"] for each in divisors if each["divisor"] != 1})
    if raster := info.get("pRasterizationState"):
        state["RASTERIZER_DISCARD_ENABLE"] = raster["rasterizerDiscardEnable"]
    if tests := info.get("pDepthStencilState"):
        faces = tests["front"], tests["back"]
        state |= {
            "DEPTH_TEST_ENABLE": tests["depthTestEnable"],
            "DEPTH_WRITE_ENABLE": tests["depthWriteEnable"],
            "DEPTH_BOUNDS_TEST_ENABLE": tests["depthBoundsTestEnable"],
            "DEPTH_IN_ORDER": has(tests.get("flags"), _IN_ORDER.format("DEPTH")),
            "STENCIL_IN_ORDER": has(tests.get("flags"), _IN_ORDER.format("STENCIL")),
            "STENCIL_TEST_ENABLE": tests["stencilTestEnable"],
            "STENCIL_FACES": {"front": faces[0], "back": faces[1]},
            "STENCIL_OP": tuple(map(changes_stencil, faces)),
            "STENCIL_WRITE_MASK": tuple(bool(number(face["writeMask"])) for face in faces),
        }
    if blend := info.get("pColorBlendState"):
        targets = each(blend, "pAttachments")
        state |= {
            "COLOR_WRITE_MASK": tuple(bool(number(target["colorWriteMask"])) for target in targets),
            "COLOR_BLEND_ENABLE": tuple(target["blendEnable"] for target in targets),
            "COLOR_WRITE_ENABLE": tuple(each(chained(blend, "PIPELINE_COLOR_WRITE_CREATE_INFO"), "pColorWriteEnables")),
            "COLOR_IN_ORDER": bool(number(blend.get("flags"))),
            "LOGIC_OP_ENABLE": blend["logicOpEnable"],
        }
    return state


def changes_stencil(face: Args) -> bool:
    return any(face[name] != "VK_STENCIL_OP_KEEP" for name in ("failOp", "passOp", "depthFailOp"))


def streams_of(info: Args, with_divisor: Container[int]) -> tuple[Stream, ...]:
    """Of a pipeline's vertex input state, or of `vkCmdSetVertexInputEXT`."""
    streams = []
    for binding in each(info, "pVertexBindingDescriptions"):
        own = [a for a in each(info, "pVertexAttributeDescriptions") if a["binding"] == binding["binding"]]
        if own:
            first, end = (
                min(a["offset"] for a in own),
                max(a["offset"] + format_of(a["format"])[1].block_bytes for a in own),
            )
            per_instance = binding["inputRate"] == "VK_VERTEX_INPUT_RATE_INSTANCE"
            has_divisor = per_instance and (binding["binding"] in with_divisor or binding.get("divisor", 1) != 1)
            streams.append(Stream(binding["binding"], binding["stride"], first, end, per_instance, has_divisor))
    return tuple(streams)
