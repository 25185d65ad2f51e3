"""How a task uses a resource, and what that is in Vulkan's stages, accesses and layouts."""

import enum
import functools
from typing import TYPE_CHECKING, NamedTuple

from syncproof_model.documents import Capability, InvalidInput
from syncproof_model.documents.graph import ResourceKind
from syncproof_model.tables.names import Mask


class Access(enum.Flag):
    """Modes and stages, joined with `|`. Without a stage, the task's default one is meant."""

    READ = enum.auto()
    WRITE = enum.auto()
    """Keeps whatever it does not touch."""
    SAMPLE = enum.auto()
    DISCARD = enum.auto()
    """With `WRITE`: nothing that was in the view before is needed any more."""
    CONCURRENT = enum.auto()
    """With `WRITE`: needs no order against other tasks that make the same concurrent access."""

    COMPUTE_SHADER = enum.auto()
    VERTEX_SHADER = enum.auto()
    PRE_RASTERIZATION_SHADERS = enum.auto()
    FRAGMENT_SHADER = enum.auto()
    RAY_TRACING_SHADER = enum.auto()
    COLOR_ATTACHMENT = enum.auto()
    DEPTH_ATTACHMENT = enum.auto()
    INDIRECT_COMMAND = enum.auto()
    INDEX_INPUT = enum.auto()
    VERTEX_INPUT = enum.auto()
    COPY = enum.auto()
    BLIT = enum.auto()
    CLEAR = enum.auto()
    TRANSFER = enum.auto()
    """Copies, blits and clears alike."""
    STRUCTURE_BUILD = enum.auto()
    HOST = enum.auto()

    READ_WRITE = READ | WRITE
    OVERWRITE = WRITE | DISCARD
    RASTER_SHADER = PRE_RASTERIZATION_SHADERS | FRAGMENT_SHADER

    # `Flag` does these in Python, and declaring a task asks the same few many times. Equal values are one object.
    __hash__ = object.__hash__
    if not TYPE_CHECKING:
        __and__, __or__ = functools.cache(enum.Flag.__and__), functools.cache(enum.Flag.__or__)
        __contains__ = functools.cache(enum.Flag.__contains__)


READ, WRITE, READ_WRITE = Access.READ, Access.WRITE, Access.READ_WRITE
SAMPLE, OVERWRITE = Access.SAMPLE, Access.OVERWRITE

NOTHING = Access(0)
MODES = Access.READ | Access.WRITE | Access.SAMPLE | Access.DISCARD | Access.CONCURRENT
SHADERS = Access.COMPUTE_SHADER | Access.VERTEX_SHADER | Access.RASTER_SHADER | Access.RAY_TRACING_SHADER
TRANSFERS = Access.COPY | Access.BLIT | Access.CLEAR | Access.TRANSFER
_ATTACHMENTS = Access.COLOR_ATTACHMENT | Access.DEPTH_ATTACHMENT


class _Stage(NamedTuple):
    names: Mask
    read: str | None
    write: str | None
    needs: Capability | None


def _shader(name: str, needs: Capability) -> _Stage:
    return _Stage((name,), "SHADER_STORAGE_READ", "SHADER_STORAGE_WRITE", needs)


_STAGES = {
    Access.COMPUTE_SHADER: _shader("COMPUTE_SHADER", "compute"),
    Access.VERTEX_SHADER: _shader("VERTEX_SHADER", "graphics"),
    Access.PRE_RASTERIZATION_SHADERS: _shader("PRE_RASTERIZATION_SHADERS", "graphics"),
    Access.FRAGMENT_SHADER: _shader("FRAGMENT_SHADER", "graphics"),
    Access.RAY_TRACING_SHADER: _shader("RAY_TRACING_SHADER", "compute"),
    Access.COLOR_ATTACHMENT: _Stage(
        ("COLOR_ATTACHMENT_OUTPUT",), "COLOR_ATTACHMENT_READ", "COLOR_ATTACHMENT_WRITE", "graphics"
    ),
    Access.DEPTH_ATTACHMENT: _Stage(
        ("EARLY_FRAGMENT_TESTS", "LATE_FRAGMENT_TESTS"),
        "DEPTH_STENCIL_ATTACHMENT_READ",
        "DEPTH_STENCIL_ATTACHMENT_WRITE",
        "graphics",
    ),
    Access.INDIRECT_COMMAND: _Stage(("DRAW_INDIRECT",), "INDIRECT_COMMAND_READ", None, None),
    Access.INDEX_INPUT: _Stage(("INDEX_INPUT",), "INDEX_READ", None, "graphics"),
    Access.VERTEX_INPUT: _Stage(("VERTEX_ATTRIBUTE_INPUT",), "VERTEX_ATTRIBUTE_READ", None, "graphics"),
    Access.COPY: _Stage(("COPY",), "TRANSFER_READ", "TRANSFER_WRITE", "transfer"),
    Access.BLIT: _Stage(("BLIT",), "TRANSFER_READ", "TRANSFER_WRITE", "graphics"),
    Access.CLEAR: _Stage(("CLEAR",), None, "TRANSFER_WRITE", "transfer"),
    Access.TRANSFER: _Stage(("ALL_TRANSFER",), "TRANSFER_READ", "TRANSFER_WRITE", "transfer"),
    Access.STRUCTURE_BUILD: _Stage(
        ("ACCELERATION_STRUCTURE_BUILD",), "ACCELERATION_STRUCTURE_READ", "ACCELERATION_STRUCTURE_WRITE", "compute"
    ),
    Access.HOST: _Stage(("HOST",), "HOST_READ", "HOST_WRITE", None),
}


def completed(access: Access, default_stage: Access) -> Access:
    """`access` with a stage, and with the reads that its writes imply. Raises unless it means something."""
    if not isinstance(access, Access):
        raise InvalidInput(f"{access!r} is not an Access, such as Access.FRAGMENT_SHADER | Access.READ")
    return _completed(access, default_stage)


@functools.cache
def _completed(access: Access, default_stage: Access) -> Access:
    if not access & ~MODES:
        if not default_stage:
            raise InvalidInput("a general task has no default stage: name one, as in `.compute_shader.reads(...)`")
        access |= default_stage
    if not access & (Access.READ_WRITE | Access.SAMPLE):
        raise InvalidInput(f"{access.name} needs READ, WRITE or SAMPLE")
    if access & (Access.DISCARD | Access.CONCURRENT) and Access.WRITE not in access:
        raise InvalidInput("only a write can discard or be concurrent")
    if Access.DISCARD | Access.CONCURRENT in access:
        raise InvalidInput("a concurrent write cannot discard what the other writers leave")
    if access & _ATTACHMENTS and Access.WRITE in access:
        access |= Access.READ  # loading, blending and the depth test all read
    return access


@functools.cache
def vulkan_accesses(access: Access, kind: ResourceKind) -> tuple[tuple[str, Mask], ...]:
    """Each of Vulkan's stages in `access`, with the accesses that it makes there to a resource of this kind."""
    pairs: list[tuple[str, Mask]] = []
    if Access.HOST in access:
        access |= Access.READ  # lending an array reads
    for stage in access & ~MODES:
        names, read, write, _ = _STAGES[stage]
        sample = "SHADER_SAMPLED_READ" if stage in SHADERS and kind == "image" else None
        if kind == "acceleration_structure" and stage in SHADERS:
            read, write = "ACCELERATION_STRUCTURE_READ", None
        elif kind == "acceleration_structure" and stage is not Access.STRUCTURE_BUILD:
            read = write = None
        elif kind == "buffer" and stage is Access.STRUCTURE_BUILD and Access.WRITE not in access:
            read = "SHADER_READ"  # geometry; a buffer that a build writes is its scratch
        made = []
        for mode, name in ((Access.READ, read), (Access.WRITE, write), (Access.SAMPLE, sample)):
            if mode in access:
                if name is None:
                    raise InvalidInput(f"{stage.name} cannot {mode.name} this {kind.replace('_', ' ')}")
                made.append(name)
        pairs += [(name, tuple(made)) for name in names]
    return tuple(pairs)


@functools.cache
def capabilities(access: Access) -> frozenset[Capability]:
    return frozenset(needs for stage in access & ~MODES if (needs := _STAGES[stage].needs))


@functools.cache
def needs_contents(access: Access) -> bool:
    """Whether it surely reads what was there. An attachment may be cleared instead."""
    implied = access & _ATTACHMENTS and Access.WRITE in access
    return bool(access & (Access.READ | Access.SAMPLE)) and Access.DISCARD not in access and not implied


def best_layout(access: Access) -> str:
    """The most specific layout that allows all of `access`."""
    stages, modes = access & ~MODES, access & (Access.READ_WRITE | Access.SAMPLE)
    if stages in TRANSFERS and modes is not Access.READ_WRITE:
        return "TRANSFER_SRC_OPTIMAL" if modes is Access.READ else "TRANSFER_DST_OPTIMAL"
    if modes is Access.SAMPLE or (stages is Access.DEPTH_ATTACHMENT and modes is Access.READ):
        return "READ_ONLY_OPTIMAL"
    return "ATTACHMENT_OPTIMAL" if stages in _ATTACHMENTS else "GENERAL"
