"""A recording's frames as a graph, so that what explains and draws a plan's tasks serves for its commands too.

A task is a render pass instance, a run of commands under the same labels, or else one command. A barrier ends it.
"""

from collections import Counter
from collections.abc import Hashable

from msgspec import Struct, field
from msgspec.structs import replace

from syncproof.compiler import Analysis, Dependency, analyse
from syncproof_model.documents import Capability, InvalidInput, Mode, ResolvedGraph, ResolvedUse, Resource, Task
from syncproof_model.documents.ids import look_up
from syncproof_model.documents.ranges import Span, Spans, merge_spans
from syncproof_model.lint.calls import Excerpt
from syncproof_model.lint.calls.excerpts import work_uses
from syncproof_model.recordings.steps import Description, Run, Step
from syncproof_model.recordings.wording import labels_of
from syncproof_model.tables.stages import named_stages
from syncproof_model.trace import ops

_STAGES: dict[Capability, frozenset[str]] = {
    "graphics": named_stages(["ALL_GRAPHICS"]) - {"DRAW_INDIRECT", "CONDITIONAL_RENDERING"},
    "compute": named_stages(["COMPUTE_SHADER", "RAY_TRACING_SHADER", "ACCELERATION_STRUCTURE_BUILD"]),
    "transfer": named_stages(["ALL_TRANSFER"]),
}


class Commands(Struct, eq=False):
    """Those of one task."""

    name: str
    queue: ops.Queue
    run: Run | None
    frame: int
    steps: list[Step] = field(default_factory=list)
    cells: dict[tuple[int, Mode], list[Span]] = field(default_factory=dict)

    def facts(self) -> list[tuple[str, str]]:
        first, last = self.steps[0], self.steps[-1]
        submission = self.run and self.run.submission
        return [
            ("frame", f"{self.frame:,}"),
            ("calls", str(first.index) if first.index == last.index else f"{first.index} to {last.index}"),
            ("commands", ", ".join(dict.fromkeys(step.name for step in self.steps))),
            ("submitted by", f"call {submission.index}" if submission else ""),
        ]


class Outline:
    def __init__(self, excerpt: Excerpt) -> None:
        self.commands: list[Commands] = []
        """For each task."""
        self.created: list[ops.Create] = []
        """For each resource."""
        self.task_at: dict[tuple[int, int], int] = {}
        """By the part and the position of its first operation."""
        self.resource_of: dict[tuple[int, int], int] = {}
        """By the part and the trace's number. Only those that a command or a barrier names."""
        for number, part in enumerate(excerpt.parts):
            self._read(number, part.trace, part.frames)

        uses = [
            tuple(ResolvedUse(index, tuple(merge_spans(spans)), mode) for (index, mode), spans in each.cells.items())
            for each in self.commands
        ]
        names = _unique([each.name for each in self.commands])
        tasks = tuple(Task(name, needs=_needs(own)) for name, own in zip(names, uses, strict=True))
        ids = _unique([_resource_name(each.about) for each in self.created])
        resources = tuple(
            Resource(name, "buffer", each.whole[-1][1]) for name, each in zip(ids, self.created, strict=True)
        )
        indices = ({name: n for n, name in enumerate(each)} for each in (ids, names))
        self.graph = ResolvedGraph("", resources, tasks, tuple(uses), {}, next(indices), next(indices), {})
        """Each resource stands in it as a buffer of its cells."""
        self.analysis: Analysis = _Analysis(self)

    def locate(self, resource: int, spans: Spans) -> str:
        """Empty for all of it."""
        made = self.created[resource]
        return "" if merge_spans(spans) == merge_spans(made.whole) else str(made.about.locate(spans))

    def task(self, name: str) -> int:
        """By its name, by its inner labels if no other task has those, or by the index of one of its calls."""
        if name.isascii() and name.isdigit() and len(name) < 20 and name not in self.graph.task_index:
            for number, each in enumerate(self.commands):
                first, last = each.steps[0], each.steps[-1]
                if any(int(name) in (s.index, s.instance) for s in each.steps) or (
                    first.executed_by is None is last.executed_by and first.index <= int(name) <= last.index
                ):
                    return number
            raise InvalidInput(f"call {name} is in no task of these frames")
        inner = [number for each, number in self.graph.task_index.items() if each.endswith(f" > {name}")]
        if len(inner) == 1 and name not in self.graph.task_index:
            return inner[0]
        try:
            return look_up(self.graph.task_index, name, "task")
        except ValueError as error:
            raise InvalidInput(str(error)) from None

    def _read(self, part: int, trace: list[ops.Op], frames: dict[int, int]) -> None:
        made: dict[int, ops.Create] = {}
        submit, frame = ops.Submit(ops.Queue("")), 0
        current: Hashable = None

        def index_of(resource: int) -> int:
            if (part, resource) not in self.resource_of:
                self.resource_of[part, resource] = len(self.created)
                self.created.append(made[resource])
            return self.resource_of[part, resource]

        for position, op in enumerate(trace):
            frame = frames.get(position, frame)
            if isinstance(op, ops.Create):
                made[op.resource] = op
            elif isinstance(op, ops.Submit):
                submit, current = op, None
            elif isinstance(op, ops.Barrier):
                current = None
                for _, resource, _ in op.entries:
                    if resource in made:
                        index_of(resource)
            elif isinstance(op, ops.Work):
                step: Step = op.step
                labels = " > ".join(labels_of(step, submit.context))
                key = ("pass", step.instance) if step.instance is not None else labels or step.index
                if key != current:
                    plain = f"{step.name} {step.index}" if step.instance is None else f"pass {step.instance}"
                    current, self.task_at[part, position] = key, len(self.commands)
                    self.commands.append(Commands(labels or plain, submit.queue, submit.context, frame))
                self.commands[-1].steps.append(step)
                for use in work_uses(op):
                    if use.resource in made:
                        self.commands[-1].cells.setdefault((index_of(use.resource), use.mode), []).extend(use.spans)


class _Analysis(Analysis):
    """The graph's ranges are bytes, so it can name none of an image."""

    def __init__(self, outline: Outline) -> None:
        vars(self).update(vars(analyse(outline.graph)))
        pairs = zip(outline.graph.resources, outline.created, strict=True)
        self._images = {resource.id for resource, made in pairs if made.aspects}

    def dependency(self, earlier: int, later: int) -> Dependency:
        found = super().dependency(earlier, later)
        reasons = (replace(each, regions=()) if each.resource in self._images else each for each in found.reasons)
        return replace(found, reasons=tuple(reasons))


def _resource_name(about: Description) -> str:
    return about.name or f"{about.kind} {about.origin.index}"


def _unique(names: list[str]) -> list[str]:
    """The second of a name is `name #2`."""
    taken, turns, unique = set(names), Counter[str](), []
    for name in names:
        turns[name] += 1
        while turns[name] > 1 and f"{name} #{turns[name]}" in taken:
            turns[name] += 1
        unique.append(name if turns[name] == 1 else f"{name} #{turns[name]}")
        taken.add(unique[-1])
    return unique


def _needs(uses: tuple[ResolvedUse, ...]) -> tuple[Capability, ...]:
    return tuple(need for need, stages in _STAGES.items() if any(use.mode.stage in stages for use in uses))
