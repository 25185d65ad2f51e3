"""Streams of Vulkan calls in the shape of GFXReconstruct's JSON Lines: built by hand, generated, and mutated.

generate   programs that are right by construction, on up to four queues
tracker    their synchronization, by a means that is drawn each time
mutations  any stream with a barrier, wait or dependency weakened, or with a call changed, lost or moved

A failure keeps the generator's choices in `x-tape`, which is what shrinks, and the calls in `x-calls`.
"""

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
