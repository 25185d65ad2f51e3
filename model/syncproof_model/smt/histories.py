"""The faults of layout, ownership and contents.

A cell's state at a moment is its first state, changed by each of its accesses that has happened. The solver looks for a
moment at which an access finds a state that it cannot work with.
"""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import groupby
from operator import attrgetter

from ..documents import HOST_QUEUE, Violation
from ..documents.ranges import Spans, aspect_at, merge_spans
from ..documents.resources import Start, has_owner, starts_of
from ..tables.layouts import PRESENT_SRC, UNDEFINED, allows, for_aspect
from ..tables.registry import REGISTRY
from . import cell_state as rules
from .cell_state import ALIASED_LAYOUT, NO_RELEASE, NOBODY, UNDEFINED_LAYOUT, CellState
from .cells import Cell
from .events import Access
from .faults import Fault
from .logic import Choice, Term, Value, all_of, any_of, both, has_value, no, satisfies, surely
from .moments import Caches
from .pairs import Numbering
from .timelines import PacketOrders
from .wording import Narrator

_LAYOUT_NAMES: dict[Value, str] = dict(enumerate(sorted(set(REGISTRY.spellings["layout"].values()) - {UNDEFINED})))
_LAYOUT_NAMES |= {ALIASED_LAYOUT: UNDEFINED, UNDEFINED_LAYOUT: UNDEFINED}
_LAYOUTS = {name: value for value, name in _LAYOUT_NAMES.items()}

_LOSSES = {
    rules.NOT_OWNED: ("ownership.not-owned", "were lost for want of a release and an acquire between queue families"),
    rules.DISCARDED: ("layout.discarded", "were discarded by a transition from UNDEFINED"),
    rules.ALIASED: ("alias.live", "were overwritten through a resource in the same memory"),
}
_LONGEST_WITNESS = 8


class History:
    """The accesses to one cell, and the writes to its aliases, in order."""

    def __init__(self, caches: Caches, orders: PacketOrders, cell: Cell) -> None:
        self.solver, self.happened, self.orders, self.cell = caches.solver, caches.now.happened, orders, cell
        self.run = orders.run
        self.resource = self.run.graph.resources[cell.instance.resource]
        self.aspect = aspect_at(self.resource, cell.span[0]) if self.resource.format else None
        self.faults: list[Fault] = []
        self.past: list[Access] = []
        self.transfers = Numbering()
        self.destinations: dict[Value, int] = {}
        self.last_transition: dict[str, Term] = {}
        self.handed_over: Value = NO_RELEASE
        self.handoff_queue: str | None = None
        starts = starts_of(self.resource)
        self.state = self._start(next(s for s in reversed(starts) if any(a <= cell.span[0] < b for a, b in s.spans)))

    def find_faults(self) -> list[Fault]:
        frames = {frame: list(accesses) for frame, accesses in groupby(self._accesses(), attrgetter("frame"))}
        finished: Term = True
        for frame in range(len(self.run.frames)):
            if self.resource.lifetime == "transient":
                self.state = rules.forget(self.state)
            accesses = frames.get(frame, [])
            for _, command in groupby(accesses, lambda a: (a.instance, a.event.step if a.use else a)):
                self._step(list(command))
            is_kept = self.resource.final or self.resource.lifetime not in ("transient", "swapchain")
            if is_kept and (self.run.complete or frame + 1 < len(self.run.frames)):
                finished = both(finished, all_of(self.happened[access.event] for access in accesses))
                finished = self.solver.sufficient("finished", finished)
                self._end_frame(finished, frame)
        return self.faults

    def _accesses(self) -> Iterator[Access]:
        """Of the writes to aliases between two of its own accesses, the first does all the damage."""
        foreign = {access for alias in self.cell.aliases for access in alias.accesses if access.writes}
        spoiled_in = None
        for access in sorted([*self.cell.accesses, *foreign], key=attrgetter("number")):
            if access not in foreign or spoiled_in != access.frame:
                yield access
            spoiled_in = access.frame if access in foreign else None

    def _start(self, start: Start) -> CellState:
        layout = start.layout
        if start.release:
            layout = start.release.layout or layout
            self.handed_over = self._transfer(start.spans, start.family, start.release.family, start.layout, layout)
            self.handoff_queue = start.release.queue
        return CellState(
            surely(self._layout(layout)),
            surely(NOBODY if start.family is None else start.family),
            surely(self.handed_over),
            surely(rules.DEFINED if start.has_contents else rules.UNDEFINED),
        )

    def _step(self, accesses: list[Access]) -> None:
        """All the uses of one task, or one other access."""
        access = accesses[0]
        happened = self.solver.name("touched", any_of(self.happened[each.event] for each in accesses))
        if access.instance != self.cell.instance:
            after = rules.write_through_alias(self.state)
        elif access.action == "outside":
            after = self.state
        elif access.action == "acquire":
            after = self._acquire(happened, access)
        else:
            after = self._named(rules.take(self.state, self._family(access)))
            if access.entry:
                after = self._transition_or_release(happened, after, access)
            else:
                after = self._use(happened, after, accesses)
        self.state = self._named(rules.when(happened, after, self.state))
        self.past.append(access)

    def _use(self, happened: Term, state: CellState, accesses: list[Access]) -> CellState:
        for access in accesses:
            mode = access.use.mode if access.use else None
            if mode is None:
                self._need_layout("layout.final", happened, state, access, PRESENT_SRC)
            elif mode.layout:
                self._need_layout("layout.use", happened, state, access, mode.layout)
            elif self.aspect:
                suits = partial(allows, aspect=self.aspect, accesses=mode.access)
                self._need_layout("layout.use", happened, state, access, f"a layout for {'|'.join(mode.access)}", suits)
            if mode is None or mode.needs_contents:
                self._need_contents(happened, state, access)
        return rules.write(state) if any(access.written for access in accesses) else state

    def _transition_or_release(self, happened: Term, state: CellState, access: Access) -> CellState:
        entry, queue = access.entry, access.event.queue
        assert entry
        if access.action == "transition":  # those of one queue run in order, even with no dependency between them
            in_order = both(happened, self.last_transition.get(queue, True))
            happened = self.last_transition[queue] = self.solver.sufficient("in_order", in_order)
        if self.aspect and entry.old_layout and entry.new_layout:
            if entry.old_layout != UNDEFINED:
                self._need_layout("layout.old", happened, state, access, entry.old_layout)
            state = rules.transition(state, self._layout(entry.old_layout), self._layout(entry.new_layout))
        return rules.release(state, self._transfer_of(access)) if access.action == "release" else state

    def _acquire(self, happened: Term, access: Access) -> CellState:
        unmatched = both(happened, no(rules.may_acquire(self.state, self._transfer_of(access))))
        problem = "has no pending release with the same range, families and layouts"
        self._fault("ownership.unmatched", unmatched, access, problem)
        if self.handoff_queue not in (None, access.event.queue) and all(a.action == "outside" for a in self.past):
            self._fault("ownership.handoff", happened, access, f"is not on {self.handoff_queue}, as its handoff asks")
        return rules.acquire(self.state, self._family(access))

    def _end_frame(self, finished: Term, frame: int) -> None:
        state, final = self.state, self.resource.final

        def is_abandoned(release: Value) -> bool:
            if release == NO_RELEASE:
                return False
            if final:
                return not (final.handoff and self.destinations[release] == final.family)
            untouched = release == self.handed_over and all(access.action == "outside" for access in self.past)
            return not (self.run.plan.repeat or untouched)

        abandoned = satisfies(state.pending, is_abandoned)
        self._need_contents(finished, rules.spoil(state, abandoned, rules.NOT_OWNED), frame)
        if final:
            self._fault("ownership.final", both(finished, abandoned), frame, "finds a release that nothing acquires")
        if final and final.layout:
            self._need_layout("layout.final", finished, state, frame, final.layout)
        if final and final.family is not None:
            elsewhere = both(finished, no(rules.is_released(state)), rules.is_owned_by_another(state, final.family))
            self._fault("ownership.final", elsewhere, frame, f"needs it in family {final.family}, but another owns it")

    def _need_contents(self, happened: Term, state: CellState, by: Access | int) -> None:
        for cause, (rule, how) in _LOSSES.items():
            self._fault(rule, both(happened, has_value(state.contents, cause)), by, f"needs contents that {how}")

    def _need_layout(
        self,
        rule: str,
        happened: Term,
        state: CellState,
        by: Access | int,
        wanted: str,
        suits: Callable[[str], bool] | None = None,
    ) -> None:
        def is_wrong(layout: Value) -> bool:
            return not (suits(_LAYOUT_NAMES[layout]) if suits else layout == self._layout(wanted))

        wrong = satisfies(state.layout, lambda layout: layout != ALIASED_LAYOUT and is_wrong(layout))
        self._fault(rule, both(happened, wrong), by, f"needs {wanted}", state.layout)
        problem = f"needs {wanted}, but a write to a resource in the same memory has made the layout UNDEFINED"
        self._fault("alias.live", both(happened, has_value(state.layout, ALIASED_LAYOUT)), by, problem)

    def _fault(self, rule: str, term: Term, by: Access | int, problem: str, layout: Choice | None = None) -> None:
        """`by` is an access, or the number of the frame that ends."""
        if term is not False:
            explain = partial(self._explain, rule, len(self.past), by, problem, layout)
            self.faults.append(Fault(rule, term, explain, self.resource.id if isinstance(by, int) else by.origin))

    def _explain(self, rule: str, steps: int, by: Access | int, problem: str, layout: Choice | None) -> Violation:
        narrator, past = Narrator(self.run), self.past[:steps]
        if layout:
            found = list(layout)[self.solver.holding(layout.values()).index(True)]
            problem += f", but finds {_LAYOUT_NAMES[found]}"
        ran = self.solver.holding(self.happened[access.event] for access in past)
        events = [narrator.deed(a) for a, has_run in zip(past, ran, strict=True) if has_run][-_LONGEST_WITNESS:]
        if isinstance(by, int):
            message, accesses = f"the end of frame {by}, for {self.resource.id!r}, {problem}", past[-1:]
        else:
            message, accesses = f"{narrator.noun(by)} {problem}", [by]
        packets = self.orders.usual_order() if rule == "alias.live" else []
        return narrator.report(rule, message, self.cell, accesses, [*events, message], packets)

    def _named(self, state: CellState) -> CellState:
        name = self.solver.name
        return CellState(
            *({value: name(stem, when) for value, when in part.items()} for stem, part in state._asdict().items())
        )

    def _layout(self, layout: str | None) -> Value:
        return _LAYOUTS[for_aspect(layout, self.aspect)] if layout and self.aspect else UNDEFINED_LAYOUT

    def _family(self, access: Access) -> int:
        if access.event.queue == HOST_QUEUE or not has_owner(self.resource):
            return NOBODY
        return next(queue.family for queue in self.run.plan.queues if queue.id == access.event.queue)

    def _transfer_of(self, half: Access) -> int:
        entry = half.entry
        assert entry and entry.dst_family is not None
        return self._transfer(half.spans, entry.src_family, entry.dst_family, entry.old_layout, entry.new_layout)

    def _transfer(self, spans: Spans, source: int | None, destination: int, old: str | None, new: str | None) -> int:
        """A number for all that a release and its acquire must agree on."""
        transfer = self.transfers[tuple(merge_spans(spans)), source, destination, None if old == new else (old, new)]
        self.destinations[transfer] = destination
        return transfer
