"""Chooses the repair for the findings of one cause."""

from collections.abc import Sequence

from msgspec.structs import replace

from ...documents import HOST_QUEUE, Barrier, Edit, Place
from ...documents.ranges import common_spans, merge_spans
from ...tables.stages import HOST, queue_has_stage
from ...trace.effects import transfer_half
from ..search import Finding
from .barrier_repairs import holding_back, only_possible, repair_on_queue, waiting_for
from .draft import Draft
from .state_repairs import repair_acquire, repair_discard, repair_layout, repair_ownership
from .wait_repairs import repair_across_queues, wait_for_completion, wait_for_step, widen_present

_MOST_ENTRIES = 8
"""For more findings than this, one global barrier is better advice than an entry for each."""
_MOST_PARTS = 1000


def repair(draft: Draft, findings: Sequence[Finding], *, anew: bool = False) -> list[Edit]:
    """Edits `draft`, and returns the edits. State comes before dependencies, since a transition is a barrier too.

    With `anew`, a missing dependency gets a barrier of its own, where it would widen the nearest.
    """
    for finding in findings:
        if not finding.lacks_dependency and not finding.text and (edits := _repair_state(draft, finding, findings)):
            return edits + _repair_other_parts(draft, finding, findings)
    lacking = [finding for finding in findings if finding.lacks_dependency]
    edits = [edit for finding in lacking for edit in _repair_dependency(draft, finding, lacking, anew)]
    return edits or [edit for finding in findings if finding.text for edit in _repair_stated(draft, finding)]


def _repair_other_parts(draft: Draft, first: Finding, findings: Sequence[Finding]) -> list[Edit]:
    """The transition for one subresource tells nothing of the next, so those need not wait for another check."""
    edits: list[Edit] = []
    repaired = list(first.spans)
    for finding in findings[:_MOST_PARTS] if first.rule == "layout.use" else ():
        is_alike = (finding.rule, finding.index, finding.frame) == (first.rule, first.index, first.frame)
        if is_alike and not common_spans(repaired, tuple(finding.spans)):
            edits += repair_layout(draft, finding)
            repaired = merge_spans(repaired + finding.spans)
    return edits


def _repair_state(draft: Draft, finding: Finding, peers: Sequence[Finding]) -> list[Edit]:
    match finding.rule:
        case "layout.use" | "layout.old" | "layout.final":
            return repair_layout(draft, finding)
        case "alias.live" if finding.loss is None:
            return repair_layout(draft, finding)
        case "layout.discarded":
            return repair_discard(draft, finding)
        case "ownership.not-owned" | "ownership.final":
            return repair_ownership(draft, finding)
        case "ownership.unmatched":
            return repair_acquire(draft, [p for p in peers if (p.rule, p.place) == (finding.rule, finding.place)])
    return []


def _repair_dependency(draft: Draft, finding: Finding, peers: Sequence[Finding], anew: bool) -> list[Edit]:
    """A barrier or wait goes before the first symptom of the cause, where that lies between this pair too."""
    earlier, later, first = finding.earlier, finding.later, peers[0]
    assert earlier and later and later.step and first.later and first.later.step
    resource = draft.resource(finding).id
    shares = first.later.role.queue == later.role.queue and earlier.time < first.later.time <= later.time
    anchor = first.later if shares else later
    assert anchor.step
    if is_backwards(finding):
        apart = earlier.role.queue != later.role.queue
        return repair_across_queues(draft, later, earlier, resource, earlier.step) if apart else []
    if earlier.role.actor == "present":
        return []
    if later.role.actor == "present" and (edits := widen_present(draft, earlier, later.step, resource)):
        return edits
    if earlier.role.queue == later.role.queue:
        return repair_on_queue(draft, finding, draft.before(anchor), everywhere=len(peers) > _MOST_ENTRIES, anew=anew)
    if draft.queue_ids[later.role.queue] == HOST_QUEUE and finding.ordered and earlier.step:
        to_host = holding_back(waiting_for(Barrier(), earlier), later, memory=True)
        if edits := draft.insert(draft.after(earlier), to_host):
            return edits
    return repair_across_queues(draft, earlier, later, resource, anchor.step)


def is_backwards(finding: Finding) -> bool:
    """Two uses have no order, and the walk happened to meet the one that is listed later first."""
    earlier, later = finding.earlier, finding.later
    return bool(finding.lacks_dependency and earlier and later and 0 <= later.rank < earlier.rank)


def _repair_stated(draft: Draft, finding: Finding) -> list[Edit]:
    """Findings that come with their own text, where one edit is plainly the answer."""
    place = finding.place
    if finding.steps and finding.about.completion:
        return wait_for_completion(draft, finding.about.completion, finding.steps[0])
    if finding.steps:
        earlier, later = finding.steps
        return wait_for_step(draft, earlier, later) if earlier.queue != later.queue else []
    if finding.rule == "plan.join" and place:
        return draft.record(Edit("set_join", Place(place.packet, packets=place.packets)))
    if finding.rule not in ("barrier.access", "barrier.host-stage", "queue.stage") or not place or place.entry is None:
        return []
    spot = draft.locate(place)
    entry = draft.entry(spot)
    queue = draft.plan.queues[draft.queue_ids.index(draft.packet(spot.place).queue)]
    is_shared = finding.index is not None and draft.graph.resources[finding.index].sharing == "concurrent"
    if finding.rule == "barrier.host-stage" and is_shared and entry.src_family != entry.dst_family:
        return draft.set_entry(spot, replace(entry, src_family=None, dst_family=None, all_stages=False))
    half = transfer_half(entry, queue)
    for side in ("src", "dst"):
        stages = getattr(entry, f"{side}_stages")
        if finding.rule == "barrier.host-stage":
            entry = only_possible(entry, side, tuple(s for s in stages if s != HOST or (side == "dst" and not half)))
        elif entry.all_stages or (half, side) not in (("release", "dst"), ("acquire", "src")):
            entry = only_possible(entry, side, tuple(s for s in stages if queue_has_stage(queue.capabilities, s)))
    return draft.set_entry(spot, entry)
