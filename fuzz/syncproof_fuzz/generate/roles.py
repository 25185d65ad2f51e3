"""The roles in which a task can use a resource, and the layouts and queues that each role allows."""

from functools import cache
from typing import NamedTuple

from syncproof_model.documents import Capability
from syncproof_model.tables.accesses import applies_to, is_write
from syncproof_model.tables.layouts import allows, suits
from syncproof_model.tables.names import Mask
from syncproof_model.tables.stages import named_stages, queue_can_run

from ..census import subject_of, use_name
from ..features import Features


class Role(NamedTuple):
    stage: str
    access: Mask
    need: Capability
    """The least that a queue must be able to do."""
    writes: bool


def _table(text: str) -> list[tuple[str, Mask]]:
    """Each line is some stages, a colon, and the access masks that each of them makes."""
    lines = (line.split(":") for line in text.strip().splitlines())
    return [(s, tuple(mask.split("+"))) for stages, masks in lines for s in stages.split() for mask in masks.split()]


_COMMON = """
    COPY COPY: TRANSFER_WRITE TRANSFER_READ
    CLEAR: TRANSFER_WRITE
    COMPUTE_SHADER COMPUTE_SHADER VERTEX_SHADER FRAGMENT_SHADER: SHADER_STORAGE_READ UNIFORM_READ
    COMPUTE_SHADER COMPUTE_SHADER FRAGMENT_SHADER: SHADER_STORAGE_WRITE SHADER_STORAGE_READ+SHADER_STORAGE_WRITE
"""
_DEPTH = "DEPTH_STENCIL_ATTACHMENT_READ DEPTH_STENCIL_ATTACHMENT_WRITE"
_BUFFER = f"""{_COMMON}\
    VERTEX_SHADER: SHADER_STORAGE_WRITE
    DRAW_INDIRECT DRAW_INDIRECT: INDIRECT_COMMAND_READ
    INDEX_INPUT: INDEX_READ
    VERTEX_ATTRIBUTE_INPUT: VERTEX_ATTRIBUTE_READ
"""
_IMAGE = f"""{_COMMON}\
    COMPUTE_SHADER COMPUTE_SHADER FRAGMENT_SHADER FRAGMENT_SHADER VERTEX_SHADER: SHADER_SAMPLED_READ
    BLIT: TRANSFER_READ TRANSFER_WRITE
    COLOR_ATTACHMENT_OUTPUT COLOR_ATTACHMENT_OUTPUT: COLOR_ATTACHMENT_WRITE COLOR_ATTACHMENT_READ+COLOR_ATTACHMENT_WRITE
    EARLY_FRAGMENT_TESTS LATE_FRAGMENT_TESTS: {_DEPTH} {_DEPTH.replace(" ", "+")}
"""
_STRUCTURE = """
    ACCELERATION_STRUCTURE_BUILD: ACCELERATION_STRUCTURE_WRITE ACCELERATION_STRUCTURE_READ
    ACCELERATION_STRUCTURE_BUILD: ACCELERATION_STRUCTURE_READ+ACCELERATION_STRUCTURE_WRITE
    COMPUTE_SHADER FRAGMENT_SHADER RAY_TRACING_SHADER: ACCELERATION_STRUCTURE_READ
"""
_GROUPS = """
    ALL_TRANSFER: TRANSFER_READ TRANSFER_WRITE
    COMPUTE_SHADER FRAGMENT_SHADER: SHADER_READ SHADER_WRITE
    COPY: MEMORY_READ MEMORY_WRITE
    PRE_RASTERIZATION_SHADERS: UNIFORM_READ
"""
_RARE = """
    RESOLVE: TRANSFER_READ TRANSFER_WRITE
    COPY: TRANSFER_READ+TRANSFER_WRITE
    FRAGMENT_SHADER: INPUT_ATTACHMENT_READ SHADER_SAMPLED_READ+SHADER_STORAGE_WRITE
    GEOMETRY_SHADER MESH_SHADER RAY_TRACING_SHADER: SHADER_STORAGE_READ SHADER_STORAGE_WRITE
"""
_RARE_STRUCTURE = "ACCELERATION_STRUCTURE_COPY: ACCELERATION_STRUCTURE_READ ACCELERATION_STRUCTURE_WRITE"

_LAYOUTS = (
    "GENERAL",
    "SHADER_READ_ONLY_OPTIMAL",
    "TRANSFER_SRC_OPTIMAL",
    "TRANSFER_DST_OPTIMAL",
    "COLOR_ATTACHMENT_OPTIMAL",
    "DEPTH_STENCIL_ATTACHMENT_OPTIMAL",
    "DEPTH_STENCIL_READ_ONLY_OPTIMAL",
)
_RARE_LAYOUTS = (
    "ATTACHMENT_OPTIMAL",
    "READ_ONLY_OPTIMAL",
    "DEPTH_ATTACHMENT_OPTIMAL",
    "STENCIL_READ_ONLY_OPTIMAL",
    "DEPTH_READ_ONLY_STENCIL_ATTACHMENT_OPTIMAL",
)
CAPABILITIES: tuple[Capability, ...] = ("transfer", "compute", "graphics")
"""From the least demanding to the most."""


@cache
def roles_for(kind: str, aspects: Mask, writes: bool, features: Features) -> tuple[Role, ...]:
    """The reading or the writing roles of a resource. The commoner ones are listed more than once."""
    rare = features.rare_uses and not features.runnable
    if kind == "acceleration_structure":
        rows = _table(_STRUCTURE) + _table(_RARE_STRUCTURE) * features.rare_uses
    else:
        rows = _table(_IMAGE if aspects else _BUFFER) + _table(_GROUPS) * features.shorthand + _table(_RARE) * rare
    roles = (Role(stage, mask, _need(stage, aspects), any(map(is_write, mask))) for stage, mask in rows)
    possible = (role for role in roles if role.writes == writes and _is_possible(role, aspects, features))
    subject = subject_of(kind, aspects)
    return tuple(role for role in possible if not features.declines(use_name(subject, role.stage, role.access)))


def _is_possible(role: Role, aspects: Mask, features: Features) -> bool:
    if features.runnable and role.stage == "RAY_TRACING_SHADER":
        return False
    if aspects and "COLOR" not in aspects:
        is_storage = any("STORAGE" in access or access == "SHADER_WRITE" for access in role.access)
        is_resolve = role.stage == "COLOR_ATTACHMENT_OUTPUT"
        if is_storage or (is_resolve and not features.depth_passes) or (features.runnable and role.stage == "BLIT"):
            return False
    return all(applies_to(access, aspects) for access in role.access)


def _need(stage: str, aspects: Mask) -> Capability:
    if stage == "COPY" and aspects and "COLOR" not in aspects:
        return "graphics"  # without maintenance10, only a graphics queue copies between a buffer and depth or stencil
    stages = named_stages([stage])
    stages -= {"ACCELERATION_STRUCTURE_COPY"} if len(stages) > 1 else set()  # no queue need have it and BLIT both
    return next(need for need in CAPABILITIES if all(queue_can_run({need, "transfer"}, s, aspects) for s in stages))


@cache
def layouts_for(aspects: Mask, access: Mask, features: Features) -> tuple[str, ...]:
    """The layouts in which all these aspects allow `access`; none for anything but an image."""
    return tuple(
        layout
        for layout in _LAYOUTS + _RARE_LAYOUTS * features.rare_uses
        if aspects and all(suits(layout, aspect) and allows(layout, aspect, access) for aspect in aspects)
    )
