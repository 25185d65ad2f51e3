"""Reads SPIR-V, and says which memory an entry point can touch.

`binary` cuts a module into instructions, `declarations` reads what stands before the functions, and `functions` cuts
those into blocks. `flow` follows pointers and handles through the code that `constants` leaves reachable, and `module`
puts what it finds in terms of descriptors and push constants, with the offsets that `layout` computes. `bounds` narrows
that down for one draw or dispatch.
"""

from .module import Module
from .results import Binding, DescriptorAccess, EntryPoint, ImageType, Member, PushedUse

__all__ = ["Binding", "DescriptorAccess", "EntryPoint", "ImageType", "Member", "Module", "PushedUse"]
