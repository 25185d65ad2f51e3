"""Mends layouts and ownership: adds the transition or transfer that is missing, or corrects the one that is wrong.

A new entry gets masks for the accesses beside it. The next round of repairs widens them for any others.
"""

from collections.abc import Sequence

from msgspec.structs import replace

from ...documents import Barrier, Edit, Place, Resource
from ...documents.ranges import Span, aspect_at, common_spans, merge_spans, regions_of
from ...plans.steps import Step
from ...tables.layouts import GENERAL, NEVER_A_TARGET, PRESENT_SRC, UNDEFINED, allows
from ..cells import Pending
from ..events import Access
from ..search import Finding
from .barrier_repairs import cells_of, entries_over, holding_back, onward_from, over, waiting_for, with_stages
from .draft import Draft, Spot, position
from .wait_repairs import leading_to, wait_for_step


def repair_layout(draft: Draft, finding: Finding) -> list[Edit]:
    """`layout.use`, `layout.old` and `layout.final`; and an alias that was not restarted from `UNDEFINED`."""
    later, actual = finding.later, finding.layout or UNDEFINED
    resource = draft.resource(finding)
    if later and later.entry is not None:
        spot = draft.spot_of(later)
        if cells_of(resource, draft.entry(spot)) == merge_spans(finding.spans):
            return _set_old_layout(draft, spot, actual)
    wanted = wanted_layout(draft, finding, later)
    last_write = next((access for access in finding.history if access.role.actor == "transition"), None)
    if last_write and last_write.step and len(finding.history) == 1 and not last_write.alias:
        spot = draft.spot_of(last_write)  # nothing has used the layout that it leads to
        if cells_of(resource, draft.entry(spot)) == merge_spans(finding.spans):
            return draft.set_entry(spot, replace(draft.entry(spot), new_layout=wanted))
    gap = draft.before(later) if later else _end_of_frame(draft, finding, finding.owner)
    if gap is None:
        return []
    edits = []
    for entry in entries_over(draft, finding, finding.spans):
        entry = _between(draft, replace(entry, old_layout=actual, new_layout=wanted), finding.history, later, gap)
        edits += draft.insert(gap, entry)
    return edits


def repair_discard(draft: Draft, finding: Finding) -> list[Edit]:
    assert finding.loss and finding.loss.layout
    return _set_old_layout(draft, draft.spot_of(finding.loss.culprit), finding.loss.layout)


def repair_ownership(draft: Draft, finding: Finding) -> list[Edit]:
    """`ownership.not-owned` and `ownership.final`: contents must reach a family, and do not."""
    loss, resource = finding.loss, draft.resource(finding)
    pending, owner = (loss.pending, loss.owner) if loss else (finding.pending, finding.owner)
    taker = loss.culprit if loss else None
    if taker and taker.step:
        if taker.role.queue == len(draft.plan.queues):
            return []
        gap: Place | None = draft.before(taker)
        family: int | None = draft.plan.queues[taker.role.queue].family
    else:
        family = _destination(pending) if pending else resource.final.family if resource.final else None
        gap = _end_of_frame(draft, finding, family)
    if gap is None or family is None:
        return []
    if pending:
        acquire = _between(draft, bare(_release_of(draft, resource, pending)), (), taker, gap)
        return draft.insert(gap, acquire) if _destination(pending) == family else []

    edits = []
    for entry in entries_over(draft, finding, finding.spans):
        entry = replace(entry, src_family=owner, dst_family=family)
        actual = loss.layout if loss else finding.layout
        if actual and actual != UNDEFINED and (wanted := wanted_layout(draft, finding, taker, actual)) != actual:
            entry = replace(entry, old_layout=actual, new_layout=wanted)
        if release := _add_release(draft, entry, finding.history, gap):
            edits += release + draft.insert(gap, _between(draft, entry, (), taker, gap))
    return edits


def repair_acquire(draft: Draft, findings: Sequence[Finding]) -> list[Edit]:
    """`ownership.unmatched`: make the two halves agree, or add the release."""
    finding = next((finding for finding in findings if finding.pending), findings[0])
    assert finding.later
    spot, pending = draft.spot_of(finding.later), finding.pending
    if pending:
        return _reconcile(draft, draft.resource(finding), pending, spot)
    assert finding.later.step
    if release := _release_submitted_later(draft, spot, finding.later.step):
        return wait_for_step(draft, release, finding.later.step)
    return _add_release(draft, bare(draft.entry(spot)), finding.history, spot.place)


def _release_submitted_later(draft: Draft, acquire: Spot, step: Step) -> Step | None:
    """Where every acquire has its release, none is missing: this one only lacks the wait for it."""
    entry = bare(draft.entry(acquire))
    halves = [
        p for p in draft.entries_naming(step.packets, None, entry.resource) if bare(draft.entry(Spot(p))) == entry
    ]
    queues = [draft.queue_ids.index(draft.packet(place).queue) for place in halves]
    releases = [(p, q) for p, q in zip(halves, queues, strict=True) if draft.plan.queues[q].family == entry.src_family]
    acquires = [place for place in halves if place not in dict(releases)]
    if len(releases) != len(acquires) or acquire.place not in acquires:
        return None
    place, queue = releases[acquires.index(acquire.place)]
    return Step(step.frame, queue, place.packets, place.packet, place.command)


def _reconcile(draft: Draft, resource: Resource, pending: Pending, spot: Spot) -> list[Edit]:
    """The larger range wins. So do the acquire's new layout, which later uses rely on, and the release's old one."""
    acquire, release = draft.entry(spot), _release_of(draft, resource, pending)
    if pending.release.step:
        region = max(release, acquire, key=lambda entry: sum(end - start for start, end in cells_of(resource, entry)))
        old, new = release.old_layout or acquire.old_layout, acquire.new_layout or release.new_layout
    else:
        region, old, new = release, release.old_layout, release.new_layout
    edits = []
    for half in [draft.spot_of(pending.release), spot] if pending.release.step else [spot]:
        families = {"src_family": release.src_family, "dst_family": acquire.dst_family}
        edits += draft.set_entry(
            half, replace(over(draft.entry(half), region), old_layout=old, new_layout=new, **families)
        )
        edits += _drop_other_pieces(draft, resource, half)
    return edits


def _drop_other_pieces(draft: Draft, resource: Resource, half: Spot) -> list[Edit]:
    """Where half a transfer was made in pieces, `half` now names them all."""
    whole, edits = draft.entry(half), []
    for place in draft.entries_naming(half.place.packets, None, resource.id):
        if place != half.place and position(place) == position(half.place):
            other = draft.entry(Spot(place))
            same_transfer = (other.src_family, other.dst_family) == (whole.src_family, whole.dst_family)
            if same_transfer and common_spans(cells_of(resource, other), tuple(cells_of(resource, whole))):
                edits += draft.record(Edit("remove_barrier", place))
    return edits


def _add_release(draft: Draft, entry: Barrier, history: Sequence[Access], acquire: Place) -> list[Edit]:
    """After the last access in the source family; without one, at the start of that family's first packet."""
    queues = {n for n, queue in enumerate(draft.plan.queues) if queue.family == entry.src_family}
    if own := [access for access in history if access.role.queue in queues and not access.alias]:
        gap = draft.after(max(own, key=lambda access: access.time))
    elif packets := _packets_of_family(draft, acquire.packets, entry.src_family):
        gap = Place(packets[0], 0, packets=acquire.packets)
    else:
        return []
    return draft.insert(gap, _between(draft, entry, history, None, gap))


def _set_old_layout(draft: Draft, spot: Spot, layout: str) -> list[Edit]:
    """In an entry, and in the other half if it is a transfer."""
    entry = draft.entry(spot)
    halves = [spot]
    if entry.src_family != entry.dst_family:
        later = [Spot(place) for place in draft.entries_naming(spot.place.packets, None, entry.resource)]
        later = [other for other in later if position(other.place) > position(spot.place)]
        halves += [other for other in later if bare(draft.entry(other)) == bare(entry)][:1]
    return [edit for half in halves for edit in draft.set_entry(half, replace(draft.entry(half), old_layout=layout))]


def wanted_layout(draft: Draft, finding: Finding, access: Access | None, actual: str | None = None) -> str:
    """What `access` needs. Where it leaves a choice: `actual`, or what the plan's next transition expects."""
    resource = draft.resource(finding)
    final = resource.final.layout if resource.final else None
    if access is None:
        return final or actual or GENERAL
    if access.role.actor == "present":
        return PRESENT_SRC
    mode = access.role.mode
    if mode is None:
        old = draft.entry(draft.spot_of(access)).old_layout
        return old if old and old not in NEVER_A_TARGET else actual or GENERAL
    aspect = aspect_at(resource, finding.spans[0][0])
    expected = _next_old_layout(draft, resource, finding.spans, draft.before(access))
    choices = (mode.layout, expected or final, actual, GENERAL)
    return next(layout for layout in choices if layout and allows(layout, aspect, mode.access))


def _next_old_layout(draft: Draft, resource: Resource, spans: list[Span], start: Place) -> str | None:
    for place in draft.entries_naming(start.packets, None, resource.id):
        entry = draft.entry(Spot(place))
        changes = entry.old_layout != entry.new_layout or (entry.old_layout and entry.src_family != entry.dst_family)
        if changes and position(place) >= position(start) and common_spans(spans, tuple(cells_of(resource, entry))):
            return entry.old_layout
    return None


def _between(draft: Draft, entry: Barrier, history: Sequence[Access], later: Access | None, gap: Place) -> Barrier:
    for access in history:
        if access.step and draft.queue_ids[access.role.queue] == draft.packet(gap).queue:
            entry = (
                waiting_for(entry, access)
                if access.role.mode
                else with_stages(entry, "src", onward_from(draft, access))
            )
    if later and later.role.actor in ("transition", "release"):
        return with_stages(entry, "dst", leading_to(draft, later))
    return holding_back(entry, later, memory=True) if later else entry


def _end_of_frame(draft: Draft, finding: Finding, family: int | None) -> Place | None:
    """The end of the last packet of `family`; or, if any will do, of the queue that used the cells last."""
    name = list(draft.lists)[-2] if finding.frame else "$.packets"
    steps = [access.step for access in finding.history if access.step]
    if family is None and steps and steps[-1].queue < len(draft.plan.queues):
        family = draft.plan.queues[steps[-1].queue].family
    packets = _packets_of_family(draft, name, family)
    return Place(packets[-1], len(draft.lists[name][packets[-1]].commands), packets=name) if packets else None


def _packets_of_family(draft: Draft, packets: str, family: int | None) -> list[int]:
    queues = {queue.id for queue in draft.plan.queues if family in (None, queue.family)}
    return [position for position, packet in enumerate(draft.lists[packets]) if packet.queue in queues]


def _release_of(draft: Draft, resource: Resource, pending: Pending) -> Barrier:
    """Its entry in the plan, or the one that outside work has recorded."""
    if pending.release.step:
        return draft.entry(draft.spot_of(pending.release))
    effect = pending.effect
    assert effect.families
    entry = Barrier(resource.id, old_layout=effect.old_layout, new_layout=effect.new_layout)
    entry = replace(entry, src_family=effect.families[0], dst_family=effect.families[1])
    return over(entry, regions_of(resource, pending.spans)[0])


def _destination(pending: Pending) -> int:
    assert pending.effect.families
    return pending.effect.families[1]


def bare(entry: Barrier) -> Barrier:
    return replace(entry, src_stages=(), src_access=(), dst_stages=(), dst_access=())
