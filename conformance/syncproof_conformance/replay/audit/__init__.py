"""Holds the calls that reached the driver to the plan, the receipt and the model.

submitted   the calls as submissions, in the plan's terms
promises    those against the plan and the receipt
"""

from collections.abc import Iterator
from contextlib import AbstractContextManager
from typing import Protocol

from msgspec.structs import replace

from syncproof_conformance.replay.alarms import label_of, with_task_names
from syncproof_conformance.replay.audit.promises import Promised, broken_promises
from syncproof_conformance.replay.audit.submitted import submissions_in
from syncproof_conformance.replay.script import DEPTH_READ
from syncproof_model.calls import Call
from syncproof_model.declared import check_declared_calls
from syncproof_model.documents import ResolvedGraph, Violation
from syncproof_model.recordings.attachments import OTHER_ASPECT
from syncproof_model.tables.layouts import allows

__all__ = ["Audit", "Promised", "Tap"]

_LASTING = ("vkEnumerate", "vkGetPhysicalDevice", "vkCreateInstance", "vkCreateDevice", "vkGetDeviceQueue")
_OF_PIPELINES = ("Pipeline", "ShaderModule", "DescriptorSetLayout")
_ENDS = {"vkDestroyDevice": "device", "vkDestroyCommandPool": "commandPool", "vkFreeMemory": "memory"}


class Tap(Protocol):
    """The recorder, within this process."""

    def listening(self) -> AbstractContextManager[None]:
        """Instances that are created meanwhile are recorded for as long as they live."""

    def take(self) -> list[Call]:
        """The calls since it was last asked."""


class Audit:
    """Devices and their pipelines outlive a run, so the calls that made them are kept for the next."""

    def __init__(self, tap: Tap) -> None:
        self.tap = tap
        self._standing: list[Call] = []

    def skip(self) -> None:
        """The calls so far belong to no run that is judged."""
        self._take()

    def faults(self, promised: Promised, *, plan_is_right: bool) -> list[str]:
        """Of the run since the last `skip`."""
        calls = self._take()
        faults = list(broken_promises(promised, list(submissions_in(calls, promised))))
        if plan_is_right:
            faults += (f"{found.rule}: {found.message}" for found in _violations(promised, calls))
        return [with_task_names(fault, promised.graph) for fault in faults]

    def _take(self) -> list[Call]:
        calls = self._standing + self.tap.take()
        ended = {call.args[_ENDS[call.name]] for call in calls if call.name in _ENDS} - {None}
        self._standing = [call for call in calls if _may_last(call) and ended.isdisjoint(_owners(call))]
        return calls


def _may_last(call: Call) -> bool:
    name = call.name
    is_of_a_pipeline = name.startswith("vkCreate") and any(word in name for word in _OF_PIPELINES)
    is_owned = name in ("vkCreateCommandPool", "vkAllocateCommandBuffers", "vkAllocateMemory")
    return is_of_a_pipeline or is_owned or name.startswith(_LASTING)


def _owners(call: Call) -> list[int | None]:
    """The objects with which its effect ends."""
    args = call.args | (call.args.get("pAllocateInfo") or {})
    return [args.get(name) for name in ("device", "pDevice", "commandPool", "pCommandPool", "pMemory")]


def _violations(promised: Promised, calls: list[Call]) -> Iterator[Violation]:
    """Without what the probes do on purpose: one command may stand in for another."""
    graph = promised.graph
    labels = {task.id: label_of(index) for index, task in enumerate(graph.tasks)}
    tasks = tuple(
        replace(task, id=labels[task.id], after=tuple(map(labels.__getitem__, task.after))) for task in graph.tasks
    )
    labelled = replace(graph, tasks=tasks, task_index={task.id: index for index, task in enumerate(tasks)})
    lines = (
        {"index": call.index, "function": {"name": call.name, "return": call.result, "args": call.args}}
        for call in calls
    )
    for violation in check_declared_calls(labelled, lines).violations:
        is_a_probes = violation.group == "use" or (
            OTHER_ASPECT in violation.assumes and _cannot_spare_other_aspect(promised, violation.resource)
        )
        if not (is_a_probes or _is_between_twins(labelled, violation)):
            yield violation


def _cannot_spare_other_aspect(promised: Promised, image: str | None) -> bool:
    """No probe can: the device is opened without `maintenance7`, and not every read-only layout can be attached."""
    index = promised.graph.resource_index.get(image or "")
    tasks = ([use.mode for use in uses if use.resource == index] for uses in promised.graph.uses)
    return "maintenance7" in promised.plan.features or any(
        any("ATTACHMENT_WRITE" in access for mode in modes for _, access in mode.writes)
        and any(mode.layout and not allows(mode.layout, mode.aspects[0], (DEPTH_READ,)) for mode in modes)
        for modes in tasks
    )


def _is_between_twins(graph: ResolvedGraph, violation: Violation) -> bool:
    """Concurrent uses are played by commands that really do write the same bytes."""
    resource = graph.resource_index.get(violation.resource or "")
    return (
        violation.group == "hazard"
        and bool(violation.tasks)
        and all(
            any(use.resource == resource and use.mode.concurrent for use in graph.uses[graph.task_index[task]])
            for task in violation.tasks
        )
        and "vkCmdPipelineBarrier2" not in violation.name
    )
