"""Reads a program's Vulkan calls from a file: our own recording, or GFXReconstruct's JSON Lines."""

from .call import Call
from .kinds import kind_of
from .recording import Recording, open_recording

__all__ = ["Call", "Recording", "kind_of", "open_recording"]
