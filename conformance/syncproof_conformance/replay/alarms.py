"""Reads the validation layer's messages in terms of tasks, and knows the false alarms that no commands avoid."""

import re
from collections import Counter

from syncproof.vulkan.instance import Message
from syncproof_model.documents import Plan, ResolvedGraph
from syncproof_model.documents.plan import barriers_in
from syncproof_model.tables.stages import HOST, second_scope

_LABEL = re.compile(r"syncproof-task-(\d+)")
_STRUCTURE_STAGE = re.compile(r"VK_PIPELINE_STAGE_2_(ACCELERATION_STRUCTURE|RAY_TRACING)_")
_LAYERS_AS_DEPTH = re.compile(r"(\(width = \d+, height = \d+), depth = 1\) must match .* extent \1, depth = (\d+)\)")
_WRITE_PAST_A_READ = re.compile(r"^hazard_type = WRITE_AFTER_WRITE$.*^write_barriers = [^\n]*_READ", re.M | re.S)
_PARTY = re.compile(rf"^(prior_)?debug_region = .*{_LABEL.pattern}$", re.MULTILINE)


def label_of(task: int) -> str:
    """The debug label around a task's commands. The layer quotes those of both parties to a hazard."""
    return f"syncproof-task-{task}"


def describe(message: Message, graph: ResolvedGraph) -> str:
    where = "".join(f" in {label}" for label in message.labels[:1])
    return with_task_names(f"{message.id}{where}: {message.text.partition('[Extra properties]')[0].strip()}", graph)


def with_task_names(text: str, graph: ResolvedGraph) -> str:
    def name(label: re.Match[str]) -> str:
        task = int(label[1])
        return f"task {graph.tasks[task].id!r}" if task < len(graph.tasks) else label[0]

    return _LABEL.sub(name, text)


def is_false_alarm(message: Message, graph: ResolvedGraph, plan: Plan, plan_is_right: bool) -> bool:
    if message.id.endswith("AccessMask-06256"):
        # Without ray queries, the layer forbids a structure read beside any other shader stage. The specification
        # now asks only that some stage of the mask can make it.
        return bool(_STRUCTURE_STAGE.search(message.text.partition("The Vulkan spec states")[0]))
    if "stageMask must not include VK_PIPELINE_STAGE_HOST_BIT" in message.text:
        return True  # only the older VkSubmitInfo forbids it, and the layer cites no rule
    if whole_mip := _LAYERS_AS_DEPTH.search(message.text):
        # On a queue that copies only whole mips, the layer takes a 2D image's layers for its depth, which must be 1.
        return any(resource.layers >= int(whole_mip[2]) for resource in graph.resources)
    if not message.id.startswith("SYNC-HAZARD"):
        return False
    if plan_is_right and _follows_a_transition_to_no_stage(message, plan):
        return True
    between_packets = "message_type = SubmitTimeError" in message.text
    if between_packets and plan_is_right and (_outwits_the_layer(plan) or _follows_a_handoff(message, graph, plan)):
        return True
    if plan_is_right and _WRITE_PAST_A_READ.search(message.text):
        return True  # a read lay between the writes, but the layer has forgotten it, or did not see all of it
    return _is_between_twins(message, graph)


def _follows_a_transition_to_no_stage(message: Message, plan: Plan) -> bool:
    """A later `ALL_COMMANDS` includes a transition whose destination mask is empty. The layer cannot chain with one."""
    if "prior_access = SYNC_IMAGE_LAYOUT_TRANSITION\nwrite_barriers = 0\n" not in message.text:
        return False
    entries = (entry for packets in plan.packet_lists().values() for entry in barriers_in(packets))
    return any(e.old_layout != e.new_layout and not second_scope(e.dst_stages) - {HOST} for e in entries)


def _follows_a_handoff(message: Message, graph: ResolvedGraph, plan: Plan) -> bool:
    """Whether a frame discards an image that the frame before released.

    The release made its writes available. The layer does not count that, because a release has no destination stage.
    """
    is_transition = "WRITE-AFTER-WRITE" in message.id and "that a layout transition does not" in message.text
    released = (r.id for r in graph.resources if r.lifetime == "transient" and r.final and r.final.handoff)
    return bool(plan.repeat) and is_transition and any(f"[{name}]" in message.text for name in released)


def _outwits_the_layer(plan: Plan) -> bool:
    """Whether a wait for a stage-limited signal may come after one for a later signal of that queue.

    The layer forgets a signal once a later one is waited for, which is sound only if the later covers all stages.
    """
    lists = plan.packet_lists().values()
    signals = ((packet.queue, packet.signal) for packets in lists for packet in packets if packet.signal)
    limited = Counter(queue for queue, signal in signals if "ALL_COMMANDS" not in signal.stages)
    return max(limited.values(), default=0) >= (1 if plan.repeat else 2)


def _is_between_twins(message: Message, graph: ResolvedGraph) -> bool:
    """Twins are `concurrent` uses, which the graph declares safe in any order.

    Vulkan has no way to tell the layer that. The model still checks everything else that the two tasks do.
    """
    parties = {bool(prior): int(task) for prior, task in _PARTY.findall(message.text)}
    if open_label := _LABEL.search(" ".join(message.labels)):
        parties.setdefault(False, int(open_label[1]))
    if len(parties) < 2:
        return False
    first, second = (
        {(use.resource, use.mode.twins) for use in graph.uses[task] if use.mode.concurrent and use.mode.writes}
        for task in parties.values()
    )
    return not first.isdisjoint(second)
