"""The rule `barrier.in-pass`: which barriers a render pass instance allows."""

from ..trace import ops
from ..trace.scopes import Scope
from .attachments import Instance
from .values import Args, each, has

_LOCAL_READS = {"dynamicRenderingLocalRead", *(f"shaderTileImage{a}ReadAccess" for a in ("Color", "Depth", "Stencil"))}


def objection(instance: Instance, entries: tuple[ops.Entry, ...], given: Args) -> tuple[str, str] | None:
    """What is wrong with the barrier call or the `VkDependencyInfo` that is `given`, and its fix."""
    if any(effect.action for effect, _, _ in entries):
        return "changes a layout or an owner within a render pass", "Move it before the pass."
    if instance.subpass is None:
        if _LOCAL_READS.isdisjoint(instance.device.features):
            return "is within dynamic rendering", "Move it out of the pass, or enable dynamicRenderingLocalRead."
        return None
    if each(given, "pBufferMemoryBarriers"):
        return "names a buffer within a render pass", "Use a memory barrier, or move it out of the pass."
    allowed = [each for each in instance.plan.definition.self_dependencies if each.src == instance.subpass]
    wanted = f"VkSubpassDependency from subpass {instance.subpass} to itself"
    if not allowed:
        return "is in a subpass that has no self-dependency", f"Move it out of the pass, or add a {wanted}."
    by_region = has(given.get("dependencyFlags"), "DEPENDENCY_BY_REGION_BIT")
    for dependency in allowed:
        fits = (_holds(dependency.first, e.first) and _holds(dependency.second, e.second) for e, _, _ in entries)
        if by_region >= dependency.by_region and all(fits):
            return None
    return "asks for more than its subpass's self-dependency", f"Give it the flags and masks of the {wanted}, or less."


def _holds(outer: Scope, inner: Scope) -> bool:
    return inner.stages <= outer.stages and inner.kinds <= outer.kinds
