"""The names that users import from `syncproof`."""

from syncproof.authoring.commands.arrays import Readback, Upload
from syncproof.authoring.commands.interface import TaskInterface
from syncproof.authoring.commands.rendering import Target
from syncproof.authoring.data.glsl import struct
from syncproof.authoring.declaring.geometry import Boxes, Instance, Triangles
from syncproof.authoring.declaring.options import GraphOptions
from syncproof.authoring.declaring.tasks import Task
from syncproof.authoring.device.objects import AccelerationStructure, Buffer, External, Image, Sampler, Swapchain
from syncproof.authoring.errors import TaskError, ValidationError, VerificationError
from syncproof.authoring.gpu import Gpu
from syncproof.authoring.graph import TaskGraph
from syncproof.authoring.running.execution import Frame
from syncproof.authoring.shaders.heads import Address, Constant, Head, ImageId, ImageIndex, Pointer, Slot
from syncproof.authoring.shaders.pipelines import HitGroup
from syncproof.authoring.shaders.sources import GLSL_HEADER, SLANG_HEADER, Slang, to_spirv
from syncproof.authoring.uses.access import OVERWRITE, READ, READ_WRITE, SAMPLE, WRITE, Access
from syncproof.authoring.uses.views import View
from syncproof.runtime import DeviceLost, Generations, Refused, Rejected, Stale, Suspended, TimedOut, Token
from syncproof.vulkan.api import VulkanError
from syncproof.vulkan.pipelines import Blend, DepthBias, Stencil, VertexAttribute
from syncproof.vulkan.swapchain import headless, xlib
from syncproof_model.documents import InvalidInput, Queue, Topology, Unavailable

__all__ = [
    "GLSL_HEADER",
    "OVERWRITE",
    "READ",
    "READ_WRITE",
    "SAMPLE",
    "SLANG_HEADER",
    "WRITE",
    "AccelerationStructure",
    "Access",
    "Address",
    "Blend",
    "Boxes",
    "Buffer",
    "Constant",
    "DepthBias",
    "DeviceLost",
    "External",
    "Frame",
    "Generations",
    "Gpu",
    "GraphOptions",
    "Head",
    "HitGroup",
    "Image",
    "ImageId",
    "ImageIndex",
    "Instance",
    "InvalidInput",
    "Pointer",
    "Queue",
    "Readback",
    "Refused",
    "Rejected",
    "Sampler",
    "Slang",
    "Slot",
    "Stale",
    "Stencil",
    "Suspended",
    "Swapchain",
    "Target",
    "Task",
    "TaskError",
    "TaskGraph",
    "TaskInterface",
    "TimedOut",
    "Token",
    "Topology",
    "Triangles",
    "Unavailable",
    "Upload",
    "ValidationError",
    "VerificationError",
    "VertexAttribute",
    "View",
    "VulkanError",
    "headless",
    "struct",
    "to_spirv",
    "xlib",
]
