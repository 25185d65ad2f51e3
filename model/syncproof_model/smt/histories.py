"""The faults of layout, ownership and contents.

A cell's state at a moment is its first state, changed by each of its accesses that has happened. The solver looks for a
moment at which an access finds a state that it cannot work with.

A write that conflicts with all other accesses makes this simple. Unless there is a hazard, which is a fault already,
nothing later happens without that write and all before it. So the state after it is known, and is no formula.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from itertools import groupby
from typing import TypeGuard

from ..tables.layouts import PRESENT_LAYOUTS, PRESENT_SRC, UNDEFINED, allows, for_aspect
from ..tables.registry import REGISTRY
from ..trace.ops import Expect, Forget, transfer_of
from . import cell_state as rules
from .caches import Caches
from .cell_state import ALIASED_LAYOUT, NO_RELEASE, NOBODY, UNDEFINED_LAYOUT, CellState
from .cells import Cell
from .events import Access, Event, Track
from .faults import Suspicion, Witnessed
from .logic import Choice, Term, Value, all_of, any_of, both, has_value, no, satisfies, select, surely
from .pairs import Numbering
from .solver import Solver
from .wording import Narrator, fault_of

_LAYOUT_NAMES: dict[Value, str] = dict(enumerate(sorted(set(REGISTRY.spellings["layout"].values()) - {UNDEFINED})))
_LAYOUT_NAMES |= {ALIASED_LAYOUT: UNDEFINED, UNDEFINED_LAYOUT: UNDEFINED}
_LAYOUTS = {name: value for value, name in _LAYOUT_NAMES.items()}

_UNKNOWN = -3
"""A layout that suits anything."""

_LOSSES = {
    rules.NOT_OWNED: ("ownership.not-owned", "were lost for want of a release and an acquire between queue families"),
    rules.DISCARDED: ("layout.discarded", "were discarded by a transition from UNDEFINED"),
    rules.ALIASED: ("alias.live", "were overwritten through a resource in the same memory"),
    rules.NOT_STORED: ("layout.not-stored", "were not stored at the end of a render pass"),
}
_LONGEST_WITNESS = 8


Turn = Forget | Expect


def suspect_states(caches: Caches, narrator: Narrator, cell: Cell) -> list[Suspicion]:
    """Beside the history at an unknown moment runs that in which everything happens, whose states are all known."""
    in_order = History(caches.solver, defaultdict(lambda: True), narrator, cell)
    history = History(caches.solver, caches.now.happened, narrator, cell)
    for step in history.steps():
        in_order.run(step)
        history.run(step)
        if isinstance(step, list) and any(map(_orders_all, step)):
            history.state = in_order.state
    return history.found


class History:
    """The accesses to one cell, and the writes to its aliases, in order."""

    def __init__(self, solver: Solver, happened: Mapping[Event, Term], narrator: Narrator, cell: Cell) -> None:
        self.solver, self.happened, self.narrator, self.cell = solver, happened, narrator, cell
        self.facts, self.aspect = cell.instance.facts, cell.aspect
        self.found: list[Suspicion] = []
        self.past: list[Access] = []
        self.transfers = Numbering()
        self.destinations: dict[Value, int] = {}
        """The family that each of `transfers` leads to."""
        self.last_transition: dict[Track, Term] = {}
        self.culprits: dict[str, Access] = {}
        """For each rule, the access that may have broken it. In the order of the trace, it is the one that did."""
        self.pending: Access | None = None
        """The release that is not acquired yet, in the order of the trace."""
        self.finished: Term = True
        self.counted = 0
        """`finished` says that this many of the past accesses have happened."""
        self.state = CellState(surely(UNDEFINED_LAYOUT), surely(NOBODY), surely(NO_RELEASE), surely(rules.UNDEFINED))
        for start in self.facts.starts:
            if any(first <= cell.span[0] < end for first, end in start.spans):
                owner = NOBODY if start.family is None else start.family
                contents = rules.DEFINED if start.has_contents else rules.UNDEFINED
                self.state = CellState(*map(surely, (self._layout(start.layout), owner, NO_RELEASE, contents)))

    def steps(self) -> Iterator[list[Access] | Turn]:
        """The uses of one command come together, because they all see the state from before it."""
        for _, group in groupby(self._timeline(), lambda x: (x.instance, x.event.time) if _is_use(x) else id(x)):
            first, *others = group
            yield [first, *filter(_is_use, others)] if isinstance(first, Access) else first

    def run(self, step: list[Access] | Turn) -> None:
        if isinstance(step, Forget):
            self.state = rules.forget(self.state)
        elif isinstance(step, Expect):
            finished = both(self.finished, all_of(self.happened[access.event] for access in self.past[self.counted :]))
            self.finished, self.counted = self.solver.sufficient("finished", finished), len(self.past)
            self._end_frame(self.finished, step)
        else:
            self._step(step)

    def _timeline(self) -> Iterator[Access | Turn]:
        """Of the writes to aliases between two of its own accesses, the first does all the damage."""
        instance = self.cell.instance
        foreign = {
            access
            for alias in self.cell.aliases
            for access in alias.accesses
            if access.writes and access.event.time > instance.bound_at and not access.is_loose
        }
        accesses = [((access.event.time, access.number), access) for access in (*self.cell.accesses, *foreign)]
        spoiled = False
        turns: list[tuple[tuple[int, int], Access | Turn]] = [((time, 0), turn) for time, turn in instance.turns]
        for _, each in sorted([*accesses, *turns], key=lambda timed: timed[0]):
            is_foreign = isinstance(each, Access) and each in foreign and not self._shares_contents(each)
            if not (is_foreign and spoiled):
                yield each
            spoiled = is_foreign

    def _shares_contents(self, write: Access) -> bool:
        return all(each.place and each.place.shares_contents for each in (self.cell.instance, write.instance))

    def _step(self, accesses: list[Access]) -> None:
        """All the uses of one task, or one other access."""
        access = accesses[0]
        happened = self.solver.name("touched", any_of(self.happened[each.event] for each in accesses))
        if access.instance is not self.cell.instance and self._shares_contents(access):
            # What an alias took away, a write through one that interprets the memory alike gives back.
            regains = both(bool(access.written), has_value(self.state.contents, rules.ALIASED))
            after = rules.when(regains, rules.write(self.state), self.state)
        elif access.instance is not self.cell.instance:
            after, never_used = rules.write_through_alias(self.state), has_value(self.state.layout, UNDEFINED_LAYOUT)
            after = after._replace(layout=select(never_used, surely(UNDEFINED_LAYOUT), after.layout))
            self.culprits.setdefault("alias.live", access)
        elif access.action == "outside":
            after, happened = self._release(self.state, access), True  # it is how the resource arrives
        elif access.action == "acquire":
            after = self._acquire(happened, access)
        else:
            after = self.state if all(each.is_loose for each in accesses) else self._take(access)
            if access.action in ("transition", "release"):
                after = self._release(self._transition(happened, after, access), access)
            else:
                after = self._use(happened, after, accesses)
        self.state = self._named(rules.when(happened, after, self.state))
        self.past.append(access)

    def _take(self, access: Access) -> CellState:
        """The state once the family of `access` has touched the cell without an acquire."""
        state, family = self.state, self._family(access)
        if kept := {old for old, new in self.facts.keeps_contents if new == family}:  # these need no transfer to it
            state = state._replace(owner=select(satisfies(state.owner, kept.__contains__), surely(NOBODY), state.owner))
        own_past = (each for each in reversed(self.past) if each.instance is self.cell.instance)
        last = next(own_past, None)
        owners = {self._family(last)} if last else {start.family for start in self.facts.starts}
        if self.pending or owners - {family, None, NOBODY}:
            self.culprits.setdefault("ownership.not-owned", access)
        self.pending = None
        return self._named(rules.take(state, family))

    def _use(self, happened: Term, state: CellState, accesses: list[Access]) -> CellState:
        for access in accesses:
            mode = access.mode
            if mode is None:  # it is a presentation
                self._need_layout("layout.final", happened, state, access, PRESENT_SRC, PRESENT_LAYOUTS.__contains__)
            elif mode.layout and not mode.any_layout:
                self._need_layout("layout.use", happened, state, access, mode.layout)
            elif self.aspect and not mode.any_layout:
                suits = partial(allows, aspect=self.aspect, accesses=mode.access)
                self._need_layout("layout.use", happened, state, access, f"a layout for {'|'.join(mode.access)}", suits)
            if mode is None or mode.needs_contents:
                self._need_contents(happened, state, access)
        for access in accesses:
            if access.written and access.mode and access.mode.leaves == "contents":
                state, self.culprits = rules.write(state), {}
            elif access.written and access.mode and access.mode.leaves == "nothing":
                state = rules.spoil(state, True, rules.NOT_STORED)
                self.culprits.setdefault("layout.not-stored", access)
        return state

    def _transition(self, happened: Term, state: CellState, access: Access) -> CellState:
        effect, queue = access.effect, access.event.track.root
        assert effect
        if access.action == "transition":  # those of one queue run in order, even with no dependency between them
            in_order = both(happened, self.last_transition.get(queue, True))
            happened = self.last_transition[queue] = self.solver.sufficient("in_order", in_order)
        if self.aspect and effect.new_layout:
            if effect.old_layout == UNDEFINED:
                self.culprits.setdefault("layout.discarded", access)
            elif effect.old_layout:
                self._need_layout("layout.old", happened, state, access, effect.old_layout)
            state = rules.transition(state, self._layout(effect.old_layout), self._layout(effect.new_layout))
        return state

    def _release(self, state: CellState, access: Access) -> CellState:
        if not (access.effect and access.effect.families):
            return state
        self.pending = access
        return rules.release(state, self._transfer_of(access))

    def _acquire(self, happened: Term, access: Access) -> CellState:
        unmatched = both(happened, no(rules.may_acquire(self.state, self._transfer_of(access))))
        problem = "has no pending release with the same range, families and layouts"
        self._suspect("ownership.unmatched", unmatched, access, problem, self.pending)
        wanted = self.pending and self.pending.effect and self.pending.effect.only_queue
        if wanted not in (None, access.event.track.queue.name):
            self._suspect(
                "ownership.handoff", happened, access, f"is not on {wanted}, as its handoff asks", self.pending
            )
        self.pending = None
        return rules.acquire(self.state, self._family(access))

    def _end_frame(self, finished: Term, end: Expect) -> None:
        state = self.state

        def is_abandoned(release: Value) -> bool:
            """Whether nothing will acquire it: no outside work that it is handed to, and no later frame."""
            if release == NO_RELEASE:
                return False
            if end.is_final:
                return not (end.handoff and self.destinations[release] == end.family)
            return not (end.repeating or all(access.action == "outside" for access in self.past))

        abandoned = satisfies(state.pending, is_abandoned)
        self._need_contents(finished, state if end.is_final else rules.spoil(state, abandoned, rules.NOT_OWNED), end)
        if end.is_final:
            self._suspect("ownership.final", both(finished, abandoned), end, "finds a release that nothing acquires")
        if end.layout:
            self._need_layout("layout.final", finished, state, end, end.layout)
        if end.family is not None:
            elsewhere = both(finished, no(rules.is_released(state)), rules.is_owned_by_another(state, end.family))
            self._suspect("ownership.final", elsewhere, end, f"needs it in family {end.family}, but another owns it")

    def _need_contents(self, happened: Term, state: CellState, by: Access | Expect) -> None:
        for cause, (rule, how) in _LOSSES.items():
            lost = both(happened, has_value(state.contents, cause))
            self._suspect(rule, lost, by, f"needs contents that {how}", self.culprits.get(rule))

    def _need_layout(
        self,
        rule: str,
        happened: Term,
        state: CellState,
        by: Access | Expect,
        wanted: str,
        suits: Callable[[str], bool] | None = None,
    ) -> None:
        def is_wrong(layout: Value) -> bool:
            return not (suits(_LAYOUT_NAMES[layout]) if suits else layout == self._layout(wanted))

        wrong = satisfies(state.layout, lambda layout: layout not in (ALIASED_LAYOUT, _UNKNOWN) and is_wrong(layout))
        self._suspect(rule, both(happened, wrong), by, f"needs {wanted}", None, state.layout)
        problem = f"needs {wanted}, but a write to a resource in the same memory has made the layout UNDEFINED"
        aliased = both(happened, has_value(state.layout, ALIASED_LAYOUT))
        self._suspect("alias.live", aliased, by, problem, self.culprits.get("alias.live"))

    def _suspect(
        self,
        rule: str,
        term: Term,
        by: Access | Expect,
        problem: str,
        culprit: Access | None = None,
        layout: Choice | None = None,
    ) -> None:
        if term is not False:
            explain = partial(self._explain, rule, len(self.past), by, problem, culprit, layout)
            subject = self.narrator.subject(by) if isinstance(by, Access) else self.narrator.words.resource(self.facts)
            self.found.append(Suspicion(rule, term, explain, subject))

    def _explain(
        self, rule: str, steps: int, by: Access | Expect, problem: str, culprit: Access | None, layout: Choice | None
    ) -> Witnessed:
        narrator, past = self.narrator, self.past[:steps]
        fault = fault_of(rule, self.cell, culprit, by if isinstance(by, Access) else None)
        if layout:
            fault.layout = _LAYOUT_NAMES[list(layout)[self.solver.holding(layout.values()).index(True)]]
            problem += f", but finds {fault.layout}"
        ran = self.solver.holding(self.happened[access.event] for access in past)
        events = [narrator.deed(a) for a, has_run in zip(past, ran, strict=True) if has_run][-_LONGEST_WITNESS:]
        if isinstance(by, Expect):
            message = f"the end of frame {by.frame}, for {narrator.words.resource(self.facts)}, {problem}"
            fault.about = by.frame
        else:
            message = f"{narrator.noun(by)} {problem}"
        return Witnessed(fault, message, (*events, message))

    def _named(self, state: CellState) -> CellState:
        name = self.solver.name
        return CellState(
            *({value: name(stem, when) for value, when in part.items()} for stem, part in state._asdict().items())
        )

    def _layout(self, layout: str | None) -> Value:
        if not self.aspect:
            return UNDEFINED_LAYOUT
        return _LAYOUTS[for_aspect(layout, self.aspect)] if layout else _UNKNOWN

    def _family(self, access: Access) -> int:
        family = access.event.track.queue.family
        return family if self.facts.exclusive and family is not None else NOBODY

    def _transfer_of(self, half: Access) -> int:
        """A number for all that a release and its acquire must agree on."""
        assert half.effect and half.effect.families
        transfer = self.transfers[transfer_of(half.effect, half.spans)]
        self.destinations[transfer] = half.effect.families[1]
        return transfer


def _orders_all(access: Access) -> bool:
    """Transitions of one queue do not conflict with each other, but they run in order all the same."""
    return access.writes and not (access.mode and (access.mode.twins or access.mode.loose))


def _is_use(each: Access | Turn) -> TypeGuard[Access]:
    return isinstance(each, Access) and each.mode is not None
