"""Findings in a receipt's run of a right plan: which planned wait did not reach the driver, and was needed."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from msgspec.structs import replace

from ...documents import Place, Plan, Receipt, ResolvedGraph, Wait
from ...plans.receipts import packet_of
from ...plans.steps import Step
from ...plans.subjects import of_receipt
from ...plans.timeline import Frame, is_in_plan
from ...waivers import Waivers
from ..search import Finding, search
from .causes import Cause, group_by_cause
from .draft import Draft
from .mending import checks_for, size_of

_MOST_SUSPECTS = 20


class Elided(NamedTuple):
    submission: int
    place: Place
    """Of the wait, in the plan."""
    wait: Wait
    tried: bool = False


class Run:
    def __init__(self, graph: ResolvedGraph, plan: Plan, receipt: Receipt, waivers: Waivers | None) -> None:
        self._draft, self._receipt = Draft(graph, plan, waivers), receipt
        self._numbers: dict[int, list[int]] = defaultdict(list, {0: [-1] * len(receipt.coverage)})
        """For each frame, the submission behind each packet of its run."""
        self._submitted: dict[tuple[int, bool, int], int] = {}
        for number, each in enumerate(receipt.submissions):
            if each.accepted and self._submitted.setdefault((each.frame, each.recovery, each.packet), number) == number:
                self._numbers[each.frame].append(number)
        self._frames = {name: Frame(packets, name) for name, packets in self._draft.lists.items()}

    def explain(self, findings: Sequence[Finding]) -> Iterator[tuple[Cause, Elided | None]]:
        """A cause that the same wait mends is merged with the first."""
        self._place_in_the_plan(findings)
        causes = group_by_cause(self._draft, findings)
        checks = max(2, checks_for(size_of(self._draft.plan) * len(self._numbers), len(findings)))
        for number, cause in enumerate(causes):
            suspects = list(islice(self._suspects(cause.findings[0]), _MOST_SUSPECTS)) if cause.findings else []
            blamed = suspects[0] if suspects else None
            for suspect in suspects[:checks]:
                checks -= 1
                if cause.keys[0] not in (left := self._with(suspect)):
                    blamed = suspect._replace(tried=True)
                    for other in (other for other in causes[number + 1 :] if left.isdisjoint(other.keys)):
                        cause.findings += other.findings
                        other.findings = []
                    break
            if cause.findings:
                yield cause, blamed

    def _list_of(self, frame: int) -> str:
        return list(self._draft.lists)[-2] if frame else "$.packets"

    def _place_in_the_plan(self, findings: Sequence[Finding]) -> None:
        """Their steps count the packets of the run."""
        for finding in findings:
            accesses = finding.earlier, finding.later, *finding.history
            for step in [*(access.step for access in accesses if access), *finding.steps]:
                if step and not step.packets.startswith("$"):
                    submission = self._receipt.submissions[self._numbers[step.frame][step.packet]]
                    step.packets, step.packet = self._list_of(step.frame), submission.packet
            if finding.later and finding.later.step:
                finding.place = finding.later.step.place(finding.later.entry)
            else:
                finding.place = finding.steps[-1].place() if finding.steps else None

    def _suspects(self, finding: Finding) -> Iterator[Elided]:
        """The first waits that lead straight from one access to the other, and then the others, the latest first."""
        steps: list[Step] = [each.step for each in (finding.earlier, finding.later) if each and each.step]
        steps = sorted(steps or finding.steps, key=lambda step: self._submitted[step.frame, False, step.packet])
        if not steps:
            return
        source, waiter = steps[0], steps[-1]
        first, last = (self._submitted[step.frame, False, step.packet] for step in (source, waiter))
        others = []
        for number in range(first if source is not waiter else 0, last + 1):
            submission = self._receipt.submissions[number]
            packet = packet_of(self._draft.plan, submission)
            for index, wait in enumerate(packet.waits if submission.accepted and not submission.recovery else ()):
                if wait.value and wait.frames_ago <= submission.frame and wait not in submission.waits:
                    elided = Elided(
                        number, Place(submission.packet, None, index, self._list_of(submission.frame)), wait
                    )
                    if packet.queue == self._draft.queue_ids[waiter.queue] and self._follows(
                        wait, submission.frame, source
                    ):
                        yield elided
                    else:
                        others.append(elided)
        yield from reversed(others)

    def _follows(self, wait: Wait, frame: int, source: Step) -> bool:
        if not is_in_plan(wait, frame) or wait.queue != self._draft.queue_ids[source.queue]:
            return False
        signaller = self._frames[self._list_of(frame - wait.frames_ago)].meets(wait)
        return signaller is not None and (frame - wait.frames_ago, signaller) >= (source.frame, source.packet)

    def _with(self, elided: Elided) -> set[object]:
        """What would be found if the wait had been emitted in every frame."""
        draft, blamed = self._draft, self._receipt.submissions[elided.submission]
        submissions = tuple(
            replace(each, waits=(*each.waits, elided.wait))
            if packet_of(draft.plan, each) is packet_of(draft.plan, blamed) and elided.wait.frames_ago <= each.frame
            else each
            for each in self._receipt.submissions
        )
        _, run = of_receipt(draft.graph, draft.plan, replace(self._receipt, submissions=submissions))
        self._place_in_the_plan(
            found := search(draft.graph, draft.plan, run, draft.waivers and draft.waivers.for_a_run())
        )
        return set(map(draft.identity, found))
