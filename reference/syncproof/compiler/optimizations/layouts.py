"""Choose the layout in which each use finds its image. Any layout that allows the use gives a right plan.

The policy `general` always takes `GENERAL`, and `optimal` the best layout for each use. The default, `fewest`, gives
all reads of an image one layout, so that readers never wait for each other, and does not leave a layout that allows the
next use. An image that needs `GENERAL` for anything therefore stays in it. A layout that the graph names always holds.
"""

from collections.abc import Collection, Iterable, Mapping, Sequence

from syncproof_model.documents import Mode, ResolvedUse, Resource
from syncproof_model.documents.ranges import Span, aspect_at
from syncproof_model.tables.layouts import GENERAL, UNDEFINED, allows

from ..options import LayoutPolicy
from ..usage import Usage, cached, usage_of

_OPTIMAL = (
    "SHADER_READ_ONLY_OPTIMAL",
    "TRANSFER_SRC_OPTIMAL",
    "TRANSFER_DST_OPTIMAL",
    "COLOR_ATTACHMENT_OPTIMAL",
    "DEPTH_STENCIL_READ_ONLY_OPTIMAL",
    "DEPTH_STENCIL_ATTACHMENT_OPTIMAL",
)
"""In the order in which they are tried. None of these needs an extension or a feature."""


class LayoutPlanner:
    def __init__(self, policy: LayoutPolicy) -> None:
        self._policy = policy
        self.flexible: set[str] = set()
        """The images that may turn out to be in a layout that serves a use as well as the planned one."""

    def plan(self, resource: Resource, uses: Iterable[ResolvedUse]) -> Mapping[Mode, str]:
        """A layout for each way in which the graph uses a resource. Empty unless it is an image."""
        if resource.format is None:
            return {}
        modes = frozenset([use.mode for use in uses])
        if self._policy == "fewest" and (resource.initial or resource.final or _has_alternatives(modes)):
            self.flexible.add(resource.id)
        return _layouts_for(modes, self._policy)

    def reconcile(
        self, image: Resource, plan: Mapping[Mode, str], modes_in: Mapping[Span, Sequence[Mode]]
    ) -> Mapping[Span, str | None]:
        """One layout for each range of cells that one task uses in several ways at once."""
        planned = {mode: plan.get(mode) for modes in modes_in.values() for mode in modes}
        disputed = _disputed(planned, modes_in.values())
        agreed = {
            span: _layout_of_cells(modes, aspect_at(image, span[0]), preferred=_common_layout(disputed))
            if modes[0] in disputed
            else planned[modes[0]]
            for span, modes in modes_in.items()
        }
        if self._policy == "fewest" and not set(planned.values()).issuperset(agreed.values()):
            self.flexible.add(image.id)
        return agreed


def layout_to_keep(planned: str, present: Collection[str | None], uses: Sequence[tuple[str, Usage]]) -> str:
    """`planned`, or a layout that the image is already in and that does as well for `uses`, each with its aspect."""
    if planned in present:
        return planned
    for layout in sorted(filter(None, present)):
        if layout != UNDEFINED and all(use.any_layout and _allows(layout, aspect, use) for aspect, use in uses):
            return layout
    return planned


@cached
def _layouts_for(modes: frozenset[Mode], policy: LayoutPolicy) -> dict[Mode, str]:
    chosen = {mode: GENERAL if policy == "general" else _common_layout([mode]) for mode in modes}
    if policy == "fewest":
        reads = [mode for mode in modes if not mode.writes and not mode.layout]
        chosen |= dict.fromkeys(reads, _common_layout(reads))
        if GENERAL in chosen.values():
            chosen = dict.fromkeys(modes, GENERAL)
    return {mode: mode.layout or layout for mode, layout in chosen.items()}


@cached
def _has_alternatives(modes: frozenset[Mode]) -> bool:
    """Whether one use of an image could also do with the layout of another."""
    chosen = _layouts_for(modes, "fewest")
    return any(
        layout != chosen[mode] and _allows(layout, aspect, usage_of(mode, None))
        for mode in modes
        for aspect in mode.aspects
        for layout in chosen.values()
    )


def _disputed(planned: Mapping[Mode, str | None], overlaps: Collection[Sequence[Mode]]) -> set[Mode]:
    """The modes that overlap one with another layout.

    An image view has one layout, so a use that changes it for some of its cells changes it for all, and may thereby
    bring further uses into the dispute.
    """
    disputed = {mode for modes in overlaps if len({planned[mode] for mode in modes}) > 1 for mode in modes}
    while more := {mode for modes in overlaps if not disputed.isdisjoint(modes) for mode in modes} - disputed:
        disputed |= more
    return disputed


def _layout_of_cells(modes: Collection[Mode], aspect: str, preferred: str) -> str:
    fits = all(not mode.layout and _allows(preferred, aspect, usage_of(mode, None)) for mode in modes)
    return preferred if fits else _common_layout(modes)


def _common_layout(modes: Collection[Mode]) -> str:
    """The best layout that all of `modes` can have together."""
    if named := [mode.layout for mode in modes if mode.layout]:
        return min(named)
    for layout in _OPTIMAL:
        if all(_allows(layout, aspect, usage_of(mode, None)) for mode in modes for aspect in mode.aspects):
            return layout
    return GENERAL


@cached
def _allows(layout: str, aspect: str, usage: Usage) -> bool:
    """Whether `layout` allows the accesses as they are declared, and each single access that they stand for."""
    return allows(layout, aspect, (*usage.access, *sorted(access for _, access in usage.kinds)))
