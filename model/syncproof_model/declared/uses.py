"""Holds an access that a command shows to what its task declares."""

from collections.abc import Iterable, Sequence
from functools import cache

from msgspec.structs import replace

from ..documents import Mode, ResolvedGraph
from ..documents.ranges import Span, Spans, common_spans, merge_spans, without_spans
from ..recordings.attachments import OTHER_ASPECT
from ..tables.accesses import Kind, access_scope
from ..trace.ops import Use
from .findings import DeclaredFindings, Excess
from .frames import InTask, TaskRun
from .objects import Objects, Thing

_NARROWED = "that a shader or a draw keeps within the declared part of what is bound"
_CONCURRENT = "that concurrent uses need no order with each other"
Declared = list[tuple[Thing, Use]]


class Uses:
    def __init__(self, graph: ResolvedGraph, objects: Objects, findings: DeclaredFindings) -> None:
        self._graph, self._objects, self._findings = graph, objects, findings
        self._by_task: dict[int, dict[int, list[Use]]] = {}

    def held(self, use: Use, run: TaskRun, step: InTask) -> Sequence[Use]:
        """`use` as the engine is to see it. A bound shrinks to what is declared."""
        mode, known = use.mode, self._objects.by_number.get(use.resource)
        things = [thing for thing in known.values() if common_spans(use.spans, thing.whole)] if known else ()
        if not things or mode.assumes == OTHER_ASPECT:  # the device adds that, and no graph declares it
            return (use,)
        declared = [(thing, own) for thing in things for own in self._declared(thing, use, run)]
        allowed = _allowed(declared, mode, has_written=use.resource in run.written)
        if mode.writes:
            run.written.add(use.resource)
        within = tuple(merge_spans(span for thing in things for span in common_spans(use.spans, thing.whole)))
        left = without_spans(within, allowed)
        if left and (left == within or not (mode.assumes or mode.loose)):
            rule = "use.range" if allowed else "use.access" if declared else "use.undeclared"
            thing = declared[0][0] if declared else things[0]
            self._findings.add_excess(Excess(rule, run.task, thing, left, mode, step))
            return (use,)
        if not (mode.assumes or mode.loose):
            return (use,)
        if left:
            self._findings.trusted[_NARROWED] += 1
        if mode.loose:
            mode = _as_bounded(mode, _NARROWED)
        twins = [own.mode for _, own in declared if own.mode.concurrent and _kinds(mode) <= _kinds(own.mode)]
        if twins and mode.writes and not (mode.atomic or mode.attachment):
            self._findings.trusted[_CONCURRENT] += 1
            mode = _as_twin(mode, twins[0])
        return (Use(use.resource, without_spans(use.spans, left) if left else use.spans, mode),)

    def _declared(self, thing: Thing, use: Use, run: TaskRun) -> list[Use]:
        """Of two copies, the first access in a frame that only one role allows tells which is which."""
        if run.task not in self._by_task:
            by_resource = self._by_task[run.task] = {}
            for own in self._graph.uses[run.task]:
                by_resource.setdefault(own.resource, []).append(own)
        objects, declared = self._objects, self._by_task[run.task].get(thing.index, [])
        if thing.resource.lifetime != "double_buffered":
            if declared:
                objects.show(thing, run.frame)
            return declared
        roles = [[own for own in declared if own.previous == previous] for previous in (False, True)]
        fits = [bool(common_spans(_allowed([(thing, own) for own in role], use.mode), use.spans)) for role in roles]
        if objects.count(thing.index) != 2:
            return declared
        if fits[0] != fits[1] and not objects.is_settled(thing.index, run.frame):
            objects.show(thing, run.frame, previous=fits[1])
        if not objects.is_settled(thing.index, run.frame):
            return declared
        return roles[objects.meant(thing.index, run.frame, previous=True) is thing]


def _allowed(declared: Declared, mode: Mode, *, has_written: bool = False) -> list[Span]:
    """Where all the kinds of `mode` are declared. A task may also read what it has written itself."""
    allowed: Spans | None = None
    for kind in _kinds(mode):
        is_read = kind not in _written(mode)
        spans = merge_spans(
            span
            for thing, own in declared
            if kind in _kinds(own.mode)
            or (is_read and own.mode.writes and (has_written or _reads_back(mode, kind, own.mode)))
            for span in thing.cells(own.spans)
        )
        allowed = tuple(spans if allowed is None else common_spans(spans, allowed))
    return list(allowed or ())


def _reads_back(mode: Mode, kind: Kind, declared: Mode) -> bool:
    """One shader may write and then read, and a draw reads what its pass has cleared."""
    is_possible = bool(mode.writes and (mode.assumes or mode.loose)) or mode.attachment == "draw"
    return is_possible and any(stage == kind[0] for stage, _ in _written(declared))


def _either_test(kinds: Iterable[Kind]) -> frozenset[Kind]:
    """No program chooses between the early and the late tests."""
    return frozenset((stage.replace("EARLY_", "LATE_"), access) for stage, access in kinds)


@cache
def _kinds(mode: Mode) -> frozenset[Kind]:
    """A build reads its inputs with the group `SHADER_READ`, which any member of it declares."""
    kinds = mode.reads | mode.writes
    inputs = access_scope(("ACCELERATION_STRUCTURE_BUILD",), ("SHADER_READ",))
    return _either_test((kind[0], "SHADER_READ") if kind in inputs else kind for kind in kinds)


@cache
def _written(mode: Mode) -> frozenset[Kind]:
    return _either_test(mode.writes)


@cache
def _as_bounded(mode: Mode, assumes: str) -> Mode:
    return replace(mode, loose="", assumes=assumes)


@cache
def _as_twin(mode: Mode, declared: Mode) -> Mode:
    return replace(mode, concurrent=True, access=declared.access, across_stages=declared.across_stages)
