"""The `plan` and `queue` rules: every task once, on a queue that can run it."""

from collections import Counter
from collections.abc import Sequence
from operator import attrgetter

from ..documents import HOST_QUEUE, Packet, Place, Plan, Queue, ResolvedGraph, ResolvedUse, Task
from ..documents.features import copies_depth
from ..documents.resolved import SetIndex
from ..documents.resources import starts_of
from ..tables.stages import queue_can_run
from ..trace.effects import stage_problems
from .steps import Flaws

_ID, _MODE = attrgetter("id"), attrgetter("mode")


def check_placement(graph: ResolvedGraph, plan: Plan, flaws: Flaws) -> None:
    normal = [task for task in graph.tasks if not task.recovery]
    lists = [("$.packets", plan.packets, normal, "the first frame" if plan.repeat else "the plan")]
    if plan.repeat:
        place = "$.packets" if plan.repeat.packets is None else "$.repeat.packets"
        lists.append((place, plan.frame(1), [task for task in normal if not task.once], "the later frames"))
    for place, packets, tasks, where in lists:
        _check_tasks(packets, place, tasks, where, flaws)
        _check_swapchains(graph, packets, where, flaws)
    _check_tasks(plan.recovery, "$.recovery", [task for task in graph.tasks if task.recovery], "recovery", flaws)
    for place, packets in plan.packet_lists().items():
        _check_queues(graph, plan, packets, place, flaws)
    _check_handoffs(graph, plan.queues, flaws)


def _check_tasks(packets: Sequence[Packet], place: str, tasks: Sequence[Task], where: str, flaws: Flaws) -> None:
    runs = dict.fromkeys(map(_ID, tasks), 0)
    for position, packet in enumerate(packets):
        for number, command in enumerate(packet.commands):
            if (name := command.task) is None:
                continue
            if runs.get(name) == 0:
                runs[name] = 1
            else:
                text = f"{name!r} runs twice in {where}" if name in runs else f"{name!r} does not belong in {where}"
                flaws.note("plan.repeated", text, Place(position, number, packets=place), name)
    if missing := [name for name, count in runs.items() if not count]:
        named = ", ".join(map(repr, missing[:5])) + (f" and {len(missing) - 5} more" if len(missing) > 5 else "")
        flaws.note("plan.missing", f"{where} never runs {named}", None, *missing[:100])


def _check_swapchains(graph: ResolvedGraph, packets: Sequence[Packet], where: str, flaws: Flaws) -> None:
    acquired = Counter(operation.resource for packet in packets for operation in packet.acquires)
    presented = Counter(operation.resource for packet in packets for operation in packet.presents)
    for index, image in enumerate(graph.resources):
        if image.lifetime == "swapchain" and (acquired[image.id], presented[image.id]) != (1, 1):
            text = f"in {where}, {image.id!r} has {acquired[image.id]} acquires and {presented[image.id]} presents"
            flaws.note("plan.swapchain", text, resource=index)


def _check_queues(graph: ResolvedGraph, plan: Plan, packets: Sequence[Packet], place: str, flaws: Flaws) -> None:
    queues = plan.queues
    by_id = {queue.id: queue for queue in queues}
    sets, task_index, tasks = SetIndex(graph.sets), graph.task_index, graph.tasks
    runnable = set[object]()
    for position, packet in enumerate(packets):
        queue = by_id.get(packet.queue)
        for number, command in enumerate(packet.commands):
            if command.task is None:
                continue
            index = task_index[command.task]
            task, uses, problem = tasks[index], graph.uses[index], None
            if task.sets:
                uses = graph.own_uses(index)
                uses += sets.beside(uses, task.sets)
            if (sort := (packet.queue, task.needs, task.queue, *map(_MODE, uses))) in runnable:
                pass
            elif queue is None:
                problem = None if graph.on_host(index) else ("queue.capability", "is not a task for the host")
            elif graph.on_host(index):
                problem = "queue.capability", f"runs on the host, so it belongs in a packet of {HOST_QUEUE!r}"
            elif not (problem := _why_not(graph, task, uses, queue, plan.features)):
                runnable.add(sort)
            if problem:
                flaws.note(problem[0], f"{task.id!r} {problem[1]}", Place(position, number, packets=place), task.id)
            if (task.join or task.recovery) and not packet.join:
                text = f"{task.id!r} joins the accepted frontier, but its packet does not"
                flaws.note("plan.join", text, Place(position, number, packets=place), task.id)
        if queue is None:
            continue
        check_semaphores(packet, queue, Place(position, packets=place), flaws)


def check_semaphores(packet: Packet, queue: Queue, place: Place, flaws: Flaws) -> None:
    masks = [("a wait", wait.stages) for wait in packet.waits + packet.acquires]
    masks += [("a signal", signal.stages) for signal in (packet.signal, *packet.presents) if signal]
    for what, stages in masks:
        if stages != ("ALL_COMMANDS",):
            for rule, text in stage_problems(what, stages, queue):
                flaws.note(rule, text, place)


def _why_not(
    graph: ResolvedGraph, task: Task, uses: Sequence[ResolvedUse], queue: Queue, features: Sequence[str]
) -> tuple[str, str] | None:
    capabilities = queue.capabilities
    if not capabilities.issuperset(task.needs):
        lacking = " and ".join(need for need in task.needs if need not in capabilities)
        return "queue.capability", f"needs {lacking}, which the queue {queue.id!r} does not have"
    for use in uses:
        if not queue_can_run(capabilities, use.mode.stage, use.mode.aspects):
            on = f"on {graph.resources[use.resource].id!r}"
            return "queue.capability", f"works in {use.mode.stage} {on}, for which {queue.id!r} has no command"
    if "graphics" not in capabilities and copies_depth([use.mode for use in uses], features):
        return "queue.capability", f"copies depth or stencil, for which {queue.id!r} needs graphics or maintenance10"
    if task.queue not in (None, queue.id):
        return "queue.pin", f"is pinned to {task.queue!r}, but runs on {queue.id!r}"
    return None


def _check_handoffs(graph: ResolvedGraph, queues: Sequence[Queue], flaws: Flaws) -> None:
    families = {queue.id: queue.family for queue in queues}
    for index, resource in enumerate(graph.resources):
        for start in starts_of(resource) if resource.initial and resource.initial.parts else ():
            if start.release and start.completion:
                source = graph.completions[start.completion].queue
                if families.get(source) != start.family:
                    text = f"{resource.id!r} was released by {source!r}, which is no queue of family {start.family}"
                    flaws.note("ownership.handoff", text, resource=index)
