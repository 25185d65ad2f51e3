"""One barrier entry, in the structures of synchronization2 or of Vulkan 1.0."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from .resources import Buffer, Image
from .shapes import IGNORED, Json, bits, in_hex, struct

_IN_VULKAN_1_0 = {
    **dict.fromkeys(("COPY", "BLIT", "CLEAR", "RESOLVE"), "ALL_TRANSFER"),
    **dict.fromkeys(("INDEX_INPUT", "VERTEX_ATTRIBUTE_INPUT"), "VERTEX_INPUT"),
    **dict.fromkeys(("SHADER_SAMPLED_READ", "SHADER_STORAGE_READ"), "SHADER_READ"),
    "SHADER_STORAGE_WRITE": "SHADER_WRITE",
}


class Dependency(NamedTuple):
    """A scope is spelt `STAGE|STAGE:ACCESS|ACCESS`, and either half may be empty."""

    source: str
    destination: str
    on: Buffer | Image | None = None
    layouts: tuple[str, str] | None = None
    families: tuple[int, int] = (IGNORED, IGNORED)


def stages_of(scope: str) -> str:
    return scope.partition(":")[0]


def masks(source: str, destination: str) -> Json:
    """As synchronization2 has them."""
    fields = {}
    for side, scope in (("src", source), ("dst", destination)):
        fields[f"{side}StageMask"], _, fields[f"{side}AccessMask"] = scope.partition(":")
    return fields


def old_masks(source: str, destination: str) -> Json:
    """As Vulkan 1.0 has them, where a stage mask is never empty."""
    fields = {name: _old(names) for name, names in masks(source, destination).items()}
    return fields | {
        "srcStageMask": fields["srcStageMask"] or "TOP_OF_PIPE",
        "dstStageMask": fields["dstStageMask"] or "BOTTOM_OF_PIPE",
    }


def old_stages(stages: str) -> int:
    return bits("PIPELINE_STAGE_2", _old(stages))


def dependency_info(entries: Iterable[Dependency], flags: int = 0) -> Json:
    return struct("DependencyInfo", dependencyFlags=flags, **_arrays(entries, old=False))


def old_arguments(entries: Sequence[Dependency], **after_stages: str) -> Json:
    """Those that `vkCmdPipelineBarrier` and `vkCmdWaitEvents` share. An entry with nothing to say is left out."""
    sides = [entry.source for entry in entries], [entry.destination for entry in entries]
    joined = old_masks(*("|".join(filter(None, map(stages_of, side))) for side in sides))
    arguments: Json = {name: in_hex(old_stages(joined[name])) for name in ("srcStageMask", "dstStageMask")}
    arguments |= after_stages
    said = (entry for entry in entries if entry.on or ":" in entry.source + entry.destination)
    for name, array in _arrays(said, old=True).items():
        arguments |= {f"{name[1].lower()}{name[2:-1]}Count": len(array), name: array or None}
    return arguments


def _old(names: str) -> str:
    return "|".join(_IN_VULKAN_1_0.get(name, name) for name in names.split("|"))


def _arrays(entries: Iterable[Dependency], *, old: bool) -> dict[str, list[Json]]:
    arrays: dict[str, list[Json]] = {"pMemoryBarriers": [], "pBufferMemoryBarriers": [], "pImageMemoryBarriers": []}
    for source, destination, on, layouts, families in entries:
        kind, fields = "", (old_masks if old else masks)(source, destination)
        if old:
            del fields["srcStageMask"], fields["dstStageMask"]
        if on:
            fields |= {"srcQueueFamilyIndex": families[0], "dstQueueFamilyIndex": families[1]}
        if isinstance(on, Buffer):
            kind = "Buffer"
            fields |= {"buffer": on.handle, "offset": on.offset, "size": on.size}
        elif on:
            kind = "Image"
            fields["oldLayout"], fields["newLayout"] = layouts or (on.layout, on.layout)
            fields |= {"image": on.handle, "subresourceRange": on.subresource_range()}
        arrays[f"p{kind}MemoryBarriers"].append(struct(f"{kind}MemoryBarrier{'' if old else 2}", **fields))
    return arrays
