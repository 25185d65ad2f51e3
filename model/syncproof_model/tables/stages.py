"""What a stage mask stands for (`synchronization-pipeline-stages`). All names here are short ones."""

from collections.abc import Collection, Iterable
from functools import lru_cache

from .names import Mask
from .registry import REGISTRY

HOST = "HOST"
STRUCTURE_BUILD = "ACCELERATION_STRUCTURE_BUILD"
ALL_COMMANDS: Mask = ("ALL_COMMANDS",)

NO_STAGE = "(no stage)"
"""Where transitions, releases and acquires run. Only a mask that means all commands includes it."""

_MARKERS = {"NONE", "TOP_OF_PIPE", "BOTTOM_OF_PIPE", "ALL_COMMANDS"}

DEVICE_STAGES = frozenset(s for s, facts in REGISTRY.stages.items() if not facts.members) - _MARKERS - {HOST}
"""Every single stage in which a queue does work: no group, and no name that only marks a point."""


def named_stages(mask: Iterable[str]) -> frozenset[str]:
    """The single stages that a mask names. These, and no others, bound a barrier's access scope."""
    stages: set[str] = set()
    for name in mask:
        if name == "ALL_COMMANDS":
            stages |= DEVICE_STAGES
        elif members := REGISTRY.stages[name].members:
            stages |= named_stages(members)
        elif name == STRUCTURE_BUILD:  # it stands for the commands that copy acceleration structures too
            stages |= {name, "ACCELERATION_STRUCTURE_COPY"}
        elif name not in _MARKERS:
            stages.add(name)
    return frozenset(stages)


# Pairs (earlier, later) within one pipeline. There is no closure across pipelines.
LOGICAL_ORDER = frozenset(
    (earlier, later)
    for pipeline in REGISTRY.pipelines
    for position, first in enumerate(pipeline)
    for later in named_stages(pipeline[position + 1 :])
    for earlier in named_stages([first])
)


@lru_cache(maxsize=4096)
def first_scope(mask: Mask) -> frozenset[str]:
    """The stages that a source mask waits for: those named, and all logically earlier ones."""
    named = named_stages(mask)
    if "ALL_COMMANDS" in mask or "BOTTOM_OF_PIPE" in mask:
        return named | DEVICE_STAGES | {NO_STAGE}
    return named | {earlier for earlier, later in LOGICAL_ORDER if later in named}


@lru_cache(maxsize=4096)
def second_scope(mask: Mask) -> frozenset[str]:
    """The stages that a destination mask holds back: those named, and all logically later ones."""
    named = named_stages(mask)
    if "ALL_COMMANDS" in mask or "TOP_OF_PIPE" in mask:
        return named | DEVICE_STAGES | {NO_STAGE}
    return named | {later for earlier, later in LOGICAL_ORDER if earlier in named}


def queue_has_stage(capabilities: Collection[str], stage: str) -> bool:
    """Whether a queue may name `stage` in a mask (`synchronization-pipeline-stages-supported`)."""
    wanted = REGISTRY.stages[stage].queues
    return not wanted or not wanted.isdisjoint(capabilities)


def queue_can_run(capabilities: Collection[str], stage: str, aspects: Collection[str]) -> bool:
    """Whether a queue has a command that works in `stage` on these image aspects (none for a buffer).

    This asks more than `queue_has_stage`: `vkCmdBlitImage`, `vkCmdResolveImage` and `vkCmdClearDepthStencilImage`
    need graphics, `vkCmdCopyAccelerationStructureKHR` needs compute, and `vkCmdClearColorImage` needs either.
    """
    if stage in ("BLIT", "RESOLVE") or (stage == "CLEAR" and aspects and "COLOR" not in aspects):
        return "graphics" in capabilities
    if stage == "ACCELERATION_STRUCTURE_COPY":
        return "compute" in capabilities
    if stage == "CLEAR" and aspects:
        return "graphics" in capabilities or "compute" in capabilities
    return queue_has_stage(capabilities, stage)
