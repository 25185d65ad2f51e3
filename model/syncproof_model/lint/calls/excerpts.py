"""Some frames of a recording as traces that stand alone, and the verdict on all of it. A presentation ends a frame."""

import re
from bisect import bisect_left
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from msgspec import Struct, field
from msgspec.structs import replace

from ...calls import Recording, open_recording
from ...documents import InvalidInput, RecordingVerdict
from ...fast.walk import Walk
from ...recordings.findings import Findings
from ...recordings.lowering import Lowering
from ...recordings.readings import readings
from ...recordings.steps import Notes
from ...trace import ops
from ...trace.scopes import NOTHING
from ...waivers import Waivers

MOST_OPERATIONS = 100_000
TRIMMED = "what ran before the start of a trimmed capture"


class Frames(NamedTuple):
    first: int = 1
    last: int | None = None

    @classmethod
    def parse(cls, text: str) -> "Frames":
        if match := re.fullmatch(r"([0-9]{1,12})(-([0-9]{1,12})?)?", text):
            frames = cls(int(match[1]), None if match[2] == "-" else int(match[3] or match[1]))
            if frames.first >= 1 and (frames.last is None or frames.first <= frames.last):
                return frames
        raise InvalidInput(f"{text!r} is no choice of frames; they count from 1, as in 3, 3-5 or 3-")


class Part(Struct):
    """What one process did in the chosen frames."""

    trace: list[ops.Op] = field(default_factory=list)
    frames: dict[int, int] = field(default_factory=dict)
    """The number of the frame that starts at each of these positions."""
    has_past: bool = False
    cut: set[int] = field(default_factory=set)
    """Where it waits for something from before its start."""
    elsewhere: set[int] = field(default_factory=set)
    """Calls that state a barrier or a render pass which also stands outside these frames."""


class Excerpt(Struct):
    parts: list[Part]
    verdict: RecordingVerdict
    notes: Notes
    gaps: frozenset[str]
    frames: tuple[int, int]
    """The first and the last that it holds."""
    frame_count: int
    presentations: list[int]
    """The call that ends each frame."""
    is_full: bool
    """It ends early, since it can hold no more."""

    def frame_of(self, call: int) -> int:
        return bisect_left(self.presentations, call) + 1

    def describe(self) -> str:
        first, last = self.frames
        text = f"frame {first:,}" if first == last else f"frames {first:,} to {last:,}"
        return f"{text} of {self.frame_count:,}" + " (no more fit; --frames chooses others)" * self.is_full


def read_excerpt(
    path: str | Path,
    frames: Frames | None = None,
    *,
    most: int = MOST_OPERATIONS,
    waivers: Waivers | None = None,
    on_open: Callable[[Recording], None] = lambda _: None,
) -> Excerpt:
    """It ends with the first command buffer that brings it to `most` operations."""
    with open_recording(path) as opened:
        for recording, findings in readings(opened, lambda: Findings(waivers or Waivers())):
            on_open(recording)
            excerpt = _read(recording, findings, frames, most)
    return excerpt


def _read(recording: Recording, findings: Findings, frames: Frames | None, most: int) -> Excerpt:
    cutter = _Cutter(frames or Frames(), most)

    def walk(trace: ops.Trace) -> None:
        Walk(lambda found: findings.add(found.as_fault()), exhaustive=findings.needs_every_pair).run(trace)

    def walk_alone(trace: list[ops.Op]) -> None:
        for op in trace:
            cutter.leave_out(op)
        walk(trace)

    for calls in recording.processes():
        cutter.parts.append(Part())
        walk(cutter.watching(Lowering(calls, recording, findings.notes, walk_alone).trace()))
        cutter.parts[-1].has_past |= recording.trimmed
    count = max(cutter.last_busy, 1)
    if frames and frames.first > count:
        raise InvalidInput(f"there is no frame {frames.first:,}; the last is {count:,}")
    findings.notes.unchecked.update(recording.gaps)
    findings.notes.unchecked[TRIMMED] += recording.trimmed
    first = frames.first if frames else 1
    held = first, max(min(cutter.last_held, count), first)
    gaps = frozenset(recording.gaps)
    return Excerpt(
        cutter.parts, findings.verdict(), findings.notes, gaps, held, count, cutter.presentations, cutter.is_full
    )


def work_uses(op: ops.Work) -> tuple[ops.Use, ...]:
    return (*op.uses, *(use for table in op.tables for use in table.uses)) if op.tables else op.uses


class _Cutter:
    def __init__(self, chosen: Frames, most: int) -> None:
        self.parts: list[Part] = []
        self.last_busy = self.last_held = 0
        self.is_full = False
        self.presentations: list[int] = []
        self._chosen, self._room, self._frame = chosen, most, 1

    def watching(self, trace: ops.Trace) -> Iterator[ops.Op]:
        part, (first, last) = self.parts[-1], self._chosen
        existing: dict[int, list[ops.Create | ops.Bind]] = {}
        opened: set[ops.Open] = set()
        presentation, frame, holds = None, self._frame, False
        for op in trace:
            if isinstance(op, ops.Submit):
                frame = self._frame
                wanted = first <= frame and (last is None or frame <= last)
                self.is_full |= wanted and self._room <= 0
                if (holds := wanted and not self.is_full) and (not part.frames or frame > self.last_held):
                    part.frames[len(part.trace)], self.last_held = frame, frame
                    part.trace += (_in_any_state(each, part) for made in existing.values() for each in made)
                    existing = {}
            elif isinstance(op, ops.Work | ops.Barrier):
                self.last_busy = frame
                part.has_past |= not (holds or part.frames)
                if is_presentation(op) and op.step is not presentation:
                    presentation, self._frame = op.step, self._frame + 1
                    self.presentations.append(op.step.index)
            if holds:
                self._room -= 1
                _hold(op, part, opened)
            else:
                self.leave_out(op)
                if isinstance(op, ops.Create | ops.Bind) and not part.frames:
                    existing.setdefault(op.resource, []).append(op)
                elif isinstance(op, ops.Destroy):
                    existing.pop(op.resource, None)
            yield op

    def leave_out(self, op: ops.Op) -> None:
        if isinstance(op, ops.Barrier) and op.about:
            self.parts[-1].elsewhere.add(op.step.index)
        elif isinstance(op, ops.Open) and op.about and op.about.given:
            self.parts[-1].elsewhere.add(op.about.given.call.index)


def is_presentation(op: ops.Op) -> bool:
    return isinstance(op, ops.Barrier) and any(effect.action == "present" for effect, _, _ in op.entries[:1])


def _in_any_state(op: ops.Create | ops.Bind, part: Part) -> ops.Op:
    if isinstance(op, ops.Create) and part.has_past:
        return replace(op, exclusive=False, starts=(ops.Start(op.whole),))
    return op


def _hold(op: ops.Op, part: Part, opened: set[ops.Open]) -> None:
    """Nothing retires, since advice may take away the reason."""
    if isinstance(op, ops.Open):
        opened.add(op)
    elif isinstance(op, ops.Close | ops.Barrier) and not opened.issuperset(op.opens):
        part.cut.add(len(part.trace))
        part.trace.append(nothing := ops.Open(None, NOTHING))
        op = replace(op, opens=(nothing,))
    if not isinstance(op, ops.Retire):
        part.trace.append(op)
