"""The layout in which each use finds its image."""

from collections.abc import Collection
from functools import lru_cache

from syncproof_model.documents import Mode
from syncproof_model.tables.layouts import GENERAL, allows

from .options import LayoutPolicy
from .usage import Usage, usage_of

_OPTIMAL = (
    "SHADER_READ_ONLY_OPTIMAL",
    "TRANSFER_SRC_OPTIMAL",
    "TRANSFER_DST_OPTIMAL",
    "COLOR_ATTACHMENT_OPTIMAL",
    "DEPTH_STENCIL_READ_ONLY_OPTIMAL",
    "DEPTH_STENCIL_ATTACHMENT_OPTIMAL",
)
"""None of these needs an extension or a feature."""


@lru_cache(maxsize=4096)
def choose_layouts(modes: frozenset[Mode], policy: LayoutPolicy) -> dict[Mode, str]:
    """A layout for each way in which one image is used.

    The policy `fewest` gives all reads one layout, so that readers never wait for each other, and does not leave a
    layout that allows the next use. An image that needs `GENERAL` for anything therefore stays in it.
    """
    chosen = {mode: GENERAL if policy == "general" else shared_layout([mode]) for mode in modes}
    if policy == "fewest":
        reads = [mode for mode in modes if not mode.writes and not mode.layout]
        chosen |= dict.fromkeys(reads, shared_layout(reads))
        if GENERAL in chosen.values():
            chosen = dict.fromkeys(modes, GENERAL)
    return {mode: mode.layout or layout for mode, layout in chosen.items()}


@lru_cache(maxsize=4096)
def has_alternatives(modes: frozenset[Mode]) -> bool:
    """Whether, under the policy `fewest`, a use of the image could also do with the layout of another."""
    chosen = choose_layouts(modes, "fewest")
    return any(
        layout != chosen[mode] and allows_all(layout, aspect, usage_of(mode, None))
        for mode in modes
        for aspect in mode.aspects
        for layout in chosen.values()
    )


def shared_layout(modes: Collection[Mode]) -> str:
    """The best layout that all of `modes` can have together."""
    if named := [mode.layout for mode in modes if mode.layout]:
        return min(named)
    for layout in _OPTIMAL:
        if all(allows_all(layout, aspect, usage_of(mode, None)) for mode in modes for aspect in mode.aspects):
            return layout
    return GENERAL


def layout_of_piece(modes: Collection[Mode], aspect: str, preferred: str) -> str:
    """The layout of a subresource that one task uses in several ways."""
    fits = all(not mode.layout and allows_all(preferred, aspect, usage_of(mode, None)) for mode in modes)
    return preferred if fits else shared_layout(modes)


@lru_cache(maxsize=4096)
def allows_all(layout: str, aspect: str, usage: Usage) -> bool:
    """Whether `layout` allows the accesses as they are declared, and every member of a group among them."""
    return allows(layout, aspect, (*usage.access, *sorted(access for _, access in usage.kinds)))
