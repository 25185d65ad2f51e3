"""Runs the tasks on the CPU, in list order, to know what every read must see.

A write fills its range with one value, so contents are runs. A cell is a byte of a buffer. A subresource of an image
is two cells, its first row and the rest, because a partial write touches only the first.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import TypeAlias

from syncproof_conformance.replay.script import Step
from syncproof_conformance.replay.tracking import Target
from syncproof_model.documents.intervals import Line, Piece
from syncproof_model.documents.ranges import Span

_ENDLESS = 2**65


@dataclass(frozen=True)
class Write:
    """The value that one task leaves in one frame. Images and structures derive theirs from `number`."""

    author: str
    number: int
    word: bytes


@dataclass(frozen=True, eq=False)
class Contents:
    """What a cell may hold: one write's value, or that of any of several concurrent ones."""

    writes: list[Write] = field(default_factory=list)
    defined: bool = False
    earlier: "Contents | None" = None
    """Set while more concurrent writes can join. Their own reads may also see what was there before them."""

    def allowed(self, to_concurrent_read: bool) -> list[Write]:
        """Nothing when anything will do. A later concurrent write can add to the answer."""
        if to_concurrent_read and self.earlier:
            return [*self.earlier.writes, *self.writes] if self.earlier.defined else []
        return self.writes if self.defined else []


Runs: TypeAlias = list[tuple[Span, Contents]]


class _Run(Piece):
    held: Contents


class Oracle:
    def __init__(self) -> None:
        self._contents: dict[Target, Line[_Run]] = defaultdict(lambda: Line([_Run(0, _ENDLESS, Contents())]))
        self.history: dict[Target, list[Write]] = defaultdict(list)
        """The latest writes of each target, to name the author of a wrong value."""

    def run(self, step: Step, write: Write | None) -> Runs:
        """Apply a step, and return what its range held before."""
        contents, cells = self._contents[step.target], cells_of(step)
        before = []
        for run in contents.cover([cells]):
            run.held = _open(run.held) if step.concurrent else _close(run.held)
            before.append(((run.start, run.end), run.held))
        if write:
            self.history[step.target].append(write)
            del self.history[step.target][:-1000]
            if step.concurrent:
                for group in {id(held.writes): held.writes for _, held in before}.values():
                    group.append(write)
            else:
                for span in _written(step):
                    contents.paint(_Run(*span, Contents([write], defined=True)))
        return before

    def is_defined(self, step: Step) -> bool:
        return all(run.held.defined for run in self._contents[step.target].overlapping([cells_of(step)]))

    def forget(self, target: Target) -> None:
        """A new frame starts with the target undefined. Concurrent writes of the last one may still be under way."""
        for run in self._contents[target].pieces:
            run.held = replace(run.held, defined=False, earlier=run.held.earlier and Contents())


def cells_of(step: Step) -> Span:
    start, end = step.span
    return (start * 2, end * 2) if step.layout else (start, end)


def _written(step: Step) -> Iterator[Span]:
    cells = cells_of(step)
    yield from ((cell, cell + 1) for cell in range(*cells, 2)) if step.partial else [cells]


def _open(held: Contents) -> Contents:
    return replace(held, defined=True) if held.earlier else Contents([], defined=True, earlier=held)


def _close(held: Contents) -> Contents:
    return Contents(list(held.writes), held.defined) if held.earlier else held
