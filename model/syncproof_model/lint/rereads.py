"""A wide read, or a set of reads, that comes again finds something new only where something has changed."""

from collections import defaultdict
from collections.abc import Iterator

from msgspec.structs import replace

from ..documents import ResolvedGraph, ResolvedUse
from ..documents.ranges import Span, Spans, common_spans, merge_spans

_MANY = 64
"""Of changes to a resource, or of reads in a set. With fewer, every read is looked at whole."""


class Rereads:
    def __init__(self, graph: ResolvedGraph) -> None:
        self._graph = graph
        self._changes: dict[int, list[Span]] = defaultdict(list)
        self._changed: list[int] = []
        self._seen: dict[object, int] = {}
        """For a read, how many changes its resource had had; for a set, how many there had been in all."""
        self._members: dict[str, dict[int, list[ResolvedUse]]] = {}
        for name, uses in graph.sets.items():
            if len(uses) >= _MANY and not any(use.mode.writes for use in uses):
                self._members[name] = defaultdict(list)
                for use in uses:
                    self._members[name][use.resource].append(use)

    def note_change(self, resource: int, spans: Spans) -> None:
        self._changes[resource] += spans
        self._changed.append(resource)

    def uses_of(self, task: int) -> list[ResolvedUse]:
        """Its uses, without the parts of reads that can find nothing new."""
        uses = [*self._graph.own_uses(task), *(use for name in self._graph.tasks[task].sets for use in self._of(name))]
        return [news for use in uses if (news := use if use.mode.writes else self._news(use)).spans]

    def _of(self, name: str) -> Iterator[ResolvedUse]:
        since, self._seen[name] = self._seen.get(name), len(self._changed)
        if since is None or name not in self._members:
            return iter(self._graph.sets[name])
        return (use for each in dict.fromkeys(self._changed[since:]) for use in self._members[name].get(each, ()))

    def _news(self, use: ResolvedUse) -> ResolvedUse:
        changes = self._changes.get(use.resource, [])
        if len(changes) < _MANY:
            return use
        since, self._seen[use] = self._seen.get(use), len(changes)
        return (
            use if since is None else replace(use, spans=tuple(common_spans(merge_spans(changes[since:]), use.spans)))
        )


def every_use(graph: ResolvedGraph) -> Iterator[ResolvedUse]:
    """Those of a set come once, however many tasks have it."""
    yield from (use for task in range(len(graph.tasks)) for use in graph.own_uses(task))
    yield from (use for name in {name for task in graph.tasks for name in task.sets} for use in graph.sets[name])
