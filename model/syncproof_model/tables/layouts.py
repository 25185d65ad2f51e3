"""Which accesses each image layout allows (`resources-image-layouts`). The registry has no table of this."""

from functools import lru_cache

from .names import Mask
from .registry import REGISTRY

UNDEFINED = "UNDEFINED"
GENERAL = "GENERAL"
PRESENT_SRC = "PRESENT_SRC"
PRESENT_LAYOUTS = frozenset({PRESENT_SRC, "SHARED_PRESENT"})

NEVER_A_TARGET = frozenset({UNDEFINED, "PREINITIALIZED", "ZERO_INITIALIZED"})
"""No transition may lead to these."""

# Layouts that are spelt for several aspects, and what they mean for each.
_SPLIT = {
    "ATTACHMENT_OPTIMAL": {
        "COLOR": "COLOR_ATTACHMENT_OPTIMAL",
        "DEPTH": "DEPTH_ATTACHMENT_OPTIMAL",
        "STENCIL": "STENCIL_ATTACHMENT_OPTIMAL",
    },
    "READ_ONLY_OPTIMAL": {
        "COLOR": "SHADER_READ_ONLY_OPTIMAL",
        "DEPTH": "DEPTH_READ_ONLY_OPTIMAL",
        "STENCIL": "STENCIL_READ_ONLY_OPTIMAL",
    },
    **{
        name: {"DEPTH": f"DEPTH_{depth}_OPTIMAL", "STENCIL": f"STENCIL_{stencil}_OPTIMAL"}
        for name, depth, stencil in [
            ("DEPTH_STENCIL_ATTACHMENT_OPTIMAL", "ATTACHMENT", "ATTACHMENT"),
            ("DEPTH_STENCIL_READ_ONLY_OPTIMAL", "READ_ONLY", "READ_ONLY"),
            ("DEPTH_READ_ONLY_STENCIL_ATTACHMENT_OPTIMAL", "READ_ONLY", "ATTACHMENT"),
            ("DEPTH_ATTACHMENT_STENCIL_READ_ONLY_OPTIMAL", "ATTACHMENT", "READ_ONLY"),
        ]
    },
}

_ONE_ASPECT = {
    "COLOR_ATTACHMENT_OPTIMAL": "COLOR",
    "DEPTH_ATTACHMENT_OPTIMAL": "DEPTH",
    "DEPTH_READ_ONLY_OPTIMAL": "DEPTH",
    "STENCIL_ATTACHMENT_OPTIMAL": "STENCIL",
    "STENCIL_READ_ONLY_OPTIMAL": "STENCIL",
}

_SAMPLE = {"SHADER_SAMPLED_READ", "INPUT_ATTACHMENT_READ"}
_COLOR = {"COLOR_ATTACHMENT_READ", "COLOR_ATTACHMENT_READ_NONCOHERENT", "COLOR_ATTACHMENT_WRITE"}
_TEST = {"DEPTH_STENCIL_ATTACHMENT_READ", "COLOR_ATTACHMENT_READ"}  # a resolve makes the colour accesses
_DEPTH = _TEST | {"DEPTH_STENCIL_ATTACHMENT_WRITE", "COLOR_ATTACHMENT_WRITE"}
_STORAGE = {"SHADER_STORAGE_READ", "SHADER_STORAGE_WRITE"}

_ALLOWED = {
    "COLOR_ATTACHMENT_OPTIMAL": _COLOR,
    "DEPTH_ATTACHMENT_OPTIMAL": _DEPTH,
    "STENCIL_ATTACHMENT_OPTIMAL": _DEPTH,
    "DEPTH_READ_ONLY_OPTIMAL": _TEST | _SAMPLE,
    "STENCIL_READ_ONLY_OPTIMAL": _TEST | _SAMPLE,
    "SHADER_READ_ONLY_OPTIMAL": _SAMPLE,
    "TRANSFER_SRC_OPTIMAL": {"TRANSFER_READ"},
    "TRANSFER_DST_OPTIMAL": {"TRANSFER_WRITE"},
    "ATTACHMENT_FEEDBACK_LOOP_OPTIMAL": _COLOR | _DEPTH | _SAMPLE,
    "RENDERING_LOCAL_READ": _COLOR | _DEPTH | _STORAGE | {"INPUT_ATTACHMENT_READ"},
    "FRAGMENT_SHADING_RATE_ATTACHMENT_OPTIMAL": {"FRAGMENT_SHADING_RATE_ATTACHMENT_READ"},
    "FRAGMENT_DENSITY_MAP_OPTIMAL": {"FRAGMENT_DENSITY_MAP_READ"},
    "VIDEO_DECODE_DST": {"VIDEO_DECODE_WRITE"},
    "VIDEO_DECODE_DPB": {"VIDEO_DECODE_READ", "VIDEO_DECODE_WRITE"},
    "VIDEO_ENCODE_SRC": {"VIDEO_ENCODE_READ"},
    "VIDEO_ENCODE_DPB": {"VIDEO_ENCODE_READ", "VIDEO_ENCODE_WRITE"},
    "VIDEO_ENCODE_QUANTIZATION_MAP": {"VIDEO_ENCODE_READ"},
}


def for_aspect(layout: str, aspect: str) -> str:
    """The one name of `layout` for `aspect`. Two spellings are the same layout when this agrees."""
    return _SPLIT[layout].get(aspect, layout) if layout in _SPLIT else layout


def is_same_layout(one: str, other: str | None, aspect: str) -> bool:
    return one == other or for_aspect(one, aspect) == for_aspect(other or "", aspect)


def suits(layout: str, aspect: str) -> bool:
    """Whether `aspect` can be in `layout` at all: a colour image is never a depth attachment."""
    return aspect in _SPLIT[layout] if layout in _SPLIT else _ONE_ASPECT.get(layout, aspect) == aspect


@lru_cache(maxsize=4096)
def allows(layout: str, aspect: str, accesses: Mask) -> bool:
    """Whether all of `accesses` may be made in `layout`. A group such as `SHADER_READ` needs one member allowed."""
    if layout in (GENERAL, "SHARED_PRESENT"):
        return True
    allowed = _ALLOWED.get(for_aspect(layout, aspect), set()) if suits(layout, aspect) else set()
    return all(not allowed.isdisjoint((access, *REGISTRY.accesses[access].members)) for access in accesses)
