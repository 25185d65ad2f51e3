"""The page's data for a recording. A packet is a batch, a wait of the host, or a turn of the presentation engine."""

from collections import defaultdict
from collections.abc import Iterator
from functools import partial

from syncproof_model.documents import Placement, ResolvedUse, Violation
from syncproof_model.lint.calls import Excerpt
from syncproof_model.lint.calls.advice import resource_field
from syncproof_model.lint.calls.stated import Stated, stated_by
from syncproof_model.recordings.signals import Wait
from syncproof_model.recordings.steps import Run, Step
from syncproof_model.recordings.wording import describe
from syncproof_model.trace import ops
from syncproof_model.trace.ops import transfer_of

from ..explain.calls import stated_facts
from ..explain.outline import Outline
from ..explain.wording import figure
from .content import heap_records, task_record, violation_words
from .layout import BARRIER, BETWEEN_SECTIONS, GAP, PADDING, WAIT
from .timeline import Record, stretch

_TITLES = {"present": "presentation", "outside": "acquisition", None: "barrier"}
_SORTS = {"release": "ownership", "acquire": "ownership", None: "barrier"}


def recording_content(excerpt: Excerpt) -> Record:
    outline, verdict = Outline(excerpt), excerpt.verdict
    picture = _Picture(outline, excerpt.frame_count)
    for number, part in enumerate(excerpt.parts):
        picture.draw(number, part.trace, part.frames)

    def range_of(use: ResolvedUse) -> str:
        return outline.locate(use.resource, use.spans)

    barriers = sum(1 for block in picture.blocks if block["place"].startswith("call") and block["entries"])
    return {
        "subject": "The recording",
        "files": "RECORDING",
        "meaning": "Some of this run is unchecked."
        if verdict.unchecked
        else "This run's calls are right under every execution that Vulkan allows.",
        "unchecked": [f"{each.reason} ({each.count:,})" for each in verdict.unchecked],
        "facts": [
            ("frames", excerpt.describe().partition(" ")[2]),
            ("tasks", figure(len(outline.commands))),
            ("barrier calls", figure(barriers)),
        ],
        **picture.records(),
        "tasks": [
            task_record(outline.analysis, index, each.facts(), range_of) for index, each in enumerate(outline.commands)
        ],
        "resources": list(map(partial(_resource, outline, picture.memory), range(len(outline.created)))),
        "heaps": list(heap_records(outline.graph, picture.memory.values())),
        "violations": [_violation(excerpt, outline, picture, each) for each in verdict.violations],
    }


class _Picture:
    """The trace is in an order in which it could run, so one pass lays it out."""

    def __init__(self, outline: Outline, frame_count: int) -> None:
        self.packets: list[Record] = []
        self.blocks: list[Record] = []
        self.memory: dict[int, Placement] = {}
        self.runs_of: dict[int, list[tuple[int | None, int]]] = defaultdict(list)
        """For each call, its blocks, each with the call that submitted it."""
        self.packet_of: dict[int, int] = {}
        self._outline, self._frame_count = outline, frame_count
        self._lanes: dict[object, Record] = {}
        self._sections: list[Record] = []
        self._heaps: dict[tuple[int, int], int] = {}
        self._releases: dict[object, int] = {}
        self._end = -BETWEEN_SECTIONS
        self._submit, self._after = ops.Submit(ops.Queue("")), 0.0
        self._is_open = False
        """The last packet is that of `_submit`."""

    def records(self) -> Record:
        lanes = sorted(self._lanes.values(), key=lambda lane: lane["rank"])
        numbers = {id(lane): number for number, lane in enumerate(lanes)}
        return {
            "lanes": [{"id": lane["id"], "notes": lane["notes"]} for lane in lanes]
            or [{"id": "no queue", "notes": []}],
            "sections": [_rounded(section) for section in self._sections],
            "packets": [_rounded(packet) | {"lane": numbers[id(packet["lane"])]} for packet in self.packets],
            "blocks": [_rounded(block) for block in self.blocks],
        }

    def draw(self, part: int, trace: list[ops.Op], frames: dict[int, int]) -> None:
        signallers: dict[ops.Open, int] = {}
        on_host: int | None = None
        for position, op in enumerate(trace):
            if position in frames:
                start, self._is_open = self._end + BETWEEN_SECTIONS, False
                title = f"frame {frames[position]:,}" if frames[position] <= self._frame_count else "afterwards"
                self._sections.append({"title": title, "start": start, "end": start})
            queue = self._submit.queue
            if isinstance(op, ops.Submit):
                if op.queue is not queue or _submission(op) is None or _submission(op) is not _submission(self._submit):
                    self._is_open, self._after = False, 0.0
                self._submit = op
            elif isinstance(op, ops.Bind) and (index := self._outline.resource_of.get((part, op.resource))) is not None:
                heap = self._heaps.setdefault((part, op.heap), len(self._heaps))
                self.memory[index] = Placement(self._outline.graph.resources[index].id, heap, op.offset, op.size)
            elif isinstance(op, ops.Work) and (task := self._outline.task_at.get((part, position))) is not None:
                self._block(self._outline.commands[task].steps, 1, {"task": task, "place": "", "entries": []})
            elif isinstance(op, ops.Barrier):
                self._barrier(part, op)
            elif isinstance(op, ops.Open) and queue.is_host and op.step is None:
                if on_host is not None:
                    signallers[op] = on_host
            elif isinstance(op, ops.Open) and op.step and not op.step.name.startswith("vkCmd"):
                self._packet(op.step)
                signallers[op] = len(self.packets) - 1
            elif isinstance(op, ops.Close) and (op.step is None or isinstance(op.about, Wait)):
                self._wait(op, [signallers[each] for each in op.opens if each in signallers])
            if queue.is_host and self._is_open:
                on_host = len(self.packets) - 1

    def _wait(self, op: ops.Close, sources: list[int]) -> None:
        """That a submission follows the host shows in its place alone."""
        ready = max((self.packets[source]["end"] + WAIT for source in sources), default=0.0)
        if op.step is None and not self._submit.queue.is_host:
            self._after = max(self._after, ready)
            if not self._is_open or self.packets[-1]["busy"]:
                return
        else:
            self._is_open = self._is_open and not self.packets[-1]["busy"]
            text = "for a fence, a semaphore or an idle queue"
            if isinstance(wait := op.about, Wait):
                text = f"for {describe(wait.semaphore.about)}" + f" to reach {wait.value}" * wait.semaphore.is_timeline
                text += "".join(f", before {stated_facts(each, op, 0)[0][1]}" for each in stated_by(op))
            waits = self._packet(op.step)["waits"]
            waits += [{"text": text, "source": source, "state": "planned"} for source in sources]
            waits += [{"text": text, "source": None, "state": "planned"}] * (not sources)
        packet = self.packets[-1]
        packet["start"] = max(packet["start"], ready)
        self._extend(packet["start"] + BARRIER + 2 * PADDING)

    def _packet(self, step: Step | None) -> Record:
        if not self._is_open:
            queue, call = self._submit.queue, _submission(self._submit) or step
            name, _, family = queue.name.removeprefix("the ").partition(" of ")
            rank = (queue.number < 0, queue.number)
            lane = self._lanes.setdefault(
                queue if queue.number >= 0 else name, {"id": name, "notes": [family], "rank": rank, "end": -GAP}
            )
            start = max(lane["end"] + GAP, self._sections[-1]["start"], self._after)
            is_batch = call is not None and call.name.startswith("vkQueueSubmit")
            self.packets.append(
                {
                    "lane": lane,
                    "section": len(self._sections) - 1,
                    "start": start,
                    "end": start,
                    "number": call.index if call else "",
                    "title": f"{call.name} {call.index}" if call else "the host waits",
                    "place": f"call {call.index}" if call and is_batch else "",
                    "facts": [],
                    "waits": [],
                    "busy": False,
                }
            )
            self._is_open = True
            self._extend(start + BARRIER + 2 * PADDING)
            if call:
                self.packet_of.setdefault(call.index, len(self.packets) - 1)
        return self.packets[-1]

    def _extend(self, end: float) -> None:
        packet = self.packets[-1]
        packet["end"] = packet["lane"]["end"] = max(packet["end"], end)
        self._end = self._sections[-1]["end"] = max(self._end, end)

    def _block(self, steps: list[Step], width: float, record: Record) -> None:
        packet, submission = self._packet(steps[0]), _submission(self._submit)
        start = self.blocks[-1]["end"] if packet["busy"] else packet["start"] + PADDING
        for index in dict.fromkeys(step.index for step in steps):
            self.runs_of[index].append((submission.index if submission else None, len(self.blocks)))
        self.blocks.append({"packet": len(self.packets) - 1, "start": start, "end": start + width, **record})
        packet["busy"] = True
        self._extend(start + width + PADDING)

    def _barrier(self, part: int, op: ops.Barrier) -> None:
        step: Step = op.step
        stated = stated_by(op)
        entries = [self._entry(part, op, n, stated[n] if stated else None) for n in range(len(op.entries))]
        place = f"call {step.index}" if stated else f"in call {step.index}"
        self._block([step], BARRIER, {"task": None, "call": step.name, "place": place, "entries": entries})

    def _entry(self, part: int, op: ops.Barrier, number: int, stated: Stated | None) -> Record:
        effect, resource, spans = op.entries[number]
        action = _TITLES.get(effect.action, effect.action)
        layouts = [("layout", f"{effect.old_layout} -> {effect.new_layout}")] * bool(effect.new_layout)
        record: Record = {
            "sort": _SORTS.get(effect.action, "transition"),
            "title": f"global {action}",
            "facts": stated_facts(stated, op, number) if stated else layouts,
        }
        if (index := self._outline.resource_of.get((part, resource))) is not None:
            name = self._outline.graph.resources[index].id
            record |= {"title": f"{action}: {name} {self._outline.locate(index, spans)}".rstrip(), "resource": index}
        if effect.action == "release":
            self._releases[index, transfer_of(effect, spans)] = len(self.blocks)
        elif effect.action == "acquire":
            record["release"] = self._releases.pop((index, transfer_of(effect, spans)), None)
        return record


def _submission(submit: ops.Submit) -> Step | None:
    run: Run | None = submit.context
    return run.submission if run else None


def _rounded(record: Record) -> Record:
    return record | stretch(record["start"], record["end"])


def _resource(outline: Outline, memory: dict[int, Placement], index: int) -> Record:
    made = outline.created[index]
    facts = [("kind", made.about.kind), ("shape", made.about.shape), ("made by", f"call {made.about.origin.index}")]
    if place := memory.get(index):
        mapped = ", mapped" * made.about.is_mapped()
        facts.append(("memory", f"heap {place.heap}, offset {place.offset:,}, {place.size:,} bytes{mapped}"))
    kind = "image" if made.aspects else "buffer"
    return {"id": outline.graph.resources[index].id, "kind": kind, "lasting": False, "facts": facts}


def _violation(excerpt: Excerpt, outline: Outline, picture: _Picture, violation: Violation) -> Record:
    blocks = list(dict.fromkeys(_blocks_of(picture, violation.calls)))
    tasks = [task for block in blocks if (task := picture.blocks[block]["task"]) is not None]
    packets = [picture.packet_of[call] for call in violation.calls if call in picture.packet_of]
    touched = [use.resource for task in tasks for use in outline.graph.uses[task]]
    touched += [
        entry["resource"] for block in blocks for entry in picture.blocks[block]["entries"] if "resource" in entry
    ]
    abouts = ((index, outline.created[index].about) for index in touched)
    named = (n for n, about in abouts if violation.resource == resource_field(about))
    frame = excerpt.frame_of(max(violation.calls, default=0))
    is_drawn = excerpt.frames[0] <= frame <= excerpt.frames[1]
    return {
        **violation_words(violation),
        "tasks": tasks,
        "blocks": blocks,
        "resource": next(named, None),
        "place": {"packet": packets[-1], "block": None} if packets and len(blocks) < 2 else None,
        "nearest": None,
        "facts": [
            ("first in", f"frame {frame:,}" + f", which --frames {frame} draws" * (not is_drawn)),
            ("occurs", f"{violation.count:,} times" * (violation.count > 1)),
            ("assumes", violation.assumes),
        ],
    }


def _blocks_of(picture: _Picture, calls: tuple[int, ...]) -> Iterator[int]:
    """A call that is wrong by itself names no submission."""
    for call in calls:
        runs = picture.runs_of.get(call, [])
        submitted = [block for submission, block in runs if submission in calls or submission is None]
        yield from submitted or ([block for _, block in runs[:1]] if len(calls) == 1 else [])
