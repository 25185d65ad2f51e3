"""Writes down a program's Vulkan calls, through a layer that does no reasoning of its own.

`generator` and `layer` are the layer's source, which `build` compiles when the package is installed. `launch` runs a
program under it, and `packing` makes one recording of what its processes wrote. Each process writes to a mapped file,
which outlives a kill. `generator/policy.py` holds all that Khronos' registry does not say.

The compiler is `ziglang`, which pip fetches for the build alone. `SYNCPROOF_PLATFORM=win_amd64 python -m build --wheel`
makes another platform's wheel.
"""
