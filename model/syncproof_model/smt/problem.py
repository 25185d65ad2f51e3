"""A trace as a problem for the solver, and the faults that it has."""

from collections.abc import Callable, Hashable, Iterable, Iterator

from ..trace.findings import Fault, is_race
from ..trace.ops import Trace
from .caches import Caches
from .cells import divide_memory
from .events import Lister
from .faults import MOST_REPORTED, Suspicion, Suspicions, Witnessed, confirmed
from .hazards import LOOSE, Hazards
from .histories import suspect_states
from .logic import Term, all_of
from .marks import suspect_marks
from .solver import Solver
from .wording import Narrator, Words


class Problem:
    def __init__(self, solver: Solver, trace: Trace, words: Words) -> None:
        self._solver, narrator, lister = solver, Narrator(words), Lister()
        for op in trace:
            solver.keep_to_deadline()
            lister.add(op)
        memory = divide_memory(lister.events)
        caches = Caches(solver, lister.events)
        solver.comment("Availability and visibility: which of those operations have happened at the moment.")
        self._hazards = Hazards(caches, memory, narrator)
        self._of_order = [*suspect_marks(caches, narrator), *self._hazards.suspicions()]
        solver.comment("Layouts, owners and contents at the moment.")
        self._of_state: list[Suspicion] = []
        for cell in memory.cells:
            solver.keep_to_deadline()
            if cell.accesses or cell.aliases or cell.instance.turns:
                self._of_state += suspect_states(caches, narrator, cell)
        self._all_happened = all_of(caches.now.happened.values())
        self.cut_short: list[str] = []
        """Rules that have more faults than were explained."""

    def terms(self) -> list[Term]:
        """Formulas of which at least one can hold exactly when there is a violation."""
        certain = (each for each in [*self._of_order, *self._of_state] if each.rule != LOOSE)
        named = (self._solver.sufficient(each.rule, each.term) for each in certain)
        return [term for term in dict.fromkeys(named) if term is not False]

    def faults(self, waives: Callable[[Fault], bool] = lambda _: False) -> list[Witnessed]:
        """Those that are not waived. A waived race shields nothing, so the pairs behind it are examined in turn."""
        racing, suspicions = self._hazards.racing, self._of_order
        seen: dict[str, set[Hashable]] = {}
        found: list[Witnessed] = []
        while suspicions:
            known = len(racing)
            found += self._explained(suspicions, True, waives, seen)
            suspicions = list(self._hazards.suspicions()) if len(racing) > known else []
        # A hazard leaves the state of its cells open. Those consequences are noise, so then one order is judged.
        has_hazard = bool(racing) or any(seen.values())
        assumption = self._solver.sufficient("all_happened", self._all_happened) if has_hazard else True
        return found + list(self._explained(self._of_state, assumption, waives, {}))

    def _explained(
        self,
        suspicions: Iterable[Suspicion | Suspicions],
        assuming: Term,
        waives: Callable[[Fault], bool],
        seen: dict[str, set[Hashable]],
    ) -> Iterator[Witnessed]:
        """The faults that z3 confirms. `seen` has, for each rule, the subjects that are not to be reported again."""
        by_rule: dict[str, list[Suspicion | Suspicions]] = {}
        for each in suspicions:
            by_rule.setdefault(each.rule, []).append(each)
        for rule, candidates in by_rule.items():
            count = 0
            for suspicion in confirmed(self._solver, candidates, assuming, seen.setdefault(rule, set())):
                witnessed = suspicion.explain()
                if waives(witnessed.fault):
                    if is_race(witnessed.fault.rule):
                        self._hazards.racing.add(witnessed.fault.positions)
                        seen[rule].discard(suspicion.subject)  # it may race again, in other cells or frames
                elif (count := count + 1) > MOST_REPORTED:
                    if rule != LOOSE and rule not in self.cut_short:
                        self.cut_short.append(rule)
                    break
                else:
                    yield witnessed
