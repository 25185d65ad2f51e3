"""What to change, in the program's own API: a barrier of its version, a subpass dependency, or a semaphore's stages."""

from ..tables.accesses import is_write
from ..tables.api import API
from ..tables.names import c_name
from ..trace.findings import Fault, Party
from .steps import Step

OLD_STAGES = dict.fromkeys(("COPY", "BLIT", "RESOLVE", "CLEAR"), "ALL_TRANSFER")
OLD_STAGES |= dict.fromkeys(("INDEX_INPUT", "VERTEX_ATTRIBUTE_INPUT"), "VERTEX_INPUT")
OLD_STAGES |= {"ACCELERATION_STRUCTURE_COPY": "ACCELERATION_STRUCTURE_BUILD"}
OLD_ACCESSES = dict.fromkeys(("SHADER_SAMPLED_READ", "SHADER_STORAGE_READ", "SHADER_BINDING_TABLE_READ"), "SHADER_READ")
OLD_ACCESSES |= {"SHADER_STORAGE_WRITE": "SHADER_WRITE"}

_OF_STATE = {
    "layout.use": "Before {later}, make a transition from {layout} to {named}.",
    "layout.old": "In {later}, name {layout} as the old or initial layout.",
    "layout.final": "Before {later}, make a transition from {layout} to VK_IMAGE_LAYOUT_PRESENT_SRC_KHR.",
    "layout.discarded": "In {earlier}, name the image's real layout in place of VK_IMAGE_LAYOUT_UNDEFINED.",
    "layout.not-stored": "In the pass of {earlier}, load and store the attachment in place of DONT_CARE or NONE.",
    "ownership.not-owned": (
        "Release it in the family that used it last and acquire it before {later}, or make it concurrent."
    ),
    "ownership.unmatched": "Give {later} an earlier release with the same range, families and layouts.",
    "order.reversed": "Run the task of {later} before that of {earlier}, or change their order in the graph.",
    "alias.live": (
        "After {earlier}, begin again from VK_IMAGE_LAYOUT_UNDEFINED and write it anew, or give it memory of its own."
    ),
}


def fix_for(fault: Fault, *, version_2: bool) -> str:
    """`version_2` says whether the program uses synchronization2."""
    earlier, later = fault.earlier, fault.later
    assert later
    if fault.rule in _OF_STATE:
        layout = c_name("layout", fault.layout) if fault.layout else "its layout"
        named = c_name("layout", later.mode.layout) if later.mode and later.mode.layout else "the layout that it names"
        return _OF_STATE[fault.rule].format(
            earlier=earlier and _call(earlier.step), later=_call(later.step), layout=layout, named=named
        )
    assert earlier
    if fault.is_within_a_command:
        return f"No barrier runs within {_call(later.step)}. Bind the two resources so that they do not overlap."
    if later.queue.is_host:
        wait = f"Before {_call(later.step)}, wait for a fence or a timeline semaphore that is signalled after"
        if later.writes:
            return f"{wait} {_call(earlier.step)}."
        barrier = f"After {_call(earlier.step)} and any later write, record a barrier from those writes with:"
        return barrier + _masks(None, later, version_2) + f"\n{wait} it." * (not fault.ordered)
    if earlier.actor == "present":
        return "Use the image only after acquiring it again, and wait for the semaphore or the fence of that call."
    if later.actor == "present" or later.actor == "outside":
        return (
            f"Signal a semaphore on all commands after {_call(earlier.step)}, and "
            "name it in pWaitSemaphores when presenting."
        )
    if earlier.queue is not later.queue:
        return _between_queues(earlier, later, version_2)
    return _within_a_queue(earlier, later, version_2)


def _between_queues(earlier: Party, later: Party, version_2: bool) -> str:
    submission: Step | None = later.context and later.context.submission
    is_new = "2" in submission.name if submission else version_2
    stage = _stage(later, is_new)
    wait = _members(f"{'stageMask' if is_new else 'pWaitDstStageMask'} = {stage}")
    where = f"In {_call(submission)}" if submission else "When submitting it"
    if earlier.actor == "outside":
        fix = f"{where}, wait for the semaphore of {_call(earlier.step)} with:{wait}"
    else:
        covering = " with:" + _members(f"stageMask = {_stage(earlier, True)}") if is_new else "."
        fix = f"Signal a semaphore after {_call(earlier.step)}{covering}\n{where}, wait for it with:{wait}"
    if later.actor == "acquire" and later.effect and not later.effect.first.stages:
        fix += "\nAn acquire runs in no stage, so a wait in a narrower one does not hold it back."
    if later.actor == "transition":
        chained = "a VkSubpassDependency from VK_SUBPASS_EXTERNAL" if later.step.part else _call(later.step)
        fix += f"\nOr wait in a narrower stage, and name that stage in the srcStageMask of {chained}."
    return fix


def _within_a_queue(earlier: Party, later: Party, version_2: bool) -> str:
    first: Step = earlier.step
    second: Step = later.step
    in_one_pass = first.instance is not None and first.instance == second.instance and earlier.context is later.context
    if in_one_pass and second.part == "store" and not earlier.writes:
        return (
            f"If {_call_of(second.instance)} only reads the attachment, give it VK_ATTACHMENT_STORE_OP_NONE.\n"
            "Otherwise read a copy, or fetch only the texel at gl_FragCoord."
        )
    if later.effect and not second.part and later.actor != "acquire":  # whose source masks are ignored
        return f"In {_call(second)}, add:{_masks(earlier, None, '2' in second.name)}"
    if earlier.effect and not first.part and earlier.actor != "release":  # whose destination masks are
        return f"In {_call(first)}, add:{_masks(None, later, '2' in first.name)}"
    if first.subpass is not None and (first.part == "final transition" or second.part == "final transition"):
        masks = _masks(earlier, None, False) if in_one_pass and later.effect else _masks(None, later, False)
        return _dependency(first.instance, first.subpass, "VK_SUBPASS_EXTERNAL", masks)
    if second.subpass is not None and not (in_one_pass and first.subpass == second.subpass and not first.part):
        source = first.subpass if in_one_pass and first.subpass != second.subpass else "VK_SUBPASS_EXTERNAL"
        masks = _masks(None if in_one_pass and earlier.effect else earlier, None if later.effect else later, False)
        return _dependency(second.instance, source, second.subpass, masks)
    where = _call(second) if in_one_pass or second.instance is None else _call_of(second.instance)
    how = ", by region and under a self-dependency of the subpass," * (in_one_pass and second.subpass is not None)
    return f"Before {where}, call vkCmdPipelineBarrier{'2' * version_2}{how} with:{_masks(earlier, later, version_2)}"


def _dependency(instance: int | None, src: object, dst: object, masks: str) -> str:
    return f"In the render pass of call {instance}, the VkSubpassDependency from {src} to {dst} needs:{masks}"


def _masks(earlier: Party | None, later: Party | None, version_2: bool) -> str:
    """After a read, an execution dependency is enough."""
    fields = []
    for side, party in (("src", earlier), ("dst", later)):
        if party:
            fields.append(f"{side}StageMask = {_stage(party, version_2)}")
            names = [name for name in party.mode.access if side == "dst" or is_write(name)] if party.mode else []
            if names and (earlier is None or earlier.writes):
                spelt = dict.fromkeys(
                    spell("access", name if version_2 else OLD_ACCESSES.get(name, name), version_2) for name in names
                )
                fields.append(f"{side}AccessMask = {' | '.join(spelt)}")
    return _members(*fields)


def _members(*assignments: str) -> str:
    return "".join(f"\n  {each}" for each in assignments)


def _stage(party: Party, version_2: bool) -> str:
    stage = party.mode.stage if party.mode else "ALL_COMMANDS"
    return spell("stage", stage if version_2 else OLD_STAGES.get(stage, stage), version_2)


def spell(kind: str, name: str, version_2: bool) -> str:
    new = c_name("stage" if kind == "stage" else "access", name)
    old = new.replace("_2_", "_").replace("ALL_TRANSFER", "TRANSFER")
    return old if not version_2 and old in API.flags else new


def _call(step: Step) -> str:
    return f"{step.name} (call {step.index})" if step.index >= 0 else f"{step.name} {step.labels[-1]!r}"


def _call_of(instance: int | None) -> str:
    return f"the pass that call {instance} begins"
