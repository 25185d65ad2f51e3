"""Applies each task, barrier call and presentation to the cells that it touches."""

from collections.abc import Sequence

from ..documents import Barrier, InvalidInput, Mode, Plan, ResolvedGraph, ResolvedUse, Resource
from ..documents.ranges import Spans, spans_of
from .aliasing import Aliases, shared_placements
from .barriers import Effects
from .cells import Cell, Pending, Tracked, Transfer
from .custody import Custody
from .events import Access, Dependency, Role, Scopes, Step
from .findings import Findings
from .hazards import Hazards
from .ordering import Ordering
from .outside import Outside
from .vocabulary import Vocabulary

_MANY_CELLS = 16
"""A read of more cells than this is remembered, so that repeating it does not visit them all again."""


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
        self._aliases = Aliases(shared_placements(graph, plan.memory or (), findings), self._hazards)
        self._current = [self._track(index, resource) for index, resource in enumerate(graph.resources)]
        self._previous = {
            index: self._track(index, resource)
            for index, resource in enumerate(graph.resources)
            if resource.lifetime == "double_buffered"
        }

    def _track(self, index: int, resource: Resource) -> Tracked:
        tracked = Tracked(index, resource)
        if resource.lifetime == "imported":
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

    def end_frame(self, *, repeats: bool) -> None:
        for tracked in (*self._current, *self._previous.values()):
            if tracked.resource.final or tracked.resource.lifetime not in ("transient", "swapchain"):
                self._custody.end_frame(tracked, repeats=repeats)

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
                if tracked.repeats is not None and self._is_repeat(tracked, use, access, uses):
                    continue
                if tracked.heap is not None:
                    self._aliases.touch(tracked, use.spans, access)
                for cell in tracked.cover(use.spans):
                    hazards.check(tracked, cell, access)
                    hazards.check_list_order(tracked, cell, access)
                    self._custody.use(tracked, cell, access, mode, family)
                made.append((tracked, use, access))
        if len(made) > 1:
            self._check_aliases_within(made)
        for tracked, use, access in made:
            cells = tracked.cover(use.spans)
            for cell in cells:
                hazards.commit(cell, access)
                hazards.commit_list_order(cell, access)
                if access.role.writes:
                    cell.defined, cell.loss = True, None
            if access.role.writes:
                if len(cells) > len(use.spans):
                    _fuse_if_alike(tracked, use.spans, access)
            elif len(cells) > _MANY_CELLS and _may_repeat(tracked, use, uses):
                tracked.repeats = tracked.repeats or {}
                tracked.repeats[access.role, use.spans] = [access]

    def _check_aliases_within(self, made: list[tuple[Tracked, ResolvedUse, Access]]) -> None:
        shared = [(tracked, use.spans, access) for tracked, use, access in made if tracked.heap is not None]
        if len(shared) > 1:
            self._aliases.check_within_task(shared, self._findings)

    def _is_repeat(self, tracked: Tracked, use: ResolvedUse, access: Access, uses: Sequence[ResolvedUse]) -> bool:
        """A read that repeats one since the last write finds what that one found, if it is no earlier in the list."""
        assert tracked.repeats is not None and access.step
        if _may_repeat(tracked, use, uses):
            reads = tracked.repeats.get((access.role, use.spans))
            if reads is None:
                return False
            first = reads[0].step
            if first and first.rank <= access.step.rank and first.frame == access.step.frame:
                reads.append(access)
                return True
        self._tell_cells_of_repeats(tracked)
        return False

    def _tell_cells_of_repeats(self, tracked: Tracked) -> None:
        for (_, spans), reads in (tracked.repeats or {}).items():
            last_in_list = max(reads, key=lambda read: read.step.rank if read.step else 0)
            for cell in tracked.cover(spans):
                if not any(read.role is reads[-1].role and read.time > reads[-1].time for read in cell.reads):
                    self._hazards.commit(cell, reads[-1])
                self._hazards.commit_list_order(cell, last_in_list)
        tracked.repeats = None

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
            self._tell_cells_of_repeats(tracked)
        if tracked.heap is not None:
            self._aliases.touch(tracked, spans, access)
        actor, queue = access.role.actor, self._queues[access.role.queue]
        pending = None if actor == "transition" else Pending(Transfer.of(entry, spans), access, entry)
        for cell in tracked.cover(spans):
            self._hazards.check(tracked, cell, access)
            if pending is None:
                self._custody.transition(tracked, cell, access, entry, queue.family)
            elif actor == "release":
                self._custody.release(tracked, cell, pending)
            else:
                self._custody.acquire(tracked, cell, access, entry, pending.transfer, queue.id)
            self._hazards.commit(cell, access)

    def present(self, step: Step, resource: str, signal: Dependency) -> None:
        """Presentation is a write that nothing can follow."""
        tracked = self._current[self._graph.resource_index[resource]]
        self._tell_cells_of_repeats(tracked)
        access = Access(step.time, Role("present", step.queue, (), ()), step, signal)
        for cell in tracked.line.pieces:
            self._hazards.check(tracked, cell, access)
            self._custody.present(tracked, cell, access, self._queues[step.queue].family)
            self._hazards.commit(cell, access)


def _may_repeat(tracked: Tracked, use: ResolvedUse, uses: Sequence[ResolvedUse]) -> bool:
    """Whether the task with these uses leaves nothing of the resource but a read in its history."""
    if tracked.heap is not None or tracked.resource.final:
        return False
    return len(uses) <= _MANY_CELLS and not any(other.resource == use.resource and other.mode.writes for other in uses)


def _fuse_if_alike(tracked: Tracked, spans: Spans, write: Access) -> None:
    """A write leaves its cells alike, unless they keep other accesses or differ in layout or owner."""

    def state(cell: Cell) -> object:
        alone = len(cell.writes) == 1 and not (cell.reads or cell.under) and cell.last_write is write
        return (cell.layout, cell.owner) if alone and not write.role.twin else cell

    for span in spans:
        if len({state(cell) for cell in tracked.line.cover([span])}) == 1:
            tracked.line.fuse(*span)
