"""Mends a dependency within one queue: widens the nearest barrier entry, or adds one."""

from bisect import bisect_left

from msgspec.structs import replace

from ...documents import Barrier, Edit, InvalidInput, Place, Region, Resource
from ...documents.ranges import Span, cell_count, merge_spans, regions_of, spans_of
from ...tables.accesses import access_scope, can_make, is_write
from ...tables.names import Mask
from ...tables.stages import ALL_COMMANDS, first_scope, named_stages, second_scope
from ..events import Access
from ..search import Finding
from .draft import Draft, Spot, position

_LOOK_BACK = 32
"""How many entries before an access are candidates for the nearest."""

_PARTS = (
    ("src_stages", "src_access"),
    ("dst_stages", "dst_access"),
    ("resource", "previous", "bytes", "mips", "layers", "aspects"),
    ("old_layout", "new_layout"),
    ("src_family", "dst_family"),
)


def repair_on_queue(draft: Draft, finding: Finding, gap: Place, *, everywhere: bool, anew: bool) -> list[Edit]:
    """`gap` is where a new barrier call would go. With `everywhere`, a new entry is a global one.

    With `anew`, no entry of the plan is widened unless it is itself one of the two accesses.
    """
    earlier, later = finding.earlier, finding.later
    assert earlier and later
    if earlier.time == later.time or later.role.actor == "acquire":
        return []
    if earlier.alias and earlier.role.mode and earlier.role.writes and _names_part_of_an_image(draft, finding):
        chained = holding_back(waiting_for(Barrier(), earlier), later, memory=True)
        if edits := draft.insert(gap, chained):
            return edits
    if later.entry is not None:
        spot = draft.spot_of(later)
        if earlier.role.mode:
            return draft.set_entry(spot, waiting_for(draft.entry(spot), earlier))
        return draft.set_entry(spot, with_stages(draft.entry(spot), "src", onward_from(draft, earlier)))
    if earlier.entry is not None and earlier.role.actor != "release":
        spot = draft.spot_of(earlier)
        return draft.set_entry(spot, holding_back(draft.entry(spot), later, memory=True))

    resource = draft.resource(finding)
    nearest = None if anew else nearest_entry(draft, finding)
    reusable = [spot for spot in draft.new_entries(gap) if _serves(draft.entry(spot), resource, finding)]
    if nearest or reusable:
        spot = Spot(nearest) if nearest else reusable[0]
        return draft.set_entry(spot, mended(draft.entry(spot), resource, finding))
    entries = entries_over(draft, finding, finding.spans) if earlier.role.writes and not everywhere else [Barrier()]
    return [edit for entry in entries for edit in draft.insert(gap, mended(entry, resource, finding))]


def _names_part_of_an_image(draft: Draft, finding: Finding) -> bool:
    """Between aliases, a barrier on an image counts only if it names all of it. A global one always does."""
    assert finding.later
    resource = draft.resource(finding)
    if finding.later.entry is None:
        return bool(resource.format)
    return cells_of(resource, draft.entry(draft.spot_of(finding.later))) != [(0, cell_count(resource))]


def nearest_entry(draft: Draft, finding: Finding) -> Place | None:
    """Of the plain entries between two uses that name their resource or none, the one that lacks least."""
    earlier, later = finding.earlier, finding.later
    assert earlier and later and later.step
    if later.step.packets not in draft.lists:
        return None
    resource, queue = draft.resource(finding), draft.queue_ids[later.role.queue]
    same_frame = earlier.step and earlier.step.frame == later.step.frame
    start = position(draft.after(earlier)) if same_frame else (0, 0)
    candidates: list[tuple[int, int, Place]] = []
    for name in (resource.id, None):
        places = draft.entries_naming(later.step.packets, queue, name)
        end = bisect_left(places, position(draft.before(later)), key=position)
        for place in reversed(places[max(end - _LOOK_BACK, bisect_left(places, start, key=position)) : end]):
            entry = draft.entry(Spot(place))
            if _serves(entry, resource, finding):
                lacks = parts_changed(entry, mended(entry, resource, finding))
                candidates.append((lacks, len(candidates), place))
    return min(candidates)[2] if candidates else None


def parts_changed(old: Barrier, new: Barrier) -> int:
    """Of its source, its destination, what it names, its layouts and its families."""
    return sum(any(getattr(old, name) != getattr(new, name) for name in part) for part in _PARTS)


def entries_over(draft: Draft, finding: Finding, spans: list[Span]) -> list[Barrier]:
    """Entries without masks that name exactly these cells of the finding's resource."""
    resource = draft.resource(finding)
    if resource.kind == "domain":
        return [Barrier()]
    return [over(Barrier(resource.id, previous=finding.previous), region) for region in regions_of(resource, spans)]


def over(entry: Barrier, region: Region) -> Barrier:
    return replace(entry, bytes=region.bytes, mips=region.mips, layers=region.layers, aspects=region.aspects)


def cells_of(resource: Resource, entry: Barrier) -> list[Span]:
    try:
        return merge_spans(spans_of(resource, entry))
    except InvalidInput:
        return []


def waiting_for(entry: Barrier, access: Access) -> Barrier:
    """`entry`, with a source that waits for a use and flushes what it writes."""
    mode = access.role.mode
    if mode is None:
        return replace(entry, src_stages=union(entry.src_stages, ALL_COMMANDS))
    if not mode.writes:
        covered = mode.stages <= first_scope(entry.src_stages)
        return entry if covered else replace(entry, src_stages=union(entry.src_stages, (mode.stage,)))
    stages, accesses = _naming(entry.src_stages, entry.src_access, mode.stage, tuple(filter(is_write, mode.access)))
    return replace(entry, src_stages=stages, src_access=accesses)


def holding_back(entry: Barrier, access: Access, *, memory: bool) -> Barrier:
    """`entry`, with a destination that holds back a use and, with `memory`, shows writes to it."""
    mode = access.role.mode
    if mode is None:
        return replace(entry, dst_stages=union(entry.dst_stages, ALL_COMMANDS))
    if not memory:
        covered = mode.stages <= second_scope(entry.dst_stages)
        return entry if covered else replace(entry, dst_stages=union(entry.dst_stages, (mode.stage,)))
    stages, accesses = _naming(entry.dst_stages, entry.dst_access, mode.stage, mode.access)
    return replace(entry, dst_stages=stages, dst_access=accesses)


def _naming(stages: Mask, accesses: Mask, stage: str, wanted: Mask) -> tuple[Mask, Mask]:
    """Masks that select `wanted` in `stage`, with nothing added that they already imply."""
    needed = access_scope((stage,), wanted)
    if not needed <= access_scope(stages, wanted):
        stages = union(stages, (stage,))
    return stages, union(
        accesses, tuple(a for a in wanted if not access_scope((stage,), (a,)) <= access_scope(stages, accesses))
    )


def _serves(entry: Barrier, resource: Resource, finding: Finding) -> bool:
    """Whether widening `entry` could give the dependency without changing a layout or an owner."""
    if entry.old_layout != entry.new_layout or entry.src_family != entry.dst_family:
        return False
    if entry.resource is None:
        return True
    if entry.resource != resource.id or entry.previous != finding.previous:
        return False
    return len(regions_of(resource, cells_of(resource, entry) + finding.spans)) == 1


def mended(entry: Barrier, resource: Resource, finding: Finding) -> Barrier:
    assert finding.earlier and finding.later
    memory = bool(finding.earlier.role.writes)
    if memory and entry.resource:
        named = cells_of(resource, entry)
        if merge_spans(named + finding.spans) != named:
            entry = over(entry, regions_of(resource, named + finding.spans)[0])
    return holding_back(waiting_for(entry, finding.earlier), finding.later, memory=memory)


def onward_from(draft: Draft, access: Access) -> Mask:
    """Stages that a source mask or a signal can name, so that it waits for `access`."""
    if access.role.mode:
        return (access.role.mode.stage,)
    if access.role.actor not in ("transition", "acquire"):
        return ALL_COMMANDS
    onward = draft.entry(draft.spot_of(access)).dst_stages
    return tuple(stage for stage in onward if named_stages([stage]) - {"HOST"})[:1] or ALL_COMMANDS


def with_stages(entry: Barrier, side: str, stages: Mask) -> Barrier:
    return replace(entry, **{f"{side}_stages": union(getattr(entry, f"{side}_stages"), stages)})


def only_possible(entry: Barrier, side: str, stages: Mask) -> Barrier:
    """`entry` with these stages on one side, and without the accesses that they cannot make."""
    accesses = tuple(access for access in getattr(entry, f"{side}_access") if can_make(stages, access))
    return replace(entry, **{f"{side}_stages": stages, f"{side}_access": accesses})


def union(mask: Mask, more: Mask) -> Mask:
    both = tuple(dict.fromkeys(mask + more))
    return ALL_COMMANDS if more == ALL_COMMANDS and "HOST" not in both else both
