"""Streams of Vulkan calls in the shape of GFXReconstruct's JSON Lines: built by hand, generated, and mutated."""

from .commands import Commands
from .dependencies import Dependency
from .passes import Attachment, Subpass, SubpassDependency
from .programs import Program, Use
from .resources import Buffer, Image
from .stream import Batch, Line, Stream, Sync

__all__ = [
    "Attachment",
    "Batch",
    "Buffer",
    "Commands",
    "Dependency",
    "Image",
    "Line",
    "Program",
    "Stream",
    "Subpass",
    "SubpassDependency",
    "Sync",
    "Use",
]
