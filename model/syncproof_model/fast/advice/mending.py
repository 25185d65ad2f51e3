"""Gives each cause a fix, by checking the plan again with the edits that might be one.

1. Cause by cause, the cheapest edits that remove it and bring nothing new. Causes that go too were its consequences.
2. Where that takes too many checks, all the rest are repaired at once, round after round.
3. Where that fails, the packets are cut and submitted anew, and then repaired.
4. In a plan that is too large for any of this, the repairs are proposed untried.
"""

from collections.abc import Iterator, Sequence
from itertools import chain
from typing import NamedTuple

from ...documents import Edit, Place, Plan
from ...documents.edits import apply_edits
from ...plans.steps import Flaws
from ...plans.timeline import schedule, unroll
from ...tables.stages import ALL_COMMANDS
from ..search import STOPPED, Finding, search_plan
from . import entry_slips, schedule_slips, semaphore_slips
from .causes import Cause, group_by_cause, is_live_overlap, urgency
from .draft import Draft, Findings, Snapshot
from .items import item_of, replaced_by, without_what_was_meant
from .repairs import is_backwards, repair
from .resubmission import cut_up, put_together
from .slips import A_SIGNAL, ADDING, ONE_FIELD, RESCHEDULING, Slip, cost_of_changing, in_turns

_ROUNDS = 6
"""How often one cause is repaired and the plan checked again: a new transfer may need a wait, and then wider masks."""

_BUDGET = 40_000
"""Commands, barrier entries and resources that each of the first three steps may check again."""
_COST_OF_A_CHECK, _COST_OF_A_FINDING = 150, 5

_GOOD_ENOUGH = ONE_FIELD + 0.05
"""Nothing much cheaper can be found."""

_FEW_FINDINGS = 200
"""So few get their rounds of repairs even in a plan that is too large for the budget."""
_FEW_CAUSES = 60
"""So few may all come from one slip, so all their findings are clues."""
_MOST_CLUES = 10

_GUESSES = (
    semaphore_slips.of_timelines,
    entry_slips.of_ranges,
    entry_slips.of_states,
    semaphore_slips.of_semaphores,
    entry_slips.of_masks,
    entry_slips.of_resources,
    entry_slips.of_places,
    entry_slips.of_strays,
)


def size_of(plan: Plan) -> int:
    packets = chain.from_iterable(plan.packet_lists().values())
    return _COST_OF_A_CHECK + sum(1 + sum(len(each.barriers or "t") for each in packet.commands) for packet in packets)


def checks_for(size: int, findings: int) -> int:
    """How many the budget allows."""
    return _BUDGET // (size + _COST_OF_A_FINDING * findings)


class Attempt(NamedTuple):
    """Edits that remove a cause, with what remains to be found."""

    score: float
    """Their cost, and a guess at that of the causes which remain."""
    snapshot: Snapshot
    remaining: Findings


class Mending:
    def __init__(self, draft: Draft, causes: list[Cause]) -> None:
        self._draft, self._causes = draft, causes
        self._owner = {key: cause for cause in causes for key in cause.keys}
        self._remaining: Findings = {
            key: finding for cause in causes for key, finding in zip(cause.keys, cause.findings, strict=True)
        }
        self._size = size_of(draft.plan) + len(draft.graph.resources) // 2
        self._budget = checks_for(self._size, len(self._remaining))
        self._checks = 0
        self._failed: set[tuple[object, ...]] = set()

    def run(self) -> None:
        waits = [wait for packets in self._draft.lists.values() for packet in packets for wait in packet.waits]
        self._draft.names_stages = not waits or any(wait.stages != ALL_COMMANDS for wait in waits)
        least = _ROUNDS * (len(self._remaining) <= _FEW_FINDINGS)
        if any(finding.text == STOPPED for finding in self._remaining.values()):
            least = self._budget = 0  # another search that stops would show nothing
        unvisited = []
        for cause in self._causes:
            if self._checks < least or self._checks + _ROUNDS <= self._budget:
                self._mend(cause)
            else:
                unvisited.append(cause)
        self._draft.names_stages = False
        for step in (self._mend_all, self._resubmit) if self._budget else ():
            if self._remaining:
                step()
        self._propose(unvisited)
        for cause in self._causes:
            cause.findings += cause.consequences

    # One cause

    def _mend(self, cause: Cause) -> None:
        if not (own := self._own(cause, self._remaining)):
            return
        best = self._attempt(cause, None, anew=False)
        if own[0].lacks_dependency and (not best or best.score > ADDING) and self._checks < self._budget:
            best = _better(best, self._attempt(cause, None, anew=True))
        for slip in self._slips(own) if not best or best.score > _GOOD_ENOUGH else ():
            if self._checks >= max(self._budget, 0 if best else _ROUNDS):
                break
            if slip.edits and (not best or slip.cost < best.score) and (key := (cause, slip)) not in self._failed:
                self._failed.add(key)
                best = _better(best, attempt := self._attempt(cause, slip, anew=False))
                if attempt and (attempt.score <= _GOOD_ENOUGH or attempt.score == slip.cost >= RESCHEDULING):
                    break
        if best:
            self._accept(cause, self._trimmed(best))

    def _own(self, cause: Cause, found: Findings) -> list[Finding]:
        """Its findings, and those that its edits have brought."""
        return sorted((each for key, each in found.items() if self._owner.get(key, cause) is cause), key=urgency)

    def _slips(self, own: Sequence[Finding]) -> Iterator[Slip]:
        draft, left = self._draft, self._causes_in(self._remaining)
        if len(left) > _FEW_CAUSES and not own[0].text:
            left, related = [], list(own)
        else:
            related = sorted(self._remaining.values(), key=urgency)
        clues = [*own[:2], *(self._own(cause, self._remaining)[0] for cause in left[:_MOST_CLUES])]
        clues[1:1] = [finding for finding in related if finding.rule == "ownership.unmatched"][:1]
        clues = list({id(finding): finding for finding in clues}.values())
        scheduling = schedule_slips.of_the_schedule(draft, related)
        local = (slip for guess in _GUESSES for slip in in_turns(guess(draft, each, related) for each in clues))
        if is_live_overlap(own[0]) or own[0].rule == "alias.span":
            yield from schedule_slips.of_memory(draft, related)
        if own[0].rule.startswith(("plan.", "queue.", "order.reversed", "ownership.early")):
            yield from chain(scheduling, local)
        elif len({finding.index for finding in related}) > 2:  # one entry seldom breaks so many resources
            yield from in_turns([local, scheduling])
        else:
            yield from chain(local, scheduling)

    def _attempt(self, cause: Cause, slip: Slip | None, *, anew: bool) -> Attempt | None:
        """The slip, if any, and then repairs until the cause is gone. The draft is left as it was."""
        draft, start, found = self._draft, self._draft.snapshot(), self._remaining
        before = start
        if slip:
            for edit in slip.edits:
                draft.record(edit)
            found, before = self._check(), draft.snapshot()
        own = self._own(cause, found)
        is_nearer = len(found) < len(self._remaining) and found.keys() <= self._remaining.keys()
        is_moved = any(edit.action == "move_packet" for edit in draft.edits.values())  # places no longer hold
        for _ in range(_ROUNDS if not is_moved and (not slip or slip.uncovers or is_nearer) else 0):
            apart = [each for each in own if _is_between_queues(each)]  # a wait orders much else as well
            if not (slip and repair(draft, apart)) and not repair(draft, own, anew=anew):
                break
            own = self._own(cause, found := self._check())
        made = [edit for slot, edit in draft.edits.items() if before.edits.get(slot) != edit]
        cost = (slip.cost if slip else 0) + sum(self._cost(edit, before) for edit in made)
        attempt = Attempt(cost + ADDING * len(self._causes_in(found)), draft.snapshot(), found)
        draft.restore(start)
        return None if own or (is_moved and found) else attempt

    def _cost(self, edit: Edit, before: Snapshot) -> float:
        earlier = before.edits.get(edit.slot)
        old, new = (earlier and item_of(earlier)) or replaced_by(self._draft.plan, edit), item_of(edit)
        if earlier and earlier.action == "remove_wait":
            return 0
        return cost_of_changing(old, new) if old and new else A_SIGNAL if edit.signal else ADDING

    def _trimmed(self, attempt: Attempt) -> Attempt:
        """Where a mask has got a name, one of those that it had was probably meant to be that."""
        draft, start = self._draft, self._draft.snapshot()
        for slot in [slot for slot, edit in attempt.snapshot.edits.items() if start.edits.get(slot) != edit]:
            for trim in without_what_was_meant(draft.plan, attempt.snapshot.edits[slot]):
                if self._checks < max(self._budget, 2):
                    draft.restore(attempt.snapshot)
                    draft.record(trim(attempt.snapshot.edits[slot]))
                    if (found := self._check()).keys() <= attempt.remaining.keys():
                        attempt = Attempt(attempt.score, draft.snapshot(), found)
        draft.restore(start)
        return attempt

    def _accept(self, cause: Cause, attempt: Attempt) -> None:
        cause.edits = {
            slot: edit for slot, edit in attempt.snapshot.edits.items() if self._draft.edits.get(slot) != edit
        }
        cause.tried = True
        self._draft.restore(attempt.snapshot)
        self._remaining = attempt.remaining
        self._absorb_consequences(cause)

    def _absorb_consequences(self, cause: Cause) -> None:
        for other in self._causes:
            if (
                other is not cause
                and other.findings
                and not other.edits
                and self._remaining.keys().isdisjoint(other.keys)
            ):
                cause.consequences += other.findings
                other.findings = []

    def _causes_in(self, found: Findings) -> list[Cause]:
        return list(dict.fromkeys(self._owner[key] for key in found if key in self._owner))

    def _check(self) -> Findings:
        self._checks += 1
        return self._draft.search()

    # All that remain

    def _mend_all(self) -> None:
        """Taken back unless each cause that gets edits is gone, and nothing new has come."""
        draft, start, found = self._draft, self._draft.snapshot(), self._remaining
        # A cause that was absorbed as a consequence has no findings left, though a later edit may bring one back.
        if not (left := [cause for cause in self._causes_in(found) if cause.findings]):
            return
        by_resource = {cause.findings[0].index: cause for cause in left}
        authors: dict[object, Cause] = {}
        for repairs, after in _rounds(draft, found, self._size):
            found = after
            for group, edits in repairs:
                author = self._owner.get(group.keys[0])
                if not (author and author.findings):
                    author = by_resource.get(group.findings[0].index, left[-1])
                authors |= {edit.slot: authors.get(edit.slot, author) for edit in edits}
        mended = set(authors.values())
        if not mended or not found.keys() <= self._remaining.keys() or not mended.isdisjoint(self._causes_in(found)):
            draft.restore(start)
            return
        for slot, author in authors.items():
            author.edits[slot], author.tried = draft.edits[slot], True
        for cause in self._causes:  # whichever of them is applied last, it is the same
            cause.edits |= {slot: draft.edits[slot] for slot in cause.edits.keys() & authors.keys()}
        self._remaining = found
        self._absorb_consequences(next(cause for cause in self._causes if cause in mended))

    def _resubmit(self) -> None:
        """For what needs a wait within a packet, a packet that the plan lacks, or other packets in later frames."""
        graph, plan, waivers = self._draft.graph, self._draft.plan, self._draft.waivers
        mendable = ("order.after", "ownership.early", *["plan.repeated"] * bool(plan.repeat))
        if any(each.text and each.rule not in mendable for each in self._remaining.values()):
            return
        # The edits so far took it for granted that the packets are in a usable order.
        afresh = next((cause for cause in self._causes if any(map(is_backwards, cause.findings))), None)
        plan = plan if afresh else apply_edits(plan, self._draft.edits.values())
        draft = Draft(graph, cut_up(graph, plan), waivers)
        found = draft.search()
        for _, after in _rounds(draft, found, size_of(draft.plan)):
            found = after
        if found or search_plan(graph, new := put_together(apply_edits(draft.plan, draft.edits.values())), waivers):
            return
        for other in self._causes if afresh else ():
            other.edits = {}
        cause = afresh or self._causes_in(self._remaining)[0]
        cause.findings.sort(key=lambda finding: not is_backwards(finding))
        lists = ((name, packets) for name, packets in new.packet_lists().items() if packets)
        edits = [Edit("set_packets", Place(0, packets=name), packets=packets) for name, packets in lists]
        cause.edits, cause.tried, self._remaining = {edit.slot: edit for edit in edits}, True, {}
        self._absorb_consequences(cause)

    def _propose(self, causes: Sequence[Cause]) -> None:
        """Untried waits are proposed only if, all together, they leave the plan able to run."""
        draft = self._draft
        for cause in causes:
            if own := [self._remaining[key] for key in cause.keys if key in self._remaining]:
                cause.edits = {edit.slot: edit for edit in repair(draft, own)}
        waiting = [cause for cause in causes if any(edit.wait or edit.signal for edit in cause.edits.values())]
        if waiting and _is_stuck(draft):
            for cause in waiting:
                cause.edits = {}


def _better(best: Attempt | None, other: Attempt | None) -> Attempt | None:
    return other if other and (not best or other.score < best.score) else best


def _is_between_queues(finding: Finding) -> bool:
    earlier, later = finding.earlier, finding.later
    return bool(finding.lacks_dependency and earlier and later and earlier.role.queue != later.role.queue)


def _rounds(draft: Draft, found: Findings, size: int) -> Iterator[tuple[list[tuple[Cause, list[Edit]]], Findings]]:
    """Repairs all causes and checks again, while that finds something to do and the budget lasts."""
    spent = 0
    while (spent := spent + size + len(draft.edits) + _COST_OF_A_FINDING * len(found)) <= _BUDGET:
        repairs = [(cause, repair(draft, cause.findings)) for cause in group_by_cause(draft, list(found.values()))]
        if not any(edits for _, edits in repairs):
            return
        yield repairs, (found := draft.search())


def _is_stuck(draft: Draft) -> bool:
    flaws = Flaws()
    schedule(draft.graph, unroll(draft.graph, apply_edits(draft.plan, draft.edits.values())).frames, flaws)
    return bool(flaws)
