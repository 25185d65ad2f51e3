"""What all mutations share."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Generic, Literal, TypeVar

from syncproof_model.documents import HOST_QUEUE, Document, Graph, Packet, Plan, Resource
from syncproof_model.tables.stages import queue_has_stage

from ..choices import Choices
from ..trees import D, Path, part_at, parts, put

P = TypeVar("P", bound=Document)
T = TypeVar("T")

_STAGES = (
    *("COPY", "CLEAR", "ALL_TRANSFER", "COMPUTE_SHADER", "DRAW_INDIRECT", "VERTEX_INPUT", "VERTEX_SHADER"),
    *("EARLY_FRAGMENT_TESTS", "FRAGMENT_SHADER", "LATE_FRAGMENT_TESTS", "COLOR_ATTACHMENT_OUTPUT", "ALL_GRAPHICS"),
    *("TOP_OF_PIPE", "BOTTOM_OF_PIPE", "ALL_COMMANDS"),
)


class NothingToMutate(Exception):
    """The document has no part of the sort that a mutation changes."""


@dataclass(frozen=True)
class Subject(Generic[D]):
    """The document to change, which is `plan` or a receipt of it."""

    choices: Choices
    graph: Graph
    plan: Plan
    document: D

    def pick(self, options: Sequence[T]) -> T:
        if not options:
            raise NothingToMutate
        return self.choices.pick(options)

    def any(self, kind: type[P], wanted: Callable[[P], object] = lambda _: True) -> tuple[Path, P]:
        """One part of this kind that is `wanted`. Recovery packets are left alone."""
        found = parts(self.document, kind)
        return self.pick([(path, part) for path, part in found if path[:1] != ("recovery",) and wanted(part)])

    def put(self, path: Path, *values: object) -> D:
        return put(self.document, path, *values)

    def resource(self, name: str | None) -> Resource:
        return next(resource for resource in self.graph.resources if resource.id == name)

    def packet_at(self, path: Path) -> Packet:
        """The packet of the plan that holds the part at `path`."""
        packet: Packet = part_at(self.plan, path[: path.index("packets") + 2])
        return packet

    def stages_of(self, queue: str) -> list[str]:
        """Stages that a mask on this queue may name."""
        if queue == HOST_QUEUE:
            raise NothingToMutate
        capabilities = next(candidate.capabilities for candidate in self.plan.queues if candidate.id == queue)
        return [stage for stage in _STAGES if queue_has_stage(capabilities, stage)]


@dataclass(frozen=True)
class Mutation(Generic[D]):
    change: Callable[[Subject[D]], D]
    expect: Literal["ok"] | tuple[str, ...] | None
    """The verdict on the result when the original was right, as in a case; None when that depends."""

    def applied_to(self, subject: Subject[D]) -> D:
        """The document is unchanged when there is nothing to change."""
        try:
            return self.change(subject)
        except NothingToMutate:
            return subject.document


def named(changes: dict[Callable[[Subject[D]], D], Literal["ok"] | tuple[str, ...] | None]) -> dict[str, Mutation[D]]:
    """Each function with the verdict that it leads to, under the function's name."""
    return {change.__name__.replace("_", "-"): Mutation(change, expect) for change, expect in changes.items()}
