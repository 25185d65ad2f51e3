"""Draws that the stencil test keeps to different pixels, whatever the stencil image holds.

A fragment shader with early tests does not run where they fail (`fragops-shader`). If it writes a storage image only at
its own pixel, it cannot meet a draw whose test passes for other values, unless the stencil is written in between.
"""

import operator
from collections.abc import Callable
from functools import cache
from typing import Any

from ..trace.findings import Fault, is_race
from .commands import CommandBuffer, records
from .launches import OwnPixels
from .values import Args, has, number, word

_WHERE = "that the shader may write any pixel that passes the stencil test"
_FACES = ("front", "back")
_FIELDS = {"compareOp": "STENCIL_OP", "compareMask": "STENCIL_COMPARE_MASK", "reference": "STENCIL_REFERENCE"}
_COMPARISONS: dict[str, Callable[[int, int], bool]] = {
    "NEVER": lambda *_: False,
    "LESS": operator.lt,
    "EQUAL": operator.eq,
    "LESS_OR_EQUAL": operator.le,
    "GREATER": operator.gt,
    "NOT_EQUAL": operator.ne,
    "GREATER_OR_EQUAL": operator.ge,
    "ALWAYS": lambda *_: True,
}
_UNLIKE_PIXELS = {
    *(f"{source}FragmentShadingRate" for source in ("pipeline", "primitive", "attachment")),
    *("shadingRateImage", "fragmentDensityMap", "multisampledRenderToSingleSampled"),
}
"""Features with which a fragment may not be one pixel with one stencil value."""


@records("SetStencilCompareMask", "SetStencilReference")
def set_stencil_test(buffer: CommandBuffer, args: Args) -> None:
    for face in _FACES:
        if has(args["faceMask"], f"STENCIL_FACE_{face.upper()}_BIT"):
            buffer.bound.stencil.update(((face, field), args[field]) for field in _FIELDS.keys() & args.keys())


def own_pixels(buffer: CommandBuffer) -> OwnPixels | None:
    """Of the present draw, if its stencil test is all that need be known."""
    instance, bound = buffer.instance, buffer.bound
    if not (instance and instance.stencil and bound.raster and bound.raster.stencil == (True, False)):
        return None
    is_flat = instance.area.layers == 1 and not instance.area.views and not instance.stencil.view.image.is_multisampled
    if not is_flat or _UNLIKE_PIXELS & instance.device.features:
        return None
    pipeline = bound.graphics.pipeline
    fixed = pipeline.state.get("STENCIL_FACES", {})
    tests = {
        tuple(
            bound.stencil.get((face, field)) if state in pipeline.dynamic else fixed.get(face, {}).get(field)
            for field, state in _FIELDS.items()
        )
        for face in _FACES
    }
    if any(None in test for test in tests):
        return None
    return OwnPixels(*_passing(frozenset(tests)), instance.stencil_writes)


@cache
def _passing(tests: frozenset[tuple[Any, ...]]) -> tuple[str, int]:
    """The words differ for different tests, so an engine does not take one draw's write to stand for the other's."""
    words, values = [], 0
    for name, mask, reference in sorted((word(op, "COMPARE_OP"), number(a), number(b)) for op, a, b in tests):
        mask &= 0xFF
        words.append(f"{name} with the reference {reference & mask} and the mask {mask}")
        values |= sum(_COMPARISONS[name](reference & mask, value & mask) << value for value in range(256))
    return f"{_WHERE} {', or '.join(words)}", values


def are_apart(fault: Fault) -> bool:
    earlier, later = fault.earlier, fault.later
    if not (earlier and later and earlier.mode and later.mode and earlier.step.stencil and later.step.stencil):
        return False
    (writes, values), (writes_by_then, others) = earlier.step.stencil, later.step.stencil
    return (
        is_race(fault.rule)
        and all(mode.assumes.startswith(_WHERE) for mode in (earlier.mode, later.mode))
        and earlier.resource is later.resource
        and earlier.context is later.context
        and (earlier.step.instance, earlier.step.subpass, writes)
        == (later.step.instance, later.step.subpass, writes_by_then)
        and not values & others
    )
