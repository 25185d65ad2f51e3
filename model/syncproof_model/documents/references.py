"""Plans and receipts with short names, and with every id known to their graph.

What cannot be understood is invalid input. What can be understood but is not valid Vulkan is left for the engines.
"""

from collections.abc import Callable, Sequence
from operator import attrgetter
from typing import Any, TypeVar

from msgspec.structs import replace

from ..tables.names import short_mask, short_name
from .errors import InvalidInput, located
from .ids import look_up
from .plan import Barrier, Command, Packet, Plan, SwapchainOperation, Wait
from .receipt import Receipt, Submission
from .resolved import ResolvedGraph
from .topology import HOST_QUEUE, index_queues

T = TypeVar("T")
U = TypeVar("U")

_LARGEST_VALUE = 2**64 - 1
_NAMES = attrgetter("src_stages", "src_access", "dst_stages", "dst_access", "old_layout", "new_layout", "aspects")


def resolve_plan(graph: ResolvedGraph, plan: Plan) -> Plan:
    """`plan` with short names. Raises `InvalidInput` if it names what the graph or Vulkan does not have."""
    resolver = _PlanResolver(graph, plan)
    lists = {place: _each(packets, resolver.packet, place) for place, packets in plan.packet_lists().items()}
    placed = set()
    for position, placement in enumerate(plan.memory or ()):
        try:
            resource = graph.resources[look_up(graph.resource_index, placement.resource, "resource")]
            if resource.kind == "domain" or resource.lifetime == "swapchain":
                raise InvalidInput(f"{resource.id!r} has no memory that a plan could place")
            if placement.resource in placed:
                raise InvalidInput(f"{placement.resource!r} is placed twice")
            if max(placement.offset, placement.size) > _LARGEST_VALUE:
                raise InvalidInput("an offset or a size has 64 bits at most")
        except ValueError as error:
            raise located(error, f"$.memory[{position}]") from None
        placed.add(placement.resource)
    return plan.with_packet_lists(lists)


def resolve_receipt(graph: ResolvedGraph, plan: Plan, receipt: Receipt) -> Receipt:
    """`receipt` with short names. Raises `InvalidInput` if it names what the plan does not have."""
    resolver = _PlanResolver(graph, plan)

    def submission(entry: Submission) -> Submission:
        packets = plan.recovery if entry.recovery else plan.frame(entry.frame)
        if entry.packet >= len(packets):
            raise InvalidInput(f"there is no packet {entry.packet}: the plan has {len(packets)}", ".packet")
        if entry.frame and not plan.repeat:
            cause = "the plan does not repeat, so it has frame 0 only; `run --frames` runs `compile --in-flight 2`"
            raise InvalidInput(cause, ".frame")
        return replace(entry, waits=_each(entry.waits, resolver.wait, ".waits"))

    _each(receipt.events, lambda event: look_up(graph.task_index, event.task, "task"), "$.events")
    _each(receipt.coverage, lambda covered: look_up(resolver.queues, covered.queue, "queue"), "$.coverage")
    coverage = _each(receipt.coverage, lambda covered: replace(covered, wait=resolver.wait(covered.wait)), "$.coverage")
    return Receipt(_each(receipt.submissions, submission, "$.submissions"), coverage, receipt.events)


def _each(items: Sequence[T], resolve: Callable[[T], U], place: str) -> tuple[U, ...]:
    resolved: list[U] = []
    try:
        for item in items:
            resolved.append(resolve(item))
    except ValueError as error:
        raise located(error, f"{place}[{len(resolved)}]") from None
    return tuple(resolved)


class _PlanResolver:
    def __init__(self, graph: ResolvedGraph, plan: Plan) -> None:
        self.graph = graph
        self.queues = index_queues(plan.queues)
        self._respelt: dict[object, dict[str, Any]] = {}
        """For the names in a barrier entry, the fields that change."""

    def packet(self, packet: Packet) -> Packet:
        if packet.queue != HOST_QUEUE:
            look_up(self.queues, packet.queue, "queue")
        elif packet.signal or packet.acquires or packet.presents or any(c.barriers for c in packet.commands):
            raise InvalidInput("a packet of the host has only waits and tasks")
        signal = packet.signal
        if signal and signal.value > _LARGEST_VALUE:
            raise InvalidInput(f"a timeline holds values up to {_LARGEST_VALUE}", ".signal.value")
        return Packet(
            packet.queue,
            _each(packet.waits, self.wait, ".waits"),
            self.commands(packet.commands),
            signal and replace(signal, stages=short_mask("stage", signal.stages)),
            packet.acquires and _each(packet.acquires, self.swapchain_operation, ".acquires"),
            packet.presents and _each(packet.presents, self.swapchain_operation, ".presents"),
            packet.join,
        )

    def wait(self, wait: Wait) -> Wait:
        look_up(self.queues, wait.queue, "queue")
        if wait.outside and wait.frames_ago:
            raise InvalidInput("a wait for outside work has no `frames_ago`")
        return replace(wait, stages=short_mask("stage", wait.stages))

    def swapchain_operation(self, operation: SwapchainOperation) -> SwapchainOperation:
        position = look_up(self.graph.resource_index, operation.resource, "resource")
        if self.graph.resources[position].lifetime != "swapchain":
            raise InvalidInput(f"{operation.resource!r} is not a swapchain image")
        return replace(operation, stages=short_mask("stage", operation.stages))

    def commands(self, commands: tuple[Command, ...]) -> tuple[Command, ...]:
        tasks, resolved = self.graph.task_index, list(commands)
        try:
            for position, command in enumerate(commands):
                if (command.task is None) == (command.barriers is None):
                    raise InvalidInput("a command has either `task` or `barriers`")
                if command.barriers:
                    if (entries := self._entries(command.barriers)) is not command.barriers:
                        resolved[position] = Command(None, entries)
                elif command.task not in tasks and command.task is not None:
                    look_up(tasks, command.task, "task")
        except ValueError as error:
            raise located(error, f".commands[{position}]") from None
        return tuple(resolved)

    def _entries(self, entries: tuple[Barrier, ...]) -> tuple[Barrier, ...]:
        """`entries` itself, if its names are short already."""
        resources, respelt, is_short = self.graph.resource_index, self._respelt, True
        try:
            for entry in entries:
                if entry.resource not in resources and entry.resource is not None:
                    look_up(resources, entry.resource, "resource")
                if (changes := respelt.get(names := _NAMES(entry))) is None:
                    changes = respelt[names] = _respelling(entry)
                is_short = is_short and not changes
        except ValueError as error:
            raise located(error, f".barriers[{entries.index(entry)}]") from None
        return entries if is_short else tuple([replace(entry, **respelt[_NAMES(entry)]) for entry in entries])


def _respelling(entry: Barrier) -> dict[str, Any]:
    short = {
        "src_stages": short_mask("stage", entry.src_stages),
        "src_access": short_mask("access", entry.src_access),
        "dst_stages": short_mask("stage", entry.dst_stages),
        "dst_access": short_mask("access", entry.dst_access),
        "old_layout": None if entry.old_layout is None else short_name("layout", entry.old_layout),
        "new_layout": None if entry.new_layout is None else short_name("layout", entry.new_layout),
        "aspects": short_mask("aspect", entry.aspects),
    }
    return {field: value for field, value in short.items() if value != getattr(entry, field)}
