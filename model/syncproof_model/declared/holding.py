"""One process's trace, held to a graph. Work gains its task's rank, and declared uses where the calls are blind."""

from collections.abc import Callable, Iterable, Iterator

from msgspec import Struct, field
from msgspec.structs import astuple, replace

from ..calls import Call
from ..documents import Mode, ResolvedGraph
from ..recordings.lowering import lower
from ..recordings.objects import MAPPED
from ..recordings.program import Source
from ..recordings.steps import Labels, Notes, Run, Step, Unseen
from ..recordings.structures import INSTANCES
from ..recordings.wording import labels_of
from ..trace import ops
from ..trace.scopes import EVERYTHING
from .findings import DeclaredFindings
from .frames import Frames, InTask, TaskRun
from .hints import STRUCTURE_READ, Hint, Hints, Reach, through_array, through_instances
from .host import HostTasks
from .labels import TaskLabels
from .objects import Objects
from .stand_ins import StandIns
from .uses import Uses

_MAPPED = "that the host touches mapped memory only as its tasks declare, or when no command can"


class _Command(Struct):
    """The hints and the work of one call."""

    step: Step
    track: int
    uses: tuple[ops.Use, ...] = ()
    tables: tuple[ops.Table, ...] = ()
    reaches: dict[Reach, None] = field(default_factory=dict)


class Holding:
    def __init__(self, graph: ResolvedGraph, findings: DeclaredFindings) -> None:
        self._graph, self._findings, self._is_trial = graph, findings, bool(findings.trial)
        self._labels, self._objects, self._frames = TaskLabels(graph), Objects(graph), Frames(graph, findings.add_flaw)
        self._uses, self._stand_ins = Uses(graph, self._objects, findings), StandIns(graph, self._objects, findings)
        self._host_tasks = HostTasks(graph, self._objects, self._stand_ins, findings)
        self._runs: dict[ops.Queue, TaskRun] = {}
        self._host = ops.Queue("the host", -2, is_host=True)
        self._submit = ops.Submit(self._host, Run(None))
        self._out: list[ops.Op] = []
        """The operations of the present submission. Host tasks may yet turn out to precede it."""
        self._on_host: list[ops.Op] = []
        self._host_point: ops.Open | None = None
        self._host_seen_by: dict[ops.Queue, ops.Open] = {}
        self._blind: _Command | None = None
        self._stood_in: dict[object, int] = {}
        """How often each set of stand-ins has been made since the last dependency."""
        self._unseen = Unseen()
        """Blind commands for which nothing stands in."""

    def lower(
        self, calls: Iterator[Call], source: Source, notes: Notes, on_alone: Callable[[list[ops.Op]], None]
    ) -> Iterator[ops.Op]:
        objects = self._objects
        notes.observer = hints = Hints(objects, self._queue_labelled)
        yield from objects.domains()
        for op in lower(self._labels.noting_engine(calls), source, notes, lambda alone: on_alone(_seen(alone))):
            if type(op) is ops.Work:
                self._work(op)
                continue
            self._end_command()
            self._stood_in.clear()
            if type(op) is ops.Submit:
                yield from self._next_submit(op)
            elif type(op) is ops.Barrier:
                self._barrier(op)
            elif type(op) is ops.Destroy:
                yield from self._flush()
                for thing in objects.by_number.get(op.resource, {}).values():
                    if objects.count(thing.index) <= 1 + (thing.resource.lifetime == "double_buffered"):
                        self._on_host += self._host_tasks.users_of(thing.index, self._whole_frames())
                self._out.append(op)
                yield from self._flush()
                objects.destroyed(op.resource)
            elif type(op) is ops.Bind and self._is_trial:  # no resource of a graph inherits another's contents
                self._out.append(replace(op, shares_contents=False))
            else:
                self._out.append(op)
                if type(op) is ops.Create:
                    objects.created(op)
                    yield from self._flush()
        self._end_command()
        yield from self._flush()
        self._on_host += self._host_tasks.all(self._whole_frames())
        yield from self._flush()
        self._conclude(hints)

    # Submissions

    def _next_submit(self, op: ops.Submit) -> Iterator[ops.Op]:
        old, run = self._submit.context, op.context or Run(None)
        if run.submission is None or run.submission is not old.submission:
            yield from self._flush()
        run = replace(run, unseen_before=run.unseen_before + self._unseen, unseen_after=run.unseen_after + self._unseen)
        self._submit = ops.Submit(self._host if op.queue.is_host else op.queue, run)
        self._out.append(self._submit)

    def _flush(self) -> Iterator[ops.Op]:
        out, self._out = self._out, []
        if self._on_host:
            self._host_point = ops.Open(None, EVERYTHING)
            yield from (ops.Submit(self._host, Run(None)), *self._on_host, self._host_point)
            self._on_host = []
            if not (out and type(out[0]) is ops.Submit):
                yield self._submit
        for op in out:
            yield op
            point = self._host_point
            if point and type(op) is ops.Submit and self._host_seen_by.get(op.queue) is not point:
                self._host_seen_by[op.queue] = point
                yield from [ops.Close(None, (point,), EVERYTHING)] * (not op.queue.is_host)

    # Tasks

    def _queue_labelled(self, queue: ops.Queue, labels: Labels) -> None:
        if self._labels.task_begun_by(labels) is not None:
            self._runs.pop(queue, None)

    def _run_at(self, step: Step, track: int, *, may_begin: bool = True) -> TaskRun | None:
        queue = self._submit.queue
        if not (found := self._labels.task_in(labels_of(step, self._submit.context))):
            return None
        if (run := self._runs.get(queue)) and run.task == found[0]:
            return run
        if not may_begin:
            return None
        run = self._runs[queue] = self._frames.begin(found[0])
        self._objects.runs += 1
        self._stood_in.clear()
        self._on_host += self._host_tasks.before(run.task, run.frame) if run.rank >= 0 else ()
        self._out += self._frames.marks(run, _within(step, run), track)
        return run

    def _whole_frames(self) -> int:
        frames = self._frames
        return frames.begun - any(True for _ in frames.missing())

    # Commands

    def _work(self, op: ops.Work) -> None:
        step = op.step
        if self._blind and self._blind.step.index != step.index:
            self._end_command()
        if type(step) is not Hint:
            reaches = self._blind.reaches if self._blind else {}
            self._blind = None
            self._command(_Command(step, op.track, op.uses, op.tables, reaches))
        elif step.reaches:
            if self._blind and step.reaches[0] in self._blind.reaches:  # the same call, executed again
                self._end_command()
            self._blind = self._blind or _Command(step, op.track)
            self._blind.reaches.update(dict.fromkeys(step.reaches))
        elif step.ends:
            if self._is_trial and self._is_a_tasks_label(step) and (run := self._run_at(step, op.track)):
                self._make_the_rest(run, replace(_within(step, run), name="the task"), op.track)
        elif self._is_a_tasks_label(step):
            self._runs.pop(self._submit.queue, None)
            self._run_at(step, op.track)

    def _is_a_tasks_label(self, step: Step) -> bool:
        return self._labels.task_begun_by(labels_of(step, self._submit.context)) is not None

    def _make_the_rest(self, run: TaskRun, step: InTask, track: int) -> None:
        """A trial tests the engine and not the task, so a task with no commands must not pass for being idle."""
        before, stores = self._stand_ins.unmade(run, in_a_pass=bool(track))
        self._out += [ops.Group()] * bool(stores)
        for declared in filter(None, (before, stores)):
            uses, fresh = self._stand_ins.made(declared, run)
            self._out += ops.Forget(tuple(fresh)), ops.Work(step, tuple(uses), track, rank=run.rank)

    def _end_command(self) -> None:
        if command := self._blind:
            self._blind = None
            self._command(command)

    def _command(self, command: _Command) -> None:
        reaches, run = command.reaches, self._run_at(command.step, command.track)
        modes = {use.mode: None for use in command.uses} | {table.mode: None for table in command.tables}
        for mode in modes:
            if STRUCTURE_READ in mode.access and mode.stage.endswith("_SHADER"):
                reaches[through_instances(mode.stage)] = None
        if run is None:
            for reach in {reach.reason: reach for reach in reaches}.values():
                self._lose_sight(reach, "outside the graph's tasks")
            self._out.append(ops.Work(command.step, command.uses, command.track, command.tables))
            return
        arrays = {mode: through_array(mode) for mode in modes if _is_of_an_array(mode)}
        reaches.update(dict.fromkeys(arrays.values()))
        answered = self._answered(reaches, run)
        step, replaced = _within(command.step, run), {mode for mode, reach in arrays.items() if reach in answered}
        tables = tuple(table for table in command.tables if table.mode in arrays and table.mode not in replaced)
        shown = (*command.uses, *(use for table in command.tables if table.mode not in arrays for use in table.uses))
        uses = [use for use in shown if use.mode in arrays and use.mode not in replaced]
        uses += [each for use in shown if use.mode not in arrays for each in self._uses.held(use, run, step)]
        stand_ins = self._stand_in(answered, run, command.track)
        for use in uses:
            things = self._objects.by_number.get(use.resource, {}).values()
            if [thing.touch(run) for thing in things] == [True]:  # and it holds nothing else
                self._out.append(ops.Forget((use.resource,)))
        if uses or stand_ins or tables:
            self._out.append(ops.Work(step, (*uses, *stand_ins), command.track, tables, run.rank))

    def _answered(self, reaches: Iterable[Reach], run: TaskRun) -> tuple[Reach, ...]:
        """Those for which the task declares something."""
        answered = tuple(reach for reach in reaches if self._stand_ins.within(run.task, reach))
        for reach in reaches:
            if reach in answered:
                self._findings.trusted[f"that tasks declare all that matters, where {reach.reason}"] += 1
            else:
                task = self._graph.tasks[run.task].id
                self._lose_sight(reach, f"and the task {task!r} declares no such use in {reach.stage}")
        return answered

    def _stand_in(self, reaches: tuple[Reach, ...], run: TaskRun, track: int) -> list[ops.Use]:
        """Twice is enough to show that they race with themselves."""
        self._stood_in[reaches, track] = times = self._stood_in.get((reaches, track), 0) + 1
        if times > 2:
            return []
        declared = dict.fromkeys(use for reach in reaches for use in self._stand_ins.within(run.task, reach))
        uses, fresh = self._stand_ins.made(declared, run)
        if fresh:
            self._out.append(ops.Forget(tuple(fresh)))
        return uses

    def _lose_sight(self, reach: Reach, where: str) -> None:
        self._findings.notes.unchecked[f"{reach.reason}, {where}"] += 1
        unseen = Unseen(1, "image" in reach.kinds)
        self._unseen += unseen
        self._submit.context.unseen_after += unseen

    def _barrier(self, op: ops.Barrier) -> None:
        for effect, resource, _ in op.entries:
            if effect.action == "outside":
                self._objects.acquired(resource)
            elif effect.action == "release":
                things = self._objects.by_number.get(resource, {}).values()
                self._host_tasks.transferred.update(thing.index for thing in things)
        if op.step and (run := self._run_at(op.step, op.track, may_begin=False)):
            run.moved.update(resource for effect, resource, _ in op.entries if effect.action)
            op = replace(op, step=_within(op.step, run))
        self._out.append(op)

    def _conclude(self, hints: Hints) -> None:
        findings, frames, graph = self._findings, self._frames, self._graph
        findings.labels = findings.labels or hints.first_labels
        findings.notes.unchecked.pop(INSTANCES, 0)  # each command has been answered for, or counted anew
        if not any(frames.counts):
            return
        findings.has_matched = True
        if mapped := findings.notes.unchecked.pop(MAPPED, 0):
            findings.trusted[_MAPPED] += mapped
        for task, wanted in frames.missing(findings.trial.frames if findings.trial else 1):
            leader = frames.leader if wanted <= frames.begun else None
            findings.missing.setdefault(task, (frames.counts[task], wanted, leader))
        used = {use.resource for task, count in enumerate(frames.counts) if count for use in graph.uses[task]}
        for resource in sorted(used):
            if not self._objects.has_had(resource):
                findings.lacks_object(resource, 0)


def _is_of_an_array(mode: Mode) -> bool:
    return bool(mode.loose) and mode.stage.endswith("_SHADER")


def _within(step: Step, run: TaskRun) -> InTask:
    return InTask(*astuple(step)[: len(Step.__struct_fields__)], run=run)  # type: ignore[misc]


def _seen(trace: list[ops.Op]) -> list[ops.Op]:
    """A command buffer that is never submitted belongs to no frame, so only what its calls show is judged."""
    return [
        replace(
            op,
            uses=tuple(use for use in op.uses if not _is_of_an_array(use.mode)),
            tables=tuple(table for table in op.tables if not _is_of_an_array(table.mode)),
        )
        if isinstance(op, ops.Work)
        else op
        for op in trace
    ]
