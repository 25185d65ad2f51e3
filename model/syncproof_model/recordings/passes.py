"""Instances of render pass objects.

Each subpass is a branch of the queue, and each dependency an open at the end of its source and a close at the start of
its destination. Automatic transitions run on branches of their own, between the opens and the closes.
A pass of one subpass with neither needs no branch.
"""

from functools import cache, reduce
from operator import or_

from msgspec import Struct, field

from ..calls import Call
from ..trace import ops
from ..trace.scopes import BARRIER_WRITES, NOTHING
from .attachments import Area, Instance, Target, read_by_draws, targets_of
from .commands import CommandBuffer, records
from .program import Handles, Part, Program, lowers, step_of
from .rendering import begin_instance, confine_barriers
from .resources import View
from .steps import Nonsense
from .subpasses import BY_REGION, Dependency, RenderPass, Transitions
from .values import EXTERNAL, Args, chained, each


class Passes(Part):
    def __init__(self, program: Program) -> None:
        super().__init__(program)
        self.passes: Handles[RenderPass] = Handles("render pass")
        self.framebuffers: Handles[Args] = Handles("framebuffer")


class Progress(Struct):
    definition: RenderPass
    views: list[View]
    opens: dict[Dependency | Transitions, ops.Open] = field(default_factory=dict)


@lowers("CreateRenderPass", "CreateRenderPass2")
def _create(program: Program, call: Call) -> None:
    program.part(Passes).passes[call.args["pRenderPass"]] = RenderPass(call.args["pCreateInfo"], step_of(call))


@lowers("CreateFramebuffer")
def _create_framebuffer(program: Program, call: Call) -> None:
    program.part(Passes).framebuffers[call.args["pFramebuffer"]] = call.args["pCreateInfo"]


@lowers("DestroyRenderPass", "DestroyFramebuffer")
def _destroy(program: Program, call: Call) -> None:
    program.part(Passes).passes.pop(call.args.get("renderPass", 0), None)
    program.part(Passes).framebuffers.pop(call.args.get("framebuffer", 0), None)


@records("BeginRenderPass", "BeginRenderPass2")
def _begin(buffer: CommandBuffer, args: Args) -> None:
    info, known = args["pRenderPassBegin"], buffer.program.part(Passes)
    definition, framebuffer = known.passes[info["renderPass"]], known.framebuffers[info["framebuffer"]]
    handles = each(chained(info, "RENDER_PASS_ATTACHMENT_BEGIN_INFO"), "pAttachments") or each(
        framebuffer, "pAttachments"
    )
    if len(handles) != len(definition.attachments):
        raise Nonsense("call.range", "has a framebuffer that does not fit its render pass", "Attach one view for each.")
    progress = Progress(definition, [buffer.program.views[handle] for handle in handles])
    instance = buffer.instance = begin_instance(buffer, Area(info["renderArea"], framebuffer["layers"], 0))
    instance.plan, instance.subpass = progress, 0
    buffer.add(ops.Group())
    if definition.has_branches:
        buffer.add(ops.Fork(len(definition.subpasses) + len(definition.transitions)))
    buffer.program.notes.unchecked[BY_REGION] += definition.has_local
    buffer.program.notes.unchecked["a view-local dependency is taken to join all views"] += definition.has_view_offsets
    _require_preserved(buffer, progress)
    _open(buffer, progress, EXTERNAL)
    _enter(buffer, instance, progress, 0)


@records("NextSubpass", "NextSubpass2")
def _next(buffer: CommandBuffer, _: Args) -> None:
    instance, progress, number = _place(buffer)
    if number + 1 == len(progress.definition.subpasses):
        raise Nonsense("call.order", "goes past the last subpass", "End the render pass instead.")
    _leave(buffer, instance, progress, number)
    _enter(buffer, instance, progress, number + 1)


@records("EndRenderPass", "EndRenderPass2")
def _end(buffer: CommandBuffer, _: Args) -> None:
    instance, progress, number = _place(buffer)
    count = len(progress.definition.subpasses)
    if number + 1 < count:
        buffer.flaw("call.order", "ends a render pass before its last subpass", "Call vkCmdNextSubpass for each.")
    _leave(buffer, instance, progress, number)
    for later in range(number + 1, count):
        _enter(buffer, instance, progress, later)
        _leave(buffer, instance, progress, later)
    if progress.definition.has_branches:
        _transition(buffer, instance, progress, count)
        _close(buffer, progress, EXTERNAL)
        buffer.add(ops.Join())
    else:
        confine_barriers(buffer, instance)
    buffer.instance, buffer.track, buffer.done = None, 0, set()


def _require_preserved(buffer: CommandBuffer, progress: Progress) -> None:
    """A subpass that renders to the attachment may replace all of it."""
    for attachment, dropped_in, user in progress.definition.unpreserved:
        if attachment in progress.definition.subpasses[user].inputs:
            text = f"reads an attachment in subpass {user} that subpass {dropped_in} does not preserve"
            fix = f"Add {attachment} to the pPreserveAttachments of subpass {dropped_in}."
            buffer.flaw("layout.not-stored", text, fix, progress.views[attachment].image.about)
        else:
            buffer.program.notes.unchecked["whether a subpass replaces what an earlier one did not preserve"] += 1


def _place(buffer: CommandBuffer) -> tuple[Instance, Progress, int]:
    if buffer.instance is None or buffer.instance.subpass is None:
        raise Nonsense("call.order", "is not in a render pass", "Call vkCmdBeginRenderPass first.")
    return buffer.instance, buffer.instance.plan, buffer.instance.subpass


def _enter(buffer: CommandBuffer, instance: Instance, progress: Progress, number: int) -> None:
    definition = progress.definition
    subpass = definition.subpasses[number]
    instance.subpass, buffer.track, buffer.done = number, 0, set()
    if definition.has_branches:
        buffer.track = _track(number)
        _transition(buffer, instance, progress, number)
        _close(buffer, progress, number)

    instance.area = instance.area._replace(views=subpass.views)
    instance.colors = [None if n is None else _targets(instance, progress, number, n)[0] for n in subpass.colors]
    tests = {} if subpass.depth is None else {t.aspect: t for t in _targets(instance, progress, number, subpass.depth)}
    instance.depth, instance.stencil, instance.extras = tests.get("DEPTH"), tests.get("STENCIL"), []
    if (rate := subpass.shading_rate) is not None:
        instance.extras.append(read_by_draws(progress.views[rate], subpass.uses[rate]["COLOR"], is_density=False))
    loads = _outermost(instance, progress, number, range(number))
    buffer.work(
        (use for each, t in loads for use in instance.load(t, definition.attachments[each].load[t.aspect])), "load"
    )
    if definition.density_map is not None and not number:
        buffer.miss("a fragment density map of a render pass object")


def _leave(buffer: CommandBuffer, instance: Instance, progress: Progress, number: int) -> None:
    definition = progress.definition
    pairs = [
        (source, target)
        for old, new, aspects in definition.subpasses[number].resolves
        for source in _targets(instance, progress, number, old)
        for target in _targets(instance, progress, number, new)
        if source.aspect == target.aspect and source.aspect in aspects
    ]
    buffer.work(instance.resolve(pairs, checks_layout=False), "resolve")
    stores = _outermost(instance, progress, number, range(number + 1, len(definition.subpasses)))
    buffer.work(
        (use for each, t in stores for use in instance.store(t, definition.attachments[each].store[t.aspect])), "store"
    )
    _open(buffer, progress, number)


def _targets(
    instance: Instance, progress: Progress, number: int, attachment: int, views: int | None = None
) -> list[Target]:
    area = instance.area if views is None else instance.area._replace(views=views)
    targets = targets_of(
        progress.views[attachment], area, progress.definition.subpasses[number].uses[attachment], attachment
    )
    if not targets:
        raise Nonsense("call.range", "has a view whose format does not fit its attachment", "Attach one that does.")
    for target in targets:
        target.is_resolved_to = any(new == attachment for _, new, _ in progress.definition.subpasses[number].resolves)
    return targets


def _outermost(instance: Instance, progress: Progress, number: int, others: range) -> list[tuple[int, Target]]:
    """What this subpass uses and none of the `others` does. With multiview, each view loads and stores by itself."""
    subpasses, found = progress.definition.subpasses, []
    for attachment in subpasses[number].uses.keys() - {subpasses[number].shading_rate}:
        masks = [subpasses[other].views for other in others if attachment in subpasses[other].uses]
        views = subpasses[number].views & ~reduce(or_, masks, 0)
        if views or not masks:
            found += [(attachment, target) for target in _targets(instance, progress, number, attachment, views)]
    return found


def _open(buffer: CommandBuffer, progress: Progress, src: int) -> None:
    for dependency in progress.definition.dependencies:
        if dependency.src == src:
            progress.opens[dependency] = ops.Open(buffer.step(), dependency.first, _track(src), about=dependency)
            buffer.add(progress.opens[dependency])


def _close(buffer: CommandBuffer, progress: Progress, dst: int) -> None:
    definition, step = progress.definition, buffer.step()
    for dependency in definition.dependencies:
        if dependency.dst == dst:
            sources: list[Dependency | Transitions] = [t for t in definition.transitions if dependency in t.before]
            for source in [dependency, *sources]:
                buffer.add(ops.Close(step, (progress.opens[source],), dependency.second, _track(dst), dependency))


def _transition(buffer: CommandBuffer, instance: Instance, progress: Progress, at: int) -> None:
    """With multiview they cover the layers of every view. Of a 3D image, all slices before `maintenance9`."""
    definition = progress.definition
    area = instance.area._replace(views=reduce(or_, (subpass.views for subpass in definition.subpasses)))
    whole_mip = "maintenance9" not in buffer.device.features
    for track, transitions in enumerate(definition.transitions, len(definition.subpasses) + 1):
        if transitions.at == at:
            step = buffer.step("final transition" if at == len(definition.subpasses) else "transition")
            entries = tuple(
                (transition(old, new), view.image.number, area.spans(view, target.plane, whole_mip=whole_mip))
                for attachment, aspect, old, new in transitions.changes
                for view in [progress.views[attachment]]
                for target in targets_of(view, area, {aspect: new}, None)
                if target.spans
            )
            buffer.add(*(ops.Close(step, (progress.opens[each],), BARRIER_WRITES, track) for each in transitions.after))
            progress.opens[transitions] = ops.Open(step, BARRIER_WRITES, track)
            buffer.add(ops.Barrier(step, entries, track), progress.opens[transitions])


@cache
def transition(old: str, new: str) -> ops.Effect:
    return ops.Effect(NOTHING, NOTHING, "transition", old, new)


def _track(subpass: int) -> int:
    return 0 if subpass == EXTERNAL else subpass + 1
