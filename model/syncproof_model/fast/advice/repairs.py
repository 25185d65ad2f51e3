"""Chooses the repair for the findings of one cause."""

from collections.abc import Sequence

from msgspec.structs import replace

from ...documents import HOST_QUEUE, Barrier, Edit
from ...tables.accesses import can_make
from ...tables.stages import queue_has_stage
from ...trace.effects import transfer_half
from ..search import Finding
from .barrier_repairs import holding_back, repair_on_queue, waiting_for
from .draft import Draft
from .state_repairs import repair_acquire, repair_discard, repair_layout, repair_ownership
from .wait_repairs import repair_across_queues, signal_for, wait_for_completion, wait_for_step, widen_present

_MOST_ENTRIES = 8
"""For more findings than this, one global barrier is better advice than an entry for each."""


def repair(draft: Draft, findings: Sequence[Finding]) -> list[Edit]:
    """Edits `draft`, and returns the edits. State comes before dependencies, since a transition is a barrier too."""
    for finding in findings:
        if not finding.lacks_dependency and not finding.text and (edits := _repair_state(draft, finding, findings)):
            return edits
    lacking = [finding for finding in findings if finding.lacks_dependency]
    edits = [edit for finding in lacking for edit in _repair_dependency(draft, finding, lacking)]
    return edits or [edit for finding in findings if finding.text for edit in _repair_stated(draft, finding)]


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


def _repair_dependency(draft: Draft, finding: Finding, peers: Sequence[Finding]) -> list[Edit]:
    """A barrier or wait goes before the first symptom of the cause, where that lies between this pair too."""
    earlier, later, first = finding.earlier, finding.later, peers[0]
    assert earlier and later and later.step and first.later and first.later.step and finding.index is not None
    resource = draft.graph.resources[finding.index].id
    shares = first.later.role.queue == later.role.queue and earlier.time < first.later.time <= later.time
    anchor = first.later if shares else later
    assert anchor.step
    if earlier.step and later.role.actor == earlier.role.actor == "use" and earlier.rank > later.rank:
        # The pair has no order, and the walk happened to meet it the wrong way round.
        return [] if earlier.role.queue == later.role.queue else wait_for_step(draft, later.step, earlier.step)
    if earlier.role.actor == "present":
        return []
    if later.role.actor == "present" and (edits := widen_present(draft, later.step, resource)):
        return edits
    if earlier.role.queue == later.role.queue:
        return repair_on_queue(draft, finding, draft.before(anchor), everywhere=len(peers) > _MOST_ENTRIES)
    if draft.queue_ids[later.role.queue] == HOST_QUEUE and finding.ordered and earlier.step:
        to_host = holding_back(waiting_for(Barrier(), earlier), later, memory=True)
        if edits := draft.insert(draft.after(earlier), to_host):
            return edits
    return repair_across_queues(draft, earlier, resource, anchor.step)


def _repair_stated(draft: Draft, finding: Finding) -> list[Edit]:
    """Findings that come with their own text. Those without a repair here are the author's to decide."""
    if finding.steps and finding.about.completion:
        return wait_for_completion(draft, finding.about.completion, finding.steps[0])
    if finding.steps:
        earlier, later = finding.steps
        return wait_for_step(draft, earlier, later) if earlier.queue != later.queue else []
    if finding.rule == "timeline.never-signalled" and finding.place:
        return signal_for(draft, finding.place)
    if finding.rule not in ("barrier.access", "queue.stage") or not finding.place or finding.place.entry is None:
        return []
    spot = draft.locate(finding.place)
    entry = draft.entry(spot)
    queue = draft.plan.queues[draft.queue_ids.index(draft.packet(spot.place).queue)]
    for side in {"release": ["src"], "acquire": ["dst"]}.get(transfer_half(entry, queue) or "", ["src", "dst"]):
        stages = tuple(s for s in getattr(entry, f"{side}_stages") if queue_has_stage(queue.capabilities, s))
        accesses = tuple(a for a in getattr(entry, f"{side}_access") if can_make(stages, a))
        entry = replace(entry, **{f"{side}_stages": stages, f"{side}_access": accesses})
    return draft.set_entry(spot, entry)
