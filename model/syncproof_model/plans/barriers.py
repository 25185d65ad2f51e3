"""A plan's barrier entries in a trace. Each distinct sort of entry is worked out once."""

from collections.abc import Sequence

from ..documents import Barrier, InvalidInput, Plan, ResolvedGraph, Resource
from ..documents.ranges import Spans, spans_of, whole_of
from ..tables.stages import HOST
from ..trace.effects import Problem, Turns, effect_of
from ..trace.ops import GLOBAL, Effect, Entry
from .resources import number_of
from .steps import Flaws, Step

_OF_THE_HOST = ("UNDEFINED", "PREINITIALIZED", "GENERAL")


class Entries:
    def __init__(self, graph: ResolvedGraph, plan: Plan, flaws: Flaws) -> None:
        self._graph, self._queues, self._flaws = graph, plan.queues, flaws
        self._features = plan.features
        self._turns: Turns[tuple[int, int]] = Turns()
        self.out_of_turn = False
        """Whether the trace has packets in another order than they are submitted in."""
        self._effects: dict[tuple[object, ...], tuple[Effect, tuple[Problem, ...]]] = {}
        self._named: dict[str | None, tuple[int, Resource | None, Spans, object]] = {None: (GLOBAL, None, (), None)}

    def of(self, entries: Sequence[Barrier], step: Step) -> tuple[Entry, ...]:
        lowered: list[Entry] = []
        effects, named, queue = self._effects, self._named, step.queue
        for entry in entries:
            index, resource, spans, sort = named.get(entry.resource) or self._look_up(entry.resource or "")
            key = (
                queue,
                entry.src_stages,
                entry.src_access,
                entry.dst_stages,
                entry.dst_access,
                entry.old_layout,
                entry.new_layout,
                entry.src_family,
                entry.dst_family,
                entry.aspects,
                entry.all_stages,
                sort,
            )
            effect, problems = effects.get(key) or effects.setdefault(key, self._work_out(entry, resource, queue))
            if entry.bytes or entry.mips or entry.layers or entry.aspects or entry.previous:
                try:
                    spans = _named_part(entry, resource)
                except InvalidInput as error:
                    problems += (("barrier.range", error.cause),)
            if effect.old_layout == "ZERO_INITIALIZED" and resource and spans != whole_of(resource):
                problems += (("barrier.range", "a transition from ZERO_INITIALIZED must name every subresource"),)
            for rule, text in problems:
                self._flaws.note(rule, text, step.place(len(lowered)), resource=index if resource else None)
            if resource is None or resource.kind == "domain":
                index = GLOBAL
            elif resource.lifetime == "double_buffered":
                index = number_of(self._graph, index, step.frame, entry.previous)
            if (
                effect.families
                and self.out_of_turn
                and (release := self._turns.note(effect, index, spans, (step.frame, step.packet)))
            ):
                text = f"an acquire is submitted in packet {step.packet}, before its release in packet {release[1]}"
                self._flaws.note("ownership.early", text, step.place(len(lowered)), resource=named[entry.resource][0])
            lowered.append((effect, index, spans))
        return tuple(lowered)

    def _work_out(self, entry: Barrier, resource: Resource | None, queue: int) -> tuple[Effect, tuple[Problem, ...]]:
        effect, problems = effect_of(entry, resource, self._queues[queue])
        if entry.all_stages and "maintenance8" not in self._features:
            problems += (("barrier.family", "a barrier has `all_stages`, but the plan's `features` lack maintenance8"),)
        if effect.action == "transition" and HOST in entry.src_stages and entry.old_layout not in _OF_THE_HOST:
            problems += (("barrier.host-stage", f"a transition from {entry.old_layout} has HOST as a source"),)
        return effect, problems

    def _look_up(self, name: str) -> tuple[int, Resource | None, Spans, object]:
        index = self._graph.resource_index[name]
        resource = self._graph.resources[index]
        self._named[name] = index, resource, whole_of(resource), (resource.format or resource.kind) + resource.sharing
        return self._named[name]


def _named_part(entry: Barrier, resource: Resource | None) -> Spans:
    if resource is None:
        raise InvalidInput("a barrier without `resource` is global, and has no range")
    if entry.previous and resource.lifetime != "double_buffered":
        raise InvalidInput(f"{entry.resource!r} is not double-buffered, so it has no previous copy")
    return spans_of(resource, entry)
