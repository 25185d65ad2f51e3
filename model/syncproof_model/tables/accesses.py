"""Which accesses each stage makes, and what an access mask selects (`synchronization-access-types`)."""

from collections.abc import Iterable
from functools import lru_cache

from .names import Mask
from .registry import REGISTRY
from .stages import STRUCTURE_BUILD, named_stages

Kind = tuple[str, str]
"""One single stage with one single access: the unit that a write is made available from and visible to."""

# The registry lists these for tile images, but VUIDs 03910 and 03912 forbid them in a barrier.
_FORBIDDEN = {("FRAGMENT_SHADER", "COLOR_ATTACHMENT_READ"), ("FRAGMENT_SHADER", "DEPTH_STENCIL_ATTACHMENT_READ")}

_LISTED = frozenset(
    (stage, access)
    for access, facts in REGISTRY.accesses.items()
    for listed in facts.stages
    # A group in the list, such as ALL_TRANSFER, does not give the access to every member: CLEAR never reads.
    if not REGISTRY.stages[listed].members
    for stage in ([listed] if listed == STRUCTURE_BUILD else named_stages([listed]))
).difference(_FORBIDDEN)

# SHADER_READ is a group, except in the build stages, which make none of its members.
KINDS: frozenset[Kind] = frozenset(
    (stage, access)
    for stage, access in _LISTED
    if not any((stage, member) in _LISTED for member in REGISTRY.accesses[access].members)
)


def is_write(access: str) -> bool:
    return "WRITE" in access


def kinds_in(stages: Iterable[str]) -> frozenset[Kind]:
    """Every access of these single stages: the access scope of a semaphore operation."""
    wanted = set(stages)
    return frozenset(kind for kind in KINDS if kind[0] in wanted)


@lru_cache(maxsize=4096)
def access_scope(stages: Mask, accesses: Mask) -> frozenset[Kind]:
    """The kinds that one side of a barrier selects. Logically earlier and later stages do not count."""
    named = {*accesses, *(member for access in accesses for member in REGISTRY.accesses[access].members)}
    return frozenset(
        (stage, access)
        for stage, access in kinds_in(named_stages(stages))
        if access in named or ("MEMORY_WRITE" if is_write(access) else "MEMORY_READ") in named
    )


def can_make(stages: Mask, access: str) -> bool:
    """Whether a barrier may name `access` beside `stages`."""
    return access in ("MEMORY_READ", "MEMORY_WRITE") or bool(access_scope(stages, (access,)))


# Depth and stencil are resolved with the colour accesses (`renderpass-resolve-operations`).
_ATTACHMENT_ASPECTS = {
    "COLOR_ATTACHMENT_READ": {"COLOR", "DEPTH", "STENCIL"},
    "COLOR_ATTACHMENT_READ_NONCOHERENT": {"COLOR"},
    "COLOR_ATTACHMENT_WRITE": {"COLOR", "DEPTH", "STENCIL"},
    "DEPTH_STENCIL_ATTACHMENT_READ": {"DEPTH", "STENCIL"},
    "DEPTH_STENCIL_ATTACHMENT_WRITE": {"DEPTH", "STENCIL"},
    "INPUT_ATTACHMENT_READ": {"COLOR", "DEPTH", "STENCIL"},
}
_NEVER_ON_IMAGES = {
    "INDIRECT_COMMAND_READ",
    "INDEX_READ",
    "VERTEX_ATTRIBUTE_READ",
    "UNIFORM_READ",
    "ACCELERATION_STRUCTURE_READ",
    "ACCELERATION_STRUCTURE_WRITE",
    "SHADER_BINDING_TABLE_READ",
}


def applies_to(access: str, aspects: Mask) -> bool:
    """Whether `access` can be made to an image with these aspects, or with none, to a buffer."""
    if access in _ATTACHMENT_ASPECTS:
        return not _ATTACHMENT_ASPECTS[access].isdisjoint(aspects)
    return not (aspects and access in _NEVER_ON_IMAGES)
