"""The page's lanes, packets and blocks. A block is one command of one packet in one frame."""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

from syncproof_model.documents import (
    HOST_QUEUE,
    Barrier,
    InvalidInput,
    Place,
    Plan,
    Receipt,
    ResolvedGraph,
    Submission,
    Wait,
)
from syncproof_model.documents.ranges import describe_region, spans_of
from syncproof_model.lint.advice import describe, spelt
from syncproof_model.plans.timeline import is_in_plan
from syncproof_model.trace.effects import transfer_half

from ..explain.wording import entry_facts
from .layout import Laid, lay_out

Record = dict[str, Any]
"""One object of the page's data. `assets/model.js` turns the indices in it into references."""


class Timeline:
    def __init__(self, graph: ResolvedGraph, plan: Plan, receipt: Receipt | None, frames: Iterable[int]) -> None:
        self._graph, self._plan, self._receipt = graph, plan, receipt
        self.sections = lay_out(graph, plan, frames, are_alike=receipt is None)
        self._frames = {section.number: section for section in reversed(self.sections)}
        self.packet_index = {laid: n for n, laid in enumerate(p for s in self.sections for p in s.packets)}
        commands = [(laid, n) for laid in self.packet_index for n in range(len(laid.packet.commands))]
        self.block_index = {command: n for n, command in enumerate(commands)}
        self._queues = {queue.id: queue for queue in plan.queues}
        self._lanes = {queue: n for n, queue in enumerate([*self._queues, HOST_QUEUE])}
        self._submissions: dict[Laid, Submission] = {}
        """The last one for each packet."""
        for submission in receipt.submissions if receipt else ():
            if laid := self.submitted(submission):
                self._submissions[laid] = submission

    def submitted(self, submission: Submission) -> Laid | None:
        return self.at(Place(submission.packet, packets="$.recovery" * submission.recovery), submission.frame)

    def at(self, place: Place, frame: int) -> Laid | None:
        """In `frame`; or, if that runs another list of packets than the place's, in the first that runs it."""
        section = self._frames.get(frame)
        if place.packets and not (section and section.frame.place == place.packets):
            section = next((each for each in self.sections if each.frame.place == place.packets), None)
        return section.packets[place.packet] if section else None

    def records(self) -> Record:
        lanes = [{"id": q.id, "notes": [f"family {q.family}", *dict.fromkeys(q.caps)]} for q in self._plan.queues]
        if any(laid.packet.queue == HOST_QUEUE for laid in self.packet_index):
            lanes.append({"id": HOST_QUEUE, "notes": []})
        return {
            "lanes": lanes,
            "sections": [{"title": section.title, **stretch(section.start, section.end)} for section in self.sections],
            "packets": list(map(self._packet, self.packet_index)),
            "blocks": self._blocks(),
        }

    # Packets

    def _packet(self, laid: Laid) -> Record:
        packet, submission = laid.packet, self._submissions.get(laid)
        unsent = "not submitted" if submission is None else "" if submission.accepted else "rejected"
        is_recovery = laid.section.frame.place == "$.recovery"
        return {
            "lane": self._lanes[packet.queue],
            "section": self.sections.index(laid.section),
            **stretch(laid.start, laid.end),
            "number": laid.position,
            "title": f"{'recovery ' * is_recovery}packet {laid.position}",
            "place": str(laid.place()),
            "signal": packet.signal and f"signals {packet.signal.value}",
            "unsent": unsent if self._receipt and (submission or not is_recovery) else "",
            "facts": list(self._packet_facts(laid, submission)),
            "waits": list(self._waits(laid, submission)),
        }

    def _packet_facts(self, laid: Laid, submission: Submission | None) -> Iterator[tuple[str, str]]:
        packet = laid.packet
        if packet.signal:
            yield "signals", f"{packet.signal.value} after {spelt(packet.signal.stages)}"
        for present in packet.presents:
            yield "presents", f"{present.resource!r} after {spelt(present.stages)}"
        if packet.join:
            yield "joins", "all that the other queues have accepted"
        if submission:
            counts = submission.counts
            yield "receipt", f"{'accepted' if submission.accepted else 'rejected'} in frame {submission.frame}"
            elided = f"{counts.same_queue} same-queue, {counts.merged} merged, {counts.inherited} inherited"
            yield "waits", f"{counts.planned} planned: {counts.emitted} emitted, {elided}"

    def _waits(self, laid: Laid, submission: Submission | None) -> Iterator[Record]:
        emitted = Counter(map(_awaited, submission.waits if submission else ()))
        for index, (wait, source) in enumerate(zip(laid.packet.waits, laid.sources, strict=True)):
            if wait.frames_ago and not laid.section.number:
                continue
            state = "planned"
            if (
                not source
                and is_in_plan(wait, laid.section.number)
                and laid.section.number - wait.frames_ago in self._frames
            ):
                state = "unmet"
            elif submission and wait.frames_ago <= submission.frame:
                state = "emitted" if emitted[_awaited(wait)] > 0 else "elided"
                emitted[_awaited(wait)] -= 1
            yield {
                "text": _wait_text(wait),
                "source": source and self.packet_index[source],
                "state": state,
                "index": index,
            }
        for wait in submission.waits if submission else ():
            if emitted[_awaited(wait)] > 0:
                yield {"text": f"{_wait_text(wait)}, not in the plan", "source": None, "state": "emitted"}
        for acquire in laid.packet.acquires:
            text = f"the swapchain image {acquire.resource!r}, before {spelt(acquire.stages)}"
            yield {"text": text, "source": None, "state": "planned"}

    # Blocks

    def _blocks(self) -> list[Record]:
        releases: dict[object, int] = {}
        in_time = sorted(self.block_index, key=lambda command: command[0].edges[command[1]])
        records = {command: self._block(*command, releases) for command in in_time}
        return [records[command] for command in self.block_index]

    def _block(self, laid: Laid, number: int, releases: dict[object, int]) -> Record:
        command = laid.packet.commands[number]
        return {
            "packet": self.packet_index[laid],
            **stretch(*laid.edges[number : number + 2]),
            "place": str(laid.place(number)),
            "task": None if command.task is None else self._graph.task_index[command.task],
            "entries": [self._entry(laid, number, entry, releases) for entry in command.barriers or ()],
        }

    def _entry(self, laid: Laid, number: int, entry: Barrier, releases: dict[object, int]) -> Record:
        half = transfer_half(entry, self._queues[laid.packet.queue])
        action = half or ("transition" if entry.old_layout != entry.new_layout else "barrier")
        record: Record = {
            "sort": "ownership" if half else action,
            "title": f"global {action}",
            "facts": entry_facts(entry),
        }
        if entry.resource is not None:
            record["title"] = (
                f"{action}: {'previous ' * entry.previous}{entry.resource} {describe_region(entry)}".rstrip()
            )
            record["resource"] = self._graph.resource_index[entry.resource]
        if half == "release":
            releases[self._transfer(entry)] = self.block_index[laid, number]
        elif half == "acquire":
            record["release"] = releases.pop(self._transfer(entry), None)
        return record

    def _transfer(self, entry: Barrier) -> object:
        """Equal for a release and the acquire that matches it. An entry with no valid range matches nothing."""
        if entry.resource is None:
            return object()
        try:
            spans = spans_of(self._graph.resources[self._graph.resource_index[entry.resource]], entry)
        except InvalidInput:
            return object()
        layouts = None if entry.old_layout == entry.new_layout else (entry.old_layout, entry.new_layout)
        return entry.resource, spans, entry.src_family, entry.dst_family, layouts


def stretch(start: float, end: float) -> Record:
    return {"start": round(start, 3), "end": round(end, 3)}


def _awaited(wait: Wait) -> object:
    return wait.queue, wait.value, wait.frames_ago, wait.outside


def _wait_text(wait: Wait) -> str:
    return f"{describe(wait).removeprefix('the wait ')}, before {spelt(wait.stages)}"
