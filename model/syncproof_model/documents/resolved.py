"""What makes a graph valid, and the graph with its names looked up: the form that compilers and engines read."""

from collections.abc import Mapping, Sequence

import msgspec

from ..tables.stages import HOST
from .errors import InvalidInput, located
from .graph import Completion, Graph, Resource, Task, Use
from .ids import index_ids, look_up
from .ranges import spans_of, whole_of
from .resources import resolve_resource
from .uses import Mode, ResolvedUse, require_one_layout, resolve_use
from .versions import version_order


class ResolvedGraph(msgspec.Struct, frozen=True, eq=False):
    """A valid graph. `tasks` is in list order: the order that defines the result."""

    name: str
    resources: tuple[Resource, ...]
    tasks: tuple[Task, ...]
    uses: tuple[tuple[ResolvedUse, ...], ...]
    """For each task, its own uses followed by those of its sets. Read these, not `Task.uses`."""
    completions: dict[str, Completion]
    resource_index: dict[str, int]
    task_index: dict[str, int]
    sets: dict[str, tuple[ResolvedUse, ...]]

    def own_uses(self, task: int) -> tuple[ResolvedUse, ...]:
        """Without those of its sets, which may be thousands."""
        uses, declared = self.uses[task], self.tasks[task]
        if not declared.sets:
            return uses
        return uses[: len(declared.uses)] + uses[len(declared.uses) + sum(len(self.sets[n]) for n in declared.sets) :]

    def on_host(self, task: int) -> bool:
        uses = self.uses[task]
        return bool(uses) and uses[0].mode.stage == HOST


def resolve_graph(graph: Graph | ResolvedGraph) -> ResolvedGraph:
    """Raises `InvalidInput` unless `graph` is valid."""
    if isinstance(graph, ResolvedGraph):
        return graph
    index_ids(graph.completions, "completions")
    completions = {completion.id: completion for completion in graph.completions}
    resource_index = index_ids(graph.resources, "resources")
    resources = _resolve_resources(graph.resources, completions)
    task_index = index_ids(graph.tasks, "tasks")
    resolver = _UseResolver(resources, resource_index, graph.concurrent_across_stages)

    index_ids(graph.sets, "sets")
    sets = {}
    for position, shared in enumerate(graph.sets):
        try:
            sets[shared.id] = resolver.resolve(shared.uses)
        except ValueError as error:
            raise located(error, f"$.sets[{position}]") from None

    uses, together = [], SetIndex(sets)
    for position, task in enumerate(graph.tasks):
        try:
            own = resolver.resolve(task.uses)
            in_sets = [look_up(sets, name, "set") for name in task.sets] if task.sets else ()
            if resolver.saw_layout_or_host:
                _require_consistent(task, own + together.beside(own, task.sets) if in_sets else own, resources)
            for shared_uses in in_sets:
                own += shared_uses
            if task.after or task.awaits or task.join or task.recovery:
                _require_valid_edges(task, own, graph, task_index, completions)
        except ValueError as error:
            problem = located(error, f"$.tasks[{position}]")
            raise InvalidInput(f"{problem.cause} (task {task.id!r})", problem.place) from None
        uses.append(own)

    tasks = graph.tasks
    if graph.versions or [task for task in tasks if task.produces or task.consumes]:
        order = version_order(msgspec.structs.replace(graph, resources=resources), uses, resource_index, task_index)
        tasks, uses = tuple(tasks[position] for position in order), [uses[position] for position in order]
        task_index = index_ids(tasks, "tasks")
    return ResolvedGraph(graph.name, resources, tasks, tuple(uses), completions, resource_index, task_index, sets)


def _resolve_resources(resources: Sequence[Resource], completions: Mapping[str, Completion]) -> tuple[Resource, ...]:
    resolved = []
    for position, resource in enumerate(resources):
        try:
            resolved.append(resolve_resource(resource, completions))
        except ValueError as error:
            problem = located(error, f"$.resources[{position}]")
            raise InvalidInput(f"{problem.cause} (resource {resource.id!r})", problem.place) from None
    return tuple(resolved)


class _UseResolver:
    def __init__(self, resources: tuple[Resource, ...], index: dict[str, int], across_stages: bool) -> None:
        self._resources, self._index, self._across_stages = resources, index, across_stages
        self._wholes = list(map(whole_of, resources))
        self._sorts = [resource.format or resource.kind for resource in resources]
        self._modes: dict[object, Mode] = {}
        """By all that decides one: what a use says, and the sort of its resource."""
        self.saw_layout_or_host = False

    def resolve(self, uses: Sequence[Use]) -> tuple[ResolvedUse, ...]:
        resolved: list[ResolvedUse] = []
        index, modes, sorts = self._index, self._modes, self._sorts
        try:
            for use in uses:
                if (position := index.get(use.resource)) is None:
                    position = look_up(index, use.resource, "resource")
                key = use.stage, use.access, use.layout, use.concurrent, use.partial, use.clears, sorts[position]
                if use.previous or use.aspects or (mode := modes.get(key)) is None:
                    resolved.append(self._in_full(use, position, key))
                elif use.bytes or use.mips or use.layers:
                    resolved.append(ResolvedUse(position, spans_of(self._resources[position], use), mode))
                else:
                    resolved.append(ResolvedUse(position, self._wholes[position], mode))
        except ValueError as error:
            raise located(error, f".uses[{len(resolved)}]") from None
        return tuple(resolved)

    def _in_full(self, use: Use, position: int, key: object) -> ResolvedUse:
        resource = self._resources[position]
        resolved = resolve_use(use, position, resource, across_stages=self._across_stages)
        if not (use.aspects or resource.kind == "acceleration_structure"):  # with those, the region decides too
            self._modes[key] = resolved.mode
        if use.layout or resolved.mode.stage == HOST:
            self.saw_layout_or_host = True
        return resolved


class SetIndex:
    """The few uses of a task's sets that bear on its own uses."""

    def __init__(self, sets: Mapping[str, tuple[ResolvedUse, ...]]) -> None:
        self._sets = sets
        self._known: dict[tuple[str, ...], tuple[dict[int, list[ResolvedUse]], list[ResolvedUse]]] = {}

    def beside(self, own: Sequence[ResolvedUse], names: tuple[str, ...]) -> tuple[ResolvedUse, ...]:
        """Those of the same resources as `own`, and one of each mode. The first task with these sets gets them all."""
        if names in self._known:
            by_resource, samples = self._known[names]
            return (*samples, *(use for index in {use.resource for use in own} for use in by_resource.get(index, ())))
        shared, by_resource = tuple(use for name in names for use in self._sets[name]), {}
        for use in shared:
            by_resource.setdefault(use.resource, []).append(use)
        self._known[names] = by_resource, list({use.mode: use for use in shared}.values())
        return shared


def _require_consistent(task: Task, uses: tuple[ResolvedUse, ...], resources: tuple[Resource, ...]) -> None:
    on_host = {use.mode.stage == HOST for use in uses}
    if len(on_host) > 1:
        raise InvalidInput("a task runs on the host or on the device, not on both")
    if True in on_host and (task.needs or task.queue or task.join or task.recovery):
        raise InvalidInput("a task on the host has no `needs`, `queue`, `join` or `recovery`")
    require_one_layout(uses, resources)


def _require_valid_edges(
    task: Task,
    uses: tuple[ResolvedUse, ...],
    graph: Graph,
    task_index: dict[str, int],
    completions: Mapping[str, Completion],
) -> None:
    for name in task.after:
        earlier = look_up(task_index, name, "task")
        if earlier >= task_index[task.id]:
            raise InvalidInput(f"{name!r} is not an earlier task", ".after")
        if graph.tasks[earlier].recovery:
            raise InvalidInput(f"{name!r} is a recovery task, which a frame does not run", ".after")
    for name in task.awaits:
        look_up(completions, name, "completion")
    has_inputs = task.after or task.awaits or any(graph.resources[use.resource].kind != "domain" for use in uses)
    if has_inputs and (task.join or task.recovery):
        raise InvalidInput("a joining or recovery task has no `after` or `awaits`, and uses domains only")
