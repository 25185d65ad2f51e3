"""Dynamic rendering."""

from typing import NamedTuple

from ..trace import ops
from .attachments import Area, Instance, Target, read_by_draws, targets_of
from .commands import CommandBuffer, Late, records
from .steps import Nonsense
from .values import Args, chained, each, has, layout, word


class _Ending(NamedTuple):
    stores: list[tuple[Target, str]]
    resolves: list[tuple[Target, Target]]
    is_resumed: bool
    is_suspended: bool


def begin_instance(buffer: CommandBuffer, area: Area) -> Instance:
    if buffer.instance:
        raise Nonsense("call.order", "begins a render pass within another", "End the first one before this call.")
    return Instance(buffer.call.index, len(buffer.ops), area, buffer.device)


@records("BeginRendering")
def _begin(buffer: CommandBuffer, args: Args) -> None:
    info, views = args["pRenderingInfo"], buffer.program.views
    instance = begin_instance(buffer, Area(info["renderArea"], info["layerCount"], info["viewMask"]))
    ending = instance.plan = _Ending(
        [], [], *(has(info["flags"], f"RENDERING_{n}_BIT") for n in ("RESUMING", "SUSPENDING"))
    )
    given = [("COLOR", attachment) for attachment in each(info, "pColorAttachments")]
    tests = [(aspect, found) for aspect in ("DEPTH", "STENCIL") if (found := info.get(f"p{aspect.title()}Attachment"))]
    loads = []
    for position, (aspect, attachment) in enumerate(given + tests):
        target = _target(buffer, instance, aspect, attachment, tests, "imageView", "imageLayout", position)
        if aspect == "COLOR":
            instance.colors.append(target)
        else:
            setattr(instance, aspect.lower(), target)
        if target:
            loads.append((target, word(attachment["loadOp"], "ATTACHMENT_LOAD_OP")))
            ending.stores.append((target, word(attachment["storeOp"], "ATTACHMENT_STORE_OP")))
            if attachment["resolveMode"] != "VK_RESOLVE_MODE_NONE":
                names = "resolveImageView", "resolveImageLayout"
                if resolved := _target(buffer, instance, aspect, attachment, tests, *names, ("resolve", position)):
                    ending.resolves.append((target, resolved))
    for kind in ("FRAGMENT_SHADING_RATE", "FRAGMENT_DENSITY_MAP"):
        if (extra := chained(info, f"RENDERING_{kind}_ATTACHMENT_INFO")).get("imageView"):
            instance.extras.append(
                read_by_draws(views[extra["imageView"]], layout(extra["imageLayout"]), is_density="MAP" in kind)
            )

    buffer.instance = instance
    if not ending.is_resumed:
        buffer.add(ops.Group())
        buffer.work((use for target, operation in loads for use in instance.load(target, operation)), "load")


def _target(
    buffer: CommandBuffer,
    instance: Instance,
    aspect: str,
    attachment: Args,
    tests: list[tuple[str, Args]],
    view_field: str,
    layout_field: str,
    key: object,
) -> Target | None:
    if not attachment.get(view_field):
        return None
    beside = [(aspect, attachment)] if aspect == "COLOR" else [each for each in tests if each[1].get(view_field)]
    layouts = {name: layout(each[layout_field]) for name, each in beside}
    loops = view_field == "imageView" and chained(attachment, "ATTACHMENT_FEEDBACK_LOOP_INFO").get("feedbackLoopEnable")
    targets = targets_of(buffer.program.views[attachment[view_field]], instance.area, layouts, key, loops=bool(loops))
    return next((target for target in targets if target.aspect == aspect), None)


@records("EndRendering", "EndRendering2KHR")
def _end(buffer: CommandBuffer, _: Args) -> None:
    instance = buffer.instance
    if instance is None or not isinstance(ending := instance.plan, _Ending):
        raise Nonsense("call.order", "ends rendering that has not begun", "Call vkCmdBeginRendering first.")
    if not ending.is_suspended:
        buffer.work(instance.resolve(ending.resolves, checks_layout=True), "resolve")
        buffer.work((use for target, operation in ending.stores for use in instance.store(target, operation)), "store")
    if instance.has_barriers and (ending.is_suspended or ending.is_resumed):
        buffer.program.notes.unchecked["a barrier in suspended rendering is taken to reach beyond its pass"] += 1
    else:
        confine_barriers(buffer, instance)
    buffer.instance, buffer.done = None, set()


def confine_barriers(buffer: CommandBuffer, instance: Instance) -> None:
    """Those of a pass order nothing outside it. So one that has any moves to a branch as it ends."""
    if instance.has_barriers:
        inside = [_on_branch(op) for op in buffer.ops[instance.start :]]
        buffer.ops[instance.start :] = [ops.Fork(1), *inside, ops.Join()]


def _on_branch(op: ops.Op | Late) -> ops.Op | Late:
    if callable(op):
        return lambda execution: map(_moved, op(execution))
    return _moved(op)


def _moved(op: ops.Op) -> ops.Op:
    if isinstance(op, ops.Work | ops.Barrier | ops.Mark):
        op.track = 1
    return op
