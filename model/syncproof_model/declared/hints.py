"""What the lowering leaves in a trace for the graph's sake: work with no uses, at a label or where sight ends."""

from collections.abc import Callable
from typing import Any, NamedTuple

from msgspec.structs import astuple

from ..documents import Mode
from ..recordings.commands import CommandBuffer
from ..recordings.shaders import DESCRIPTORS_IN_MEMORY, NO_SHADER, POINTERS, UNBOUND
from ..recordings.steps import Labels, Step
from ..recordings.structures import INSTANCES
from ..spirv import EntryPoint
from ..tables.stages import STRUCTURE_BUILD
from ..trace import ops
from .objects import Named, Objects

STRUCTURE_READ = "ACCELERATION_STRUCTURE_READ"
_BY_ADDRESS = frozenset({"SHADER_STORAGE_READ", "SHADER_STORAGE_WRITE", STRUCTURE_READ})
_BY_DESCRIPTOR = _BY_ADDRESS | {"SHADER_SAMPLED_READ", "UNIFORM_READ", "INPUT_ATTACHMENT_READ"}
_WITH_ADDRESSES = frozenset({"buffer", "acceleration_structure", "domain"})
_MOST_LABELS = 8


class Reach(NamedTuple):
    """Accesses that a command may make unseen: in one stage, to resources of some kinds."""

    reason: str
    stage: str
    accesses: frozenset[str]
    kinds: frozenset[str]
    writes: bool = False
    """It is known to write."""


class Hint(Step):
    reaches: tuple[Reach, ...] = ()
    """None where a label begins or ends."""
    ends: bool = False


def through_array(mode: Mode) -> Reach:
    is_image = mode.layout is not None or bool(mode.attachment)
    kinds = frozenset({"image", "domain"}) if is_image else _WITH_ADDRESSES
    return Reach(mode.loose, mode.stage, frozenset(mode.access), kinds, bool(mode.writes))


def through_instances(stage: str) -> Reach:
    return Reach(INSTANCES, stage, frozenset({STRUCTURE_READ}), frozenset({"acceleration_structure", "domain"}))


class Hints:
    """The lowering's observer."""

    def __init__(self, objects: Objects, on_queue_label: Callable[[ops.Queue, Labels], None]) -> None:
        self._objects, self._on_queue_label = objects, on_queue_label
        self.first_labels: dict[str, None] = {}

    def named(self, resource: Any, name: str) -> None:
        if isinstance(resource, Named):  # and not a semaphore or an event
            self._objects.named(resource, name)

    def queue_labelled(self, queue: ops.Queue, labels: Labels) -> None:
        self._note(labels)
        self._on_queue_label(queue, labels)

    def labelled(self, buffer: CommandBuffer) -> None:
        self._note(buffer.labels)
        _leave(buffer, ())

    def label_ends(self, buffer: CommandBuffer) -> None:
        _leave(buffer, (), ends=True)

    def answers_for(self, buffer: CommandBuffer, reason: str) -> bool:
        if reason == INSTANCES:
            reaches = [through_instances(STRUCTURE_BUILD)]
        elif reason in (POINTERS, NO_SHADER, UNBOUND, DESCRIPTORS_IN_MEMORY):
            name, bound = buffer.call.name, buffer.bound
            if "Set" in name or "Bind" in name:  # each draw or dispatch that follows has its own reason
                return True
            point = bound.compute if "Dispatch" in name else bound.rays if "Trace" in name else bound.graphics
            accesses, kinds = (_BY_ADDRESS, _WITH_ADDRESSES)
            if reason != POINTERS:
                accesses, kinds = _BY_DESCRIPTOR, kinds | {"image"}
            stages = (
                shader.pipeline_stage
                for shader in point.pipeline.shaders
                if _may_be_blind(shader.entry_point(), reason)
            )
            reaches = [Reach(reason, stage, accesses, kinds) for stage in dict.fromkeys(stages)]
        else:
            return False
        if reaches:
            _leave(buffer, tuple(reaches))
        return bool(reaches)

    def _note(self, labels: Labels) -> None:
        if len(self.first_labels) < _MOST_LABELS:
            self.first_labels[labels[-1]] = None


def _may_be_blind(entry: EntryPoint | None, reason: str) -> bool:
    if entry is None or reason == NO_SHADER:
        return entry is None and reason == NO_SHADER
    return entry.uses_pointers if reason == POINTERS else bool(entry.descriptors) or entry.uses_pointers


def _leave(buffer: CommandBuffer, reaches: tuple[Reach, ...], *, ends: bool = False) -> None:
    hint = Hint(*astuple(buffer.step()), reaches=reaches, ends=ends)  # type: ignore[misc]
    buffer.ops.append(ops.Work(hint, (), buffer.track))
