"""The Khronos layer as an outside check on the model: what it says about plans that the model accepts.

Each plan is a right one after a few mutations that the model lets pass, which takes it to the edge of what the model
allows. An objection counts as explained only if the plan has the shape that a known mistake of the layer needs, and
the layer falls silent once that shape is taken away.
"""

import sys
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

from msgspec.structs import replace

from syncproof_conformance.replay import NotRunnable, Replayer
from syncproof_fuzz.choices import Seeded
from syncproof_fuzz.mutate import mutate
from syncproof_fuzz.trees import parts, put
from syncproof_model.documents import Barrier, Graph, Packet, Plan, Signal
from syncproof_model.fast import broken_rules
from syncproof_model.tables.accesses import can_make
from syncproof_model.tables.stages import ALL_COMMANDS, DEVICE_STAGES, HOST, queue_has_stage

from .plans import right_plan

_MUTATIONS = 4
_UNEXPLAINED = "unexplained"


class Mistake(NamedTuple):
    sentence: str
    anchor: str
    avoid: Callable[[Plan], Plan]
    """Leaves a plan as it is unless it has the shape."""


def measure_layer(count: int) -> bool:
    tally: Counter[str] = Counter()
    seed = 0
    with Replayer() as replayer:
        while tally.total() < count:
            with suppress(NotRunnable):
                tally[classify(replayer, seed)] += 1
            seed += 1
            if seed % 1000 == 0:
                print(f"so far: {dict(tally)}", file=sys.stderr)
    print(f"| of {count:,} plans that the model accepts ({seed - count} more could not run) | |\n| --- | --- |")
    for label, times in tally.most_common():
        print(f"| {label} | {times:,} |")
    return _UNEXPLAINED not in tally


def accepted_plan(seed: int) -> tuple[Graph, Plan]:
    choices = Seeded(seed)
    graph, plan = right_plan(choices)
    for _ in range(_MUTATIONS):
        _, mutant = mutate(choices, graph, plan)
        plan = plan if broken_rules(graph, mutant) else mutant
    return graph, plan


def classify(replayer: Replayer, seed: int) -> str:
    graph, plan = accepted_plan(seed)
    label, problems = explain(replayer, graph, plan)
    if label == _UNEXPLAINED:
        print(f"seed {seed}: {problems[0]}", flush=True)
    return label


def explain(replayer: Replayer, graph: Graph, plan: Plan) -> tuple[str, list[str]]:
    outcome = replayer.run(graph, plan, 2 if plan.repeat else 1, thorough=False)
    if outcome.ok:
        return "no objection, and the right data", []
    for mistake in () if outcome.wrong_data else MISTAKES:
        if (avoiding := mistake.avoid(plan)) != plan:
            plan, outcome = avoiding, replayer.run(graph, avoiding, 2 if plan.repeat else 1, thorough=False)
            if outcome.ok:
                return f"{mistake.sentence} (`{mistake.anchor}`)", []
    return _UNEXPLAINED, outcome.problems


def _without_forgotten_signals(plan: Plan) -> Plan:
    """If a wait follows one for a later signal of the same timeline, every signal covers all commands."""
    highest: dict[str, int] = {}
    looks_back = False
    for wait in (wait for packet in plan.packets + plan.frame(1) * bool(plan.repeat) for wait in packet.waits):
        looks_back |= 0 < wait.value < highest.get(wait.queue, 0)
        highest[wait.queue] = max(wait.value, highest.get(wait.queue, 0))
    for path, _ in list(parts(plan, Signal)) if looks_back else ():
        plan = put(plan, (*path, "stages"), ALL_COMMANDS)
    return plan


def _without_lone_host_sources(plan: Plan) -> Plan:
    """A wait on all commands orders a later transition whatever its source mask. The layer knows that of `NONE`."""
    for path, entry in list(parts(plan, Barrier)):
        if set(entry.src_stages) - {"TOP_OF_PIPE"} == {HOST} and entry.old_layout != entry.new_layout:
            plan = put(plan, path, replace(entry, src_stages=(), src_access=()))
    return plan


def _with_releases_flushed_again(plan: Plan) -> Plan:
    """A release makes writes available, and a barrier from all commands follows it. The layer wants a second flush."""
    entries = list(parts(plan, Barrier))
    for path, entry in entries if any(entry.src_family != entry.dst_family for _, entry in entries) else ():
        if entry.src_stages == ALL_COMMANDS and not entry.src_access and entry.src_family == entry.dst_family:
            plan = put(plan, (*path, "src_access"), ("MEMORY_WRITE",))
    return plan


def _without_accesses_of_other_queues(plan: Plan) -> Plan:
    """The valid usage of each access admits `ALL_COMMANDS` on any queue. The layer first narrows it to the queue's."""
    capabilities = {queue.id: queue.capabilities for queue in plan.queues}
    for path, packet in list(parts(plan, Packet)):
        for inner, entry in parts(packet, Barrier, path):
            own = tuple(sorted(stage for stage in DEVICE_STAGES if queue_has_stage(capabilities[packet.queue], stage)))
            for field in ("src_access", "dst_access"):
                if not all(can_make(own, access) for access in getattr(entry, field) if "HOST" not in access):
                    plan = put(plan, (*inner, field), ("MEMORY_READ", "MEMORY_WRITE"))
    return plan


MISTAKES = (
    Mistake(
        "the layer forbids an access of another queue type beside `ALL_COMMANDS`",
        "VUID-VkBufferMemoryBarrier2-srcAccessMask-03912",
        _without_accesses_of_other_queues,
    ),
    Mistake(
        "the layer forgets that a release which is never acquired made its writes available",
        "synchronization-queue-transfers-release",
        _with_releases_flushed_again,
    ),
    Mistake(
        "the layer leaves a transition from the `HOST` stage out of a wait on all commands",
        "synchronization-pipeline-stages",
        _without_lone_host_sources,
    ),
    Mistake(
        "the layer forgets a stage-limited signal once a later one was waited for",
        "synchronization-semaphores-waiting",
        _without_forgotten_signals,
    ),
)
