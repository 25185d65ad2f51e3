"""Makes a failure as small as it goes: tries simpler trials, boldest first, and keeps each that still fails alike."""

import time
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from itertools import combinations

from msgspec.structs import fields, replace

from syncproof_model.documents import (
    Barrier,
    Command,
    Document,
    Graph,
    InvalidInput,
    Placement,
    Queue,
    Region,
    Resource,
    SwapchainOperation,
    Task,
    Topology,
    Use,
    encode,
    resolve_graph,
    resolve_plan,
    resolve_receipt,
)

from .census import features_in
from .features import Features
from .implementation import Hopeless
from .trees import Path, parts, put
from .trial import Failure, Trial

Judge = Callable[[Trial], Failure | None]
Pass = Callable[[Trial], Iterator[Trial]]

_FEW = 12
"""Among more tasks than this, trying every pair costs more than it gains."""


def shrink(
    failure: Failure, judge: Judge, features: Features, *, plan_is_given: bool = False, seconds: float = 20
) -> Failure:
    """The smallest failure found with the same outcome. `judge` sees only valid graphs within `features`.

    Unless `plan_is_given`, the failure's plan and receipt are answers, which `judge` asks for again.
    """
    search = _Search(failure, judge, features, plan_is_given, time.monotonic() + seconds)
    with suppress(Hopeless):
        search.settle()
        # With each task pinned where it ran, removing one no longer moves the others.
        if len(search.best.graph.tasks) > 3 and not plan_is_given and search.attempt(_pinned(search.best)):
            search.settle()
    return search.best


class _Search:
    def __init__(self, best: Failure, judge: Judge, features: Features, plan_is_given: bool, deadline: float) -> None:
        self.best = best
        self._judge, self._features, self._plan_is_given, self._deadline = judge, features, plan_is_given, deadline
        self._passed: set[bytes] = set()

    def settle(self) -> None:
        graph_passes = (_fewer_tasks, _fewer_resources, _fewer_parts, _fewer_queues, _plainer_fields, _merged_tasks)
        passes = (_shorter_text, _shorter_tape, *graph_passes)
        while sum(map(self._exhaust, passes)):
            pass

    def _exhaust(self, simpler: Pass) -> bool:
        progressed = False
        while time.monotonic() < self._deadline and any(map(self.attempt, simpler(self._inputs(self.best.trial)))):
            progressed = True
        return progressed

    def _inputs(self, trial: Trial) -> Trial:
        return trial if self._plan_is_given else replace(trial, plan=None, receipt=None)

    def attempt(self, trial: Trial) -> bool:
        key = encode(trial)
        if key in self._passed or time.monotonic() >= self._deadline or not self._is_valid(trial):
            return False
        failure = self._judge(trial)
        if failure and failure.outcome == self.best.outcome:
            self.best = failure
            return True
        self._passed.add(key)
        return False

    def _is_valid(self, trial: Trial) -> bool:
        try:
            graph = resolve_graph(trial.graph)
            if trial.plan:
                resolve_plan(graph, trial.plan)
                if trial.receipt:
                    resolve_receipt(graph, trial.plan, trial.receipt)
        except InvalidInput:
            return False
        added = features_in(trial.graph, trial.topology) - features_in(self.best.trial.graph, self.best.topology)
        return all(getattr(self._features, name) for name in added)


def _runs(count: int) -> Iterator[range]:
    """Runs of positions to remove: halves, then quarters, down to single ones."""
    length = count
    while length := length // 2:
        yield from (range(start, min(start + length, count)) for start in reversed(range(0, count, length)))


def _without(trial: Trial, paths: list[Path]) -> Trial:
    for path in reversed(paths):
        trial = put(trial, path)
    return trial


def _fewer_tasks(trial: Trial) -> Iterator[Trial]:
    names = [task.id for task in trial.graph.tasks]
    for run in _runs(len(names)):
        yield _without_tasks(trial, names[run.start : run.stop])
    if 2 < len(names) <= _FEW:
        yield from (_without_tasks(trial, pair) for pair in combinations(names, 2))


def _without_tasks(trial: Trial, gone: Collection[str]) -> Trial:
    tasks = tuple(
        replace(task, after=tuple(name for name in task.after if name not in gone))
        for task in trial.graph.tasks
        if task.id not in gone
    )
    options = dict(trial.options)
    if "routes" in options:
        options["routes"] = {task: queue for task, queue in options["routes"].items() if task not in gone}
    receipt = trial.receipt and replace(
        trial.receipt, events=tuple(e for e in trial.receipt.events if e.task not in gone)
    )
    trial = replace(trial, graph=replace(trial.graph, tasks=tasks), options=options, receipt=receipt)
    return _without(trial, [path for path, command in parts(trial, Command) if command.task in gone])


def _merged_tasks(trial: Trial) -> Iterator[Trial]:
    """One task makes the uses of two: a failure may need each use, and not each task."""
    if trial.plan or not 3 < len(trial.graph.tasks) <= _FEW:
        return
    for (path, kept), (_, merged) in combinations(parts(trial, Task), 2):
        distinct = {use.resource for use in kept.uses}.isdisjoint(use.resource for use in merged.uses)
        if distinct and kept.needs == merged.needs:
            yield _without_tasks(put(trial, path, replace(kept, uses=kept.uses + merged.uses)), [merged.id])


def _fewer_resources(trial: Trial) -> Iterator[Trial]:
    for resource in trial.graph.resources:
        users = [
            path
            for path, part in parts(trial, Document)
            if part is resource
            or (isinstance(part, Use | Barrier | Placement | SwapchainOperation) and part.resource == resource.id)
        ]
        yield _without(trial, users)


def _fewer_parts(trial: Trial) -> Iterator[Trial]:
    """Without one entry of any list; tasks, resources and queues have passes of their own."""
    for path, part in parts(trial, Document):
        if path and isinstance(path[-1], int) and not isinstance(part, Task | Resource | Queue):
            yield put(trial, path)
    for name in trial.options:
        yield replace(trial, options={key: value for key, value in trial.options.items() if key != name})
    yield from (put(trial, ("rejections", position)) for position in range(len(trial.rejections)))


def _fewer_queues(trial: Trial) -> Iterator[Trial]:
    """Without a queue that nothing names, if others can do its work and its family is not needed."""
    named = encode((trial.graph, trial.options, trial.plan and trial.plan.packet_lists()))
    for queue in reversed(trial.topology.queues):
        rest = tuple(other for other in trial.topology.queues if other is not queue)
        needs_family = queue.family == 0 or b'family":%d' % queue.family in named
        if encode(queue.id).strip() in named or not any(queue.capabilities <= other.capabilities for other in rest):
            continue
        if not needs_family or any(other.family == queue.family for other in rest):
            yield replace(trial, topology=Topology(rest), plan=trial.plan and replace(trial.plan, queues=rest))


def _plainer_fields(trial: Trial) -> Iterator[Trial]:
    """With one field at its default, or one name fewer in a mask."""
    for path, part in parts(trial, Document):
        if isinstance(part, Queue | Topology | Graph):
            continue
        for field in fields(part):
            value = getattr(part, field.name)
            if (
                field.required
                or value == field.default
                or field.name in ("graph", "topology", "plan", "variant", "text", "needs")
            ):
                continue
            if field.default is None or isinstance(field.default, int | str | tuple):
                yield put(trial, (*path, field.name), field.default)
        if isinstance(part, Resource) and part.lifetime == "imported":
            yield put(trial, path, replace(part, lifetime="transient", initial=None))
        if isinstance(part, Region):
            for name in ("access", "src_stages", "src_access", "dst_stages", "dst_access"):
                if len(mask := getattr(part, name, ())) > 1:
                    yield from (put(trial, (*path, name, position)) for position in range(len(mask)))


def _shorter_text(trial: Trial) -> Iterator[Trial]:
    for run in _runs(len(trial.text)):
        yield replace(trial, text=trial.text[: run.start] + trial.text[run.stop :])


def _shorter_tape(trial: Trial) -> Iterator[Trial]:
    for run in _runs(len(trial.tape)):
        yield replace(trial, tape=trial.tape[: run.start] + trial.tape[run.stop :])
    for position in (position for position, choice in enumerate(trial.tape) if choice):
        yield replace(trial, tape=(*trial.tape[:position], 0, *trial.tape[position + 1 :]))


def _pinned(failure: Failure) -> Trial:
    packets = failure.plan.packets if failure.plan else ()
    able = {queue.id: queue.capabilities for queue in failure.topology.queues}
    ran_on = {command.task: packet.queue for packet in packets for command in packet.commands}

    def pinned(task: Task) -> Task:
        queue = ran_on.get(task.id)
        fits = queue in able and task.needs and able[queue].issuperset(task.needs)
        return replace(task, queue=queue) if fits and not task.queue else task

    trial = failure.trial
    graph = replace(trial.graph, tasks=tuple(map(pinned, trial.graph.tasks)))
    return replace(trial, graph=graph, plan=None, receipt=None)
