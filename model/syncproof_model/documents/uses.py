"""What makes a use valid, and what it means in single stages, single accesses and cells."""

from functools import lru_cache
from itertools import combinations
from typing import Literal

import msgspec

from ..tables.accesses import Kind, access_scope, applies_to, is_write
from ..tables.layouts import allows, for_aspect
from ..tables.names import Mask, short_mask, short_name
from ..tables.stages import HOST, STRUCTURE_BUILD
from .errors import InvalidInput
from .graph import Resource, Use
from .ranges import Spans, aspect_at, aspects_of, cell_count, common_spans, spans_of

# Members of SHADER_READ and SHADER_WRITE that a use makes only when it names them itself.
_ONLY_WHEN_NAMED = {
    "SHADER_TILE_ATTACHMENT_READ_QCOM",
    "SHADER_TILE_ATTACHMENT_WRITE_QCOM",
    "SHADER_BINDING_TABLE_READ",
}


class Mode(msgspec.Struct, frozen=True, eq=False):
    """How a use touches memory, apart from where. Uses that say the same share one, so it hashes by identity."""

    stage: str
    access: Mask
    """Short names, as declared; they may be groups."""
    layout: str | None
    aspects: Mask
    concurrent: bool
    stages: frozenset[str]
    """The single stages in which it runs."""
    reads: frozenset[Kind]
    writes: frozenset[Kind]
    needs_contents: bool
    """False for a write that replaces its whole range."""
    clears: bool = False
    attachment: Literal["", "load", "draw", "input", "store"] = ""
    """The part that it plays in a render pass instance."""
    leaves: Literal["contents", "nothing", "as they were"] = "contents"
    """What a write leaves in its cells. A store that does not care leaves nothing."""
    any_layout: bool = False
    assumes: str = ""
    """The bound that stands in for a range that is not known exactly."""
    loose: str = ""
    """Why even the bound says too little to call a conflict a violation."""
    sees_available: bool = False
    """Its writes need earlier writes only to be available, and not visible."""
    atomic: bool = False
    across_stages: bool = False
    """A concurrent write that is the twin of every other."""

    @property
    def twins(self) -> object:
        """Equal for uses that need no order with each other; None for most."""
        if self.atomic or not self.concurrent:
            return "atomic" if self.atomic else None
        return "any write" if self.across_stages else (self.stage, frozenset(self.access))


def why_not_twins(one: Mode | None, other: Mode | None) -> str:
    """A clause for a finding between two uses of one resource, if both are `concurrent`."""
    if not (one and other and one.concurrent and other.concurrent) or one.twins == other.twins:
        return ""
    if not (one.writes and other.writes):
        return "; both are concurrent, but one only reads, so they are not twins"
    differ = "stages" if one.stage != other.stage else "accesses"
    return (
        f"; both are concurrent, but their {differ} differ, so they are not twins"
        " unless the graph says `concurrent_across_stages`"
    )


class ResolvedUse(msgspec.Struct, frozen=True, gc=False):
    resource: int
    """A position in the graph's resources."""
    spans: Spans
    mode: Mode
    previous: bool = False


def resolve_use(use: Use, position: int, resource: Resource, *, across_stages: bool = False) -> ResolvedUse:
    """`use` of the resource at `position`. Raises `ValueError` if it is not valid."""
    spans = spans_of(resource, use)
    partial = use.partial
    if resource.kind == "acceleration_structure":
        whole = ((0, cell_count(resource)),)
        spans, partial = whole, partial or spans != whole
    if use.previous and resource.lifetime != "double_buffered":
        raise InvalidInput(f"{resource.id!r} is not double-buffered, so it has no previous copy")
    aspects = (use.aspects and short_mask("aspect", use.aspects)) or aspects_of(resource)
    mode = _mode(use.stage, use.access, use.layout, aspects, use.concurrent, partial, use.clears, resource.kind)
    if across_stages and mode.concurrent and mode.writes:
        mode = _across_stages(mode)
    return ResolvedUse(position, spans, mode, use.previous)


@lru_cache(maxsize=4096)
def _across_stages(mode: Mode) -> Mode:
    return msgspec.structs.replace(mode, across_stages=True)


@lru_cache(maxsize=4096)
def _mode(
    stage: str,
    access: Mask,
    layout: str | None,
    aspects: Mask,
    concurrent: bool,
    partial: bool,
    clears: bool,
    kind: str,
) -> Mode:
    stage, access = short_name("stage", stage), short_mask("access", access)
    if not access:
        raise InvalidInput("a use needs at least one access")
    for name in access:
        if not access_scope((stage,), (name,)):
            raise InvalidInput(f"the stage {stage} never makes the access {name}")
        if kind != "domain" and not applies_to(name, aspects):
            raise InvalidInput(f"{name} cannot be made to this {'/'.join(aspects).lower() + ' ' * bool(aspects)}{kind}")
    if stage == HOST and kind not in ("buffer", "domain"):
        raise InvalidInput("the host can use buffers and domains only")
    if layout is not None:
        if not aspects:
            raise InvalidInput("only an image has a layout")
        layout = short_name("layout", layout)
        if not all(allows(layout, aspect, access) for aspect in aspects):
            raise InvalidInput(f"the layout {layout} does not allow {'|'.join(access)} on {'/'.join(aspects)}")

    kinds = {k for k in access_scope((stage,), access) if k[1] in access or k[1] not in _ONLY_WHEN_NAMED}
    if stage == STRUCTURE_BUILD:  # a barrier on that stage covers copies too, but a build is no copy
        kinds = {k for k in kinds if k[0] == stage}
    if layout is not None:
        kinds = {k for k in kinds if all(allows(layout, aspect, (k[1],)) for aspect in aspects)}
    writes = frozenset(k for k in kinds if is_write(k[1]))
    reads = frozenset(kinds - writes)
    stages = frozenset(stage for stage, _ in kinds)
    if clears and (partial or concurrent or not writes):
        raise InvalidInput("a use that `clears` writes all of its region, so it is neither `partial` nor `concurrent`")
    needs_contents = bool(reads or partial or concurrent) and not clears
    return Mode(stage, access, layout, aspects, concurrent, stages, reads, writes, needs_contents, clears)


def require_one_layout(uses: tuple[ResolvedUse, ...], resources: tuple[Resource, ...]) -> None:
    """No barrier of the plan runs inside a task, so all its uses of a subresource share one layout."""
    by_image: dict[tuple[int, bool], list[ResolvedUse]] = {}
    for use in dict.fromkeys(uses):
        by_image.setdefault((use.resource, use.previous), []).append(use)
    for group in by_image.values():
        image = resources[group[0].resource]
        for pair in combinations(group, 2):
            fixed, other = pair if pair[0].mode.layout else pair[::-1]
            if (layout := fixed.mode.layout) is None:
                continue
            for start, _ in common_spans(fixed.spans, other.spans):
                aspect = aspect_at(image, start)
                same = for_aspect(other.mode.layout or layout, aspect) == for_aspect(layout, aspect)
                if not (same and allows(layout, aspect, other.mode.access)):
                    raise InvalidInput(f"one use of {image.id!r} needs {layout}, and an overlapping one cannot have it")
