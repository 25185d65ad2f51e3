"""The names that users import from `syncproof`."""

from syncproof.authoring.access import OVERWRITE, READ, READ_WRITE, SAMPLE, WRITE, Access
from syncproof.authoring.arrays import Readback, Upload
from syncproof.authoring.errors import TaskError, ValidationError, VerificationError
from syncproof.authoring.execution import Frame
from syncproof.authoring.geometry import Boxes, Instance, Triangles
from syncproof.authoring.glsl import struct
from syncproof.authoring.gpu import Gpu
from syncproof.authoring.graph import TaskGraph
from syncproof.authoring.heads import Address, Constant, Head, ImageId, ImageIndex, Pointer, Slot
from syncproof.authoring.interface import TaskInterface
from syncproof.authoring.objects import AccelerationStructure, Buffer, External, Image, Sampler, Swapchain
from syncproof.authoring.options import GraphOptions
from syncproof.authoring.pipelines import HitGroup
from syncproof.authoring.rendering import Target
from syncproof.authoring.shaders import GLSL_HEADER, SLANG_HEADER, Slang, to_spirv
from syncproof.authoring.tasks import Task
from syncproof.authoring.views import View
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
