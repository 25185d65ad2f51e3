"""Reads the validation layer's messages in terms of tasks, and knows the false alarm that nothing can avoid."""

import re

from syncproof.vulkan.instance import Message
from syncproof_model.documents import ResolvedGraph

_LABEL = re.compile(r"syncproof-task-(\d+)")
_PARTY = re.compile(rf"^(prior_)?debug_region = .*{_LABEL.pattern}$", re.MULTILINE)


def label_of(task: int) -> str:
    """The debug label around a task's commands. The layer quotes those of both parties to a hazard."""
    return f"syncproof-task-{task}"


def describe(message: Message, graph: ResolvedGraph) -> str:
    def name(label: re.Match[str]) -> str:
        task = int(label[1])
        return f"task {graph.tasks[task].id!r}" if task < len(graph.tasks) else label[0]

    where = "".join(f" in {label}" for label in message.labels[:1])
    return _LABEL.sub(name, f"{message.id}{where}: {message.text.partition('[Extra properties]')[0].strip()}")


def is_false_alarm(message: Message, graph: ResolvedGraph) -> bool:
    """Whether it is a hazard between twins: `concurrent` uses, which the graph declares safe in any order.

    Vulkan has no way to tell the layer that. The model still checks everything else that the two tasks do.
    """
    parties = {bool(prior): int(task) for prior, task in _PARTY.findall(message.text)}
    if open_label := _LABEL.search(" ".join(message.labels)):
        parties.setdefault(False, int(open_label[1]))
    if not message.id.startswith("SYNC-HAZARD") or len(parties) < 2:
        return False
    first, second = (
        {
            (use.resource, use.mode.stage, frozenset(use.mode.access))
            for use in graph.uses[task]
            if use.mode.concurrent and use.mode.writes
        }
        for task in parties.values()
    )
    return not first.isdisjoint(second)
