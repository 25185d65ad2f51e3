"""Writes down a program's Vulkan calls, through a layer that does no reasoning of its own.

`generator` and `layer` are the layer's source, which `build` compiles when the package is installed. `launch` runs a
program under it, and `packing` makes one recording of what its processes wrote.
"""
