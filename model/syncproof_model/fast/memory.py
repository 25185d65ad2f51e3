"""Applies each task, barrier call and presentation to the cells that it touches."""

from collections.abc import Sequence

from ..documents import Barrier, InvalidInput, Mode, Plan, ResolvedGraph, ResolvedUse, Resource
from ..documents.ranges import Spans, spans_of
from . import repeats
from .aliasing import Aliases, shared_placements
from .barriers import Effects
from .cells import Cell, Pending, Tracked, Transfer
from .custody import Custody
from .events import Access, Dependency, Role, Scopes, Step
from .findings import Findings
from .hazards import Hazards
from .list_order import ListOrder
from .ordering import Ordering
from .outside import Outside
from .vocabulary import Vocabulary


class Memory:
    def __init__(
        self,
        graph: ResolvedGraph,
        plan: Plan,
        vocabulary: Vocabulary,
        ordering: Ordering,
        outside: Outside,
        findings: Findings,
    ) -> None:
        self._graph, self._queues = graph, plan.queues
        self._vocabulary, self._ordering, self._outside, self._findings = vocabulary, ordering, outside, findings
        self._families = [*(queue.family for queue in plan.queues), None]
        self._effects = Effects(vocabulary, plan.queues)
        self._roles: list[dict[Mode, tuple[Role, ...]]] = [{} for _ in self._families]
        self._hazards = Hazards(ordering, findings, host=len(plan.queues))
        self._custody = Custody(findings)
        self._list_order = ListOrder(ordering, findings)
        self._aliases = Aliases(shared_placements(graph, plan.memory or (), findings), self._hazards)
        self._current = [self._track(index, resource) for index, resource in enumerate(graph.resources)]
        self._previous = {
            index: self._track(index, resource)
            for index, resource in enumerate(graph.resources)
            if resource.lifetime == "double_buffered"
        }
        for tracked in self._current:
            if tracked.heap is not None and tracked.resource.initial:
                self._aliases.start_outside_writes(tracked, findings)

    def _track(self, index: int, resource: Resource) -> Tracked:
        tracked = Tracked(index, resource)
        if resource.lifetime != "transient":
            self._outside.import_state(tracked)
        self._aliases.admit(tracked)
        return tracked

    # Frames

    def start_frame(self, number: int, time: int) -> None:
        for index, resource in enumerate(self._graph.resources):
            if resource.lifetime == "swapchain":
                self._current[index] = self._outside.swapchain_image(index, resource, time)
            elif number and resource.lifetime == "transient":
                for cell in self._current[index].line.pieces:
                    cell.defined, cell.loss = False, None
            elif resource.lifetime == "double_buffered":
                self._current[index], self._previous[index] = self._previous[index], self._current[index]
                self._current[index].is_previous, self._previous[index].is_previous = False, True

    def end_frame(self, *, repeating: bool) -> None:
        for tracked in (*self._current, *self._previous.values()):
            if tracked.resource.final or tracked.resource.lifetime not in ("transient", "swapchain"):
                self._custody.end_frame(tracked, repeating=repeating)

    # Tasks

    def run_task(self, step: Step, uses: Sequence[ResolvedUse]) -> None:
        """All uses see the state from before the task, so all are checked before any is committed."""
        hazards, family, known_roles = self._hazards, self._families[step.queue], self._roles[step.queue]
        made: list[tuple[Tracked, ResolvedUse, Access]] = []
        for use in uses:
            mode = use.mode
            tracked = self._previous[use.resource] if use.previous else self._current[use.resource]
            if mode not in known_roles:
                known_roles[mode] = self._vocabulary.roles_of(mode, step.queue)
            for role in known_roles[mode]:
                access = Access(step.time, role, step)
                self._list_order.note(tracked, use.spans, access, step.rank, writes=bool(mode.writes))
                if tracked.repeats is not None and repeats.is_repeat(tracked, use, access, uses, hazards):
                    continue
                if tracked.heap is not None:
                    self._aliases.touch(tracked, use.spans, access)
                for cell in tracked.cover(use.spans):
                    hazards.check(tracked, cell, access)
                    self._custody.use(tracked, cell, access, mode, family)
                made.append((tracked, use, access))
        if len(made) > 1:
            self._check_aliases_within(made)
        for tracked, use, access in made:
            cells = tracked.cover(use.spans)
            for cell in cells:
                hazards.commit(cell, access)
                if access.role.writes:
                    cell.defined, cell.loss = True, None
            if access.role.writes:
                if len(cells) > len(use.spans):
                    _fuse_if_alike(tracked, use.spans)
            elif len(cells) > repeats.WIDE:
                repeats.remember(tracked, use, access, uses)

    def _check_aliases_within(self, made: list[tuple[Tracked, ResolvedUse, Access]]) -> None:
        shared = [(tracked, use.spans, access) for tracked, use, access in made if tracked.heap is not None]
        if len(shared) > 1:
            self._aliases.check_within_task(shared, self._findings)

    # Barriers

    def run_barriers(self, step: Step, entries: Sequence[Barrier]) -> None:
        opened: dict[Scopes, Dependency] = {}
        for number, entry in enumerate(entries):
            tracked = None if entry.resource is None else self._current[self._graph.resource_index[entry.resource]]
            scopes, write, problems = self._effects.of(entry, tracked.resource if tracked else None, step.queue)
            for rule, text in problems:
                self._findings.note(rule, text, step.place(number), resource=tracked.index if tracked else None)
            if (dependency := opened.get(scopes)) is None:
                dependency = opened[scopes] = self._ordering.open(scopes, step.time)

            spans = tracked.whole if tracked else ()
            if entry.bytes or entry.mips or entry.layers or entry.aspects or entry.previous:
                tracked, spans = self._named_part(step, number, entry, tracked)
            if tracked is None or scopes.is_global:
                continue
            if write:
                self._run_barrier_write(tracked, spans, entry, Access(step.time, write, step, dependency, number))
            elif spans == tracked.whole:
                tracked.log = dependency, tracked.log
            else:
                for cell in tracked.cover(spans):
                    cell.log = dependency, cell.log
        for dependency in opened.values():
            self._ordering.close(dependency)

    def _named_part(
        self, step: Step, number: int, entry: Barrier, tracked: Tracked | None
    ) -> tuple[Tracked | None, Spans]:
        try:
            if tracked is None:
                raise InvalidInput("a barrier without `resource` is global, and has no range")
            if entry.previous and tracked.index not in self._previous:
                raise InvalidInput(f"{entry.resource!r} is not double-buffered, so it has no previous copy")
            return self._previous[tracked.index] if entry.previous else tracked, spans_of(tracked.resource, entry)
        except InvalidInput as error:
            self._findings.note(
                "barrier.range", error.cause, step.place(number), resource=tracked.index if tracked else None
            )
            return tracked, tracked.whole if tracked else ()

    def _run_barrier_write(self, tracked: Tracked, spans: Spans, entry: Barrier, access: Access) -> None:
        if tracked.repeats is not None:
            repeats.tell_cells(tracked, self._hazards)
        if tracked.heap is not None:
            self._aliases.touch(tracked, spans, access)
        actor, queue = access.role.actor, self._queues[access.role.queue]
        pending = None if actor == "transition" else Pending(Transfer.of(entry, spans), access, entry)
        cells = tracked.cover(spans)
        for cell in cells:
            self._hazards.check(tracked, cell, access)
            if pending is None:
                self._custody.transition(tracked, cell, access, entry, queue.family)
            elif actor == "release":
                self._custody.release(tracked, cell, pending)
            else:
                self._custody.acquire(tracked, cell, access, entry, pending.transfer, queue.id)
            self._hazards.commit(cell, access)
        if len(cells) > len(spans):
            _fuse_if_alike(tracked, spans)

    def present(self, step: Step, resource: str, signal: Dependency) -> None:
        """Presentation is a write that nothing can follow."""
        tracked = self._current[self._graph.resource_index[resource]]
        repeats.tell_cells(tracked, self._hazards)
        access = Access(step.time, Role("present", step.queue, (), ()), step, signal)
        for cell in tracked.line.pieces:
            self._hazards.check(tracked, cell, access)
            self._custody.present(tracked, cell, access, self._queues[step.queue].family)
            self._hazards.commit(cell, access)


def _fuse_if_alike(tracked: Tracked, spans: Spans) -> None:
    """A write often leaves its cells alike. The barriers in their logs came before it, and no longer matter."""

    def state(cell: Cell) -> object:
        if len(cell.writes) > 1 or cell.reads or cell.under or cell.loss:
            return cell
        return cell.layout, cell.owner, cell.defined, id(cell.pending), cell.evicted_by

    for span in spans:
        if len({state(cell) for cell in tracked.line.cover([span])}) == 1:
            tracked.line.fuse(*span)
