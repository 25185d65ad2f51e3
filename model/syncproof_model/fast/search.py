"""All findings of a plan, and of its receipt."""

from msgspec.structs import astuple

from ..documents import Packet, Place, Plan, ResolvedGraph
from ..plans.lowering import Lowering
from ..plans.names import name_of_fault, name_of_flaw
from ..plans.steps import Flaw, Flaws, Step, Wanted
from ..plans.subjects import Subject, of_plan
from ..plans.timeline import Frames
from ..tables.stages import ALL_COMMANDS
from ..trace.findings import is_race
from ..trace.ops import Create
from ..waivers import Waivers
from .events import Access
from .findings import Found
from .ordering import Ordering
from .walk import Walk

_MOST_FINDINGS, _MOST_REPORTS = 10_000, 50_000
"""A plan with more findings, or with findings in more runs of cells, is not searched to its end."""
STOPPED = "the search stopped here, after thousands of findings; mend those and check again"


class Finding(Found):
    """What the walk or the lowering found, placed in the plan."""

    place: Place | None = None
    frame: int = 0
    index: int | None = None
    """Of its resource, in the graph."""
    text: str = ""
    """The message, for a rule that needs no walk to explain it. `about` is then the `Flaw` or the `Wanted`."""

    @property
    def lacks_dependency(self) -> bool:
        """Not so for a race into outside work, which has no step: nothing in the plan could hold that back."""
        return not self.text and is_race(self.rule) and bool(self.later and self.later.step)

    @property
    def previous(self) -> bool:
        return bool(self.resource and self.resource.about.is_previous(self.frame))

    @property
    def steps(self) -> tuple[Step, ...]:
        """A task that should follow something, preceded by that something if it is a task."""
        return self.about.steps if isinstance(self.about, Wanted) else ()

    @property
    def key(self) -> tuple[object, ...]:
        """The same for the same fault in another frame or another cell."""
        earlier = self.earlier and (place_of(self.earlier), self.earlier.role.mode)
        later = self.later and self.later.role.mode
        return self.rule, self.place, self.text, self.index, later, earlier, (self.loss or self).layout

    def name(self, graph: ResolvedGraph) -> str:
        return (
            name_of_flaw(graph, self.about) if isinstance(self.about, Flaw) else name_of_fault(graph, self.as_fault())
        )


def place_of(access: Access) -> Place | None:
    step: Step | None = access.step
    return step.place(access.entry) if step else None


def search_plan(graph: ResolvedGraph, plan: Plan, waivers: Waivers | None = None) -> list[Finding]:
    return search(graph, plan, of_plan(graph, plan), waivers)


def search(graph: ResolvedGraph, plan: Plan, subject: Subject, waivers: Waivers | None = None) -> list[Finding]:
    """The findings that are not waived."""
    found = _Search(graph, plan, subject.frames, subject.flaws, waivers).run() if subject.frames else []
    return of_flaws(graph, subject.flaws, waivers) + found


def of_flaws(graph: ResolvedGraph, flaws: Flaws, waivers: Waivers | None) -> list[Finding]:
    kept = (flaw for flaw in flaws if not (waivers and waivers.waives(flaw.rule, name_of_flaw(graph, flaw))))
    return list(map(_of_flaw, kept))


def _of_flaw(flaw: Flaw) -> Finding:
    return Finding(flaw.rule, None, about=flaw, place=flaw.place, index=flaw.resource, text=flaw.text)


class _TooMany(Exception):
    pass


class _Search:
    def __init__(self, graph: ResolvedGraph, plan: Plan, frames: Frames, flaws: Flaws, waivers: Waivers | None) -> None:
        self._graph, self._plan, self._frames, self._waivers = graph, plan, frames, waivers
        self._lowering = Lowering(graph, plan, frames, flaws, waivers)
        self._by_key: dict[tuple[object, ...], Finding] = {}
        self._lenient: set[object] | None = None
        self._reports = 0

    def run(self) -> list[Finding]:
        try:
            Walk(self._report, exhaustive=self._is_named_by_a_waiver).run(self._lowering.trace())
        except _TooMany:
            last = next(reversed(self._by_key.values()))
            self._by_key[STOPPED,] = _of_flaw(Flaw(last.rule, STOPPED, last.place))
        return list(self._by_key.values())

    def _is_named_by_a_waiver(self, resource: Create) -> bool:
        return bool(self._waivers and self._waivers.mentions(self._graph.resources[resource.about.index].id))

    def _report(self, found: Found) -> bool:
        finding = _placed(found, self._lowering.frame)
        if finding.lacks_dependency and self._rests_on_signal_order(finding):
            finding.rule = "hazard.signal-order"
        if self._waivers and self._waivers.waives(finding.rule, finding.name(self._graph)):
            return True
        self._reports += 1
        if not self._waivers and (self._reports > _MOST_REPORTS or len(self._by_key) > _MOST_FINDINGS):
            raise _TooMany
        known = self._by_key.setdefault(finding.key, finding)
        if known is not finding:
            known.spans += finding.spans
            if known.frame == finding.frame and finding.history:
                in_order = sorted(known.history + finding.history, key=lambda access: access.time)
                known.history = tuple({access.role: access for access in in_order}.values())
        return False

    def _rests_on_signal_order(self, finding: Finding) -> bool:
        """Whether the lenient reading of signal order does not have this finding."""
        assert finding.earlier and finding.later
        if self._lenient is None:
            packets = (packet for frame in set(self._frames.frames) for packet in frame.packets)
            self._lenient = self._search_leniently() if any(map(_has_limited_signal, packets)) else {None}
        return None not in self._lenient and finding.key[1:] not in self._lenient

    def _search_leniently(self) -> set[object]:
        lowering, keys = Lowering(self._graph, self._plan, self._frames, Flaws(), self._waivers), set[object]()

        def report(found: Found) -> bool:
            keys.add(_placed(found, lowering.frame).key[1:])
            return bool(self._waivers)

        Walk(report, Ordering(ordered_signals=True), self._is_named_by_a_waiver).run(lowering.trace())
        return keys


def _has_limited_signal(packet: Packet) -> bool:
    return any(signal.stages != ALL_COMMANDS for signal in (packet.signal, *packet.presents) if signal)


def _placed(found: Found, frame: int) -> Finding:
    finding = Finding(*astuple(found))
    if isinstance(wanted := found.about, Wanted):
        finding.place, finding.text, finding.earlier, finding.later = wanted.steps[-1].place(), wanted.text, None, None
    else:
        assert found.resource
        finding.place = place_of(found.later) if found.later else None
        finding.frame, finding.index = frame, found.resource.about.index
    return finding
