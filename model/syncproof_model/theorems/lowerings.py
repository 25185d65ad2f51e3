"""Theorems about what Vulkan calls come to. They run the lowering of recordings and the z3 engine, on unknown masks.

Each states the scopes that the specification gives its calls, as the places of a program that lie in them.
"""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import combinations, product

from ..recordings.values import EXTERNAL
from ..smt.logic import Term, any_of, both, member, no
from ..tables.stages import NO_STAGE
from ..trace import ops
from ..trace.scopes import BARRIER_WRITES, EVERYTHING, Scope
from .programs import READ, STAGES, WRITE, Access, Lowered, Masks, Program
from .proving import Claim, theorem
from .symbols import Model, same

_SCOPE = "any stage and access masks, and an access at any two places"
_BOUND = f"one program, with {len(STAGES)} stages"


@dataclass(frozen=True, eq=False)
class Side:
    """One half of a dependency: the places in its synchronization scope, and its masks."""

    places: Collection[str]
    scope: Scope
    is_first: bool
    after: Sequence["Side"] = ()
    """Those that it follows whatever the masks."""

    def holds(self, access: Access) -> Term:
        return access.place in self.places and member(access.stage, self.scope.stages)

    def covers(self, access: Access) -> Term:
        """It makes a write available, or makes writes visible to an access. A transition needs neither."""
        kind = access.stage, WRITE if access.writes else READ
        return both(self.holds(access), access.stage == NO_STAGE or member(kind, self.scope.kinds))


def dependency(masks: Masks, first: Collection[str], second: Collection[str], *after: Side) -> tuple[Side, Side]:
    source = Side(first, masks.first, is_first=True)
    return source, Side(second, masks.second, is_first=False, after=(source, *after))


def is_safe(sides: Sequence[Side], a: Access, b: Access) -> Term:
    """`synchronization-dependencies-chains`, and `synchronization-dependencies-memory` if `a` is a write."""

    def chains(earlier: Side, later: Side) -> Term:
        if earlier.is_first or not later.is_first or set(earlier.places).isdisjoint(later.places):
            return False
        return any_of(both(member(s, earlier.scope.stages), member(s, later.scope.stages)) for s in (*STAGES, NO_STAGE))

    @cache
    def is_reached(side: Side) -> Term:
        starts = side.is_first and (side.covers(a) if a.writes else side.holds(a))
        chained = (both(link, is_reached(other)) for other in sides if (link := chains(other, side)) is not False)
        return any_of([starts, *chained, *map(is_reached, side.after)])

    ends = (side for side in sides if not side.is_first)
    return any_of(both(is_reached(side), side.covers(b) if a.writes else side.holds(b)) for side in ends)


def exactly(m: Model, lowered: Lowered, sides: Sequence[Side], transitions: Collection[str] = ()) -> Iterator[Claim]:
    """For each two places: a read after a write and a write after a read, in the same stage and in another."""
    for here, there in combinations(lowered.places, 2):
        for stage, writes in product(STAGES[:2], (True, False)):
            a = Access(here) if here in transitions else Access(here, STAGES[0], writes)
            b = Access(there) if there in transitions else Access(there, stage, not a.writes)
            if here in transitions and there in transitions:  # they are in implicit order
                continue
            safe = m.solver.name("safe", is_safe(sides, a, b))
            m.watch("the specification makes them safe", safe)
            yield Claim(f"{_in_words(a)}, and {_in_words(b)}", [], same(lowered.has_hazard(a, b), no(safe)))


def _in_words(access: Access) -> str:
    if access.stage == NO_STAGE:
        return access.place
    return f"a {'write' if access.writes else 'read'} in {access.stage} {access.place}"


def barrier_at(masks: Masks, places: Sequence[str], position: int) -> tuple[Side, Side]:
    """A pipeline barrier that stands before one of its queue's `places` (`vkCmdPipelineBarrier2`)."""
    return dependency(masks, places[:position], places[position:])


@theorem(_SCOPE, bound=_BOUND, at_the_wait="the first scope reaches as far as the wait")
def events_order_what_vulkan_says(m: Model) -> Iterator[Claim]:
    """An event orders the commands before its set with those after its wait, and chains only there."""
    places = "at the start", "before the set", "after the set", "before the wait", "after the wait", "at the end"
    for version in ("2", ""):
        program = Program(m)
        event, masks = program.create("Event", {}), program.masks()
        if version:
            info = {"dependencyFlags": 0, "pMemoryBarriers": [masks.fields]}
            setting, waiting = {"pDependencyInfo": info}, {"pDependencyInfos": [info]}
        else:
            setting = {"stageMask": masks.fields["srcStageMask"]}
            waiting = {"pMemoryBarriers": [masks.fields]} | masks.fields
        sides = [*dependency(masks, places[: 4 if m.weakened("at_the_wait") else 2], places[4:])]
        for position, place in enumerate(places):
            if position == 2:
                program.record(f"SetEvent{version}", event=event, **setting)
            elif position == 4:
                program.record(f"WaitEvents{version}", pEvents=[event], **waiting)
            elif position:
                sides += barrier_at(program.barrier(), places, position)
            program.probe(place)
        program.submit(0)
        for claim in exactly(m, program.lowered(), sides):
            yield claim._replace(name=f"vkCmdSetEvent{version}: {claim.name}")


@theorem(_SCOPE, bound=_BOUND, earlier_subpasses="a dependency's first scope has the subpasses before its source too")
def render_passes_order_what_vulkan_says(m: Model) -> Iterator[Claim]:
    """Subpasses are ordered only by dependencies that name them, and an automatic transition by those around it."""
    for layout in ("GENERAL", "COLOR_ATTACHMENT_OPTIMAL"):
        transitions = ("the first transition", "the last transition") if layout != "GENERAL" else ()
        subpasses = "in subpass 0", "in subpass 1"
        places = "at the start", "before the pass", *subpasses, *transitions, "after the pass", "at the end"
        program = Program(m)
        masks = {pair: program.masks() for pair in [(EXTERNAL, 0), (EXTERNAL, 1), (0, 1), (0, EXTERNAL), (1, EXTERNAL)]}
        program.probe(places[0])
        sides = [*barrier_at(program.barrier(), places, 1)]
        program.probe(places[1])
        _record_pass(program, masks, layout, subpasses)
        program.probe(places[-2])
        sides += barrier_at(program.barrier(), places, -1)
        program.probe(places[-1])
        program.submit(0)

        # `VkSubpassDependency`, and `renderpass-layout-transitions` for an attachment that both subpasses use
        lowest = 0 if m.weakened("earlier_subpasses") else 1
        before = {EXTERNAL: places[:2], 0: subpasses[:1], 1: subpasses[lowest:]}
        after = {EXTERNAL: places[-2:], 0: subpasses[:1], 1: subpasses[1:]}
        sources = {(src, dst): Side(before[src], each.first, True) for (src, dst), each in masks.items()}
        # A transition follows the dependencies into the pass, or else those out of its subpasses.
        entering = [side for (src, _), side in sources.items() if src == EXTERNAL]
        leaving = [side for (src, _), side in sources.items() if src != EXTERNAL]
        written = [Side([name], BARRIER_WRITES, True) for name in transitions]
        for name, followed, write in zip(transitions, (entering, leaving), written, strict=False):
            sides += [Side([name], BARRIER_WRITES, False, followed), write]
        # What a dependency holds back follows the first transition, or after the pass the last.
        for (src, dst), source in sources.items():
            transition = written[1:] if dst == EXTERNAL else written[:1]
            sides += [source, Side(after[dst], masks[src, dst].second, False, [source, *transition])]
        for claim in exactly(m, program.lowered(*transitions), sides, transitions):
            yield claim._replace(name=f"{'with' if transitions else 'without'} transitions: {claim.name}")


def _record_pass(program: Program, masks: dict[tuple[int, int], Masks], layout: str, probes: Sequence[str]) -> None:
    """Two subpasses render to one image, which is in `GENERAL` outside the pass."""
    size, general = {"width": 1, "height": 1}, "VK_IMAGE_LAYOUT_GENERAL"
    shape = {"format": "VK_FORMAT_R8_UNORM", "flags": 0, "usage": 0, "initialLayout": general}
    counts = {"mipLevels": 1, "arrayLayers": 1, "extent": size}
    image = program.create("Image", shape | counts | {"tiling": "", "sharingMode": "VK_SHARING_MODE_EXCLUSIVE"})
    whole = {"aspectMask": 1, "baseMipLevel": 0, "levelCount": 1, "baseArrayLayer": 0, "layerCount": 1}
    view = program.create("ImageView", shape | {"image": image, "viewType": "", "subresourceRange": whole}, "pView")
    operations = dict.fromkeys(("loadOp", "storeOp"), "NONE")
    subpass = {"pColorAttachments": [{"attachment": 0, "layout": f"VK_IMAGE_LAYOUT_{layout}"}]}
    definition = {
        "pAttachments": [shape | operations | {"finalLayout": general}],
        "pSubpasses": [subpass, subpass],
        "pDependencies": [
            {"srcSubpass": src, "dstSubpass": dst, "dependencyFlags": 0, **each.fields}
            for (src, dst), each in masks.items()
        ],
    }
    begin = {
        "renderPass": program.create("RenderPass", definition),
        "framebuffer": program.create("Framebuffer", {"pAttachments": [view], "layers": 1}),
        "renderArea": {"offset": {"x": 0, "y": 0}, "extent": size},
    }
    program.record("BeginRenderPass", pRenderPassBegin=begin)
    program.probe(probes[0], in_pass=True)
    program.record("NextSubpass")
    program.probe(probes[1], in_pass=True)
    program.record("EndRenderPass")


@theorem(_SCOPE, bound=_BOUND, all_submitted="a fence covers all that was submitted before the host waits for it")
def fences_and_semaphores_order_what_vulkan_says(m: Model) -> Iterator[Claim]:
    """A fence orders the earlier work of its queue, and all that semaphores chain to it, with all later submissions."""
    program = Program(m)
    fence, semaphore = program.create("Fence", {"flags": 0}), program.create("Semaphore", {})
    masks = program.masks(of_semaphore=True)
    operation = {"semaphore": semaphore, "value": 0, "stageMask": masks.fields["srcStageMask"]}
    signalling = "before the signal", "after the signal"
    fenced = "before the semaphore's wait", "before the fence", "after the fence", "on its queue after the host's wait"
    elsewhere = "on another queue after the host's wait"

    program.probe(signalling[0])
    program.submit(0, Signal=operation)
    program.probe(signalling[1])
    program.submit(0)
    program.probe(fenced[0])
    program.submit(1)
    program.probe(fenced[1])
    program.submit(1, fence, Wait=operation)
    barrier = program.barrier()
    program.probe(fenced[2])
    program.submit(1)
    program.call("WaitForFences", pFences=[fence], waitAll=True)
    for queue, place in (1, fenced[3]), (2, elsewhere):
        program.probe(place)
        program.submit(queue)

    # The semaphore, the barrier, and the fence (`synchronization-fences-signaling`) with the submissions after it
    # (`synchronization-submission-host-writes`).
    covered = fenced[: 3 if m.weakened("all_submitted") else 2]
    sides = [
        *dependency(masks, signalling[:1], fenced[1:]),
        *barrier_at(barrier, fenced, 2),
        *dependency(Masks({}, EVERYTHING, EVERYTHING), covered, (fenced[3], elsewhere)),
    ]
    yield from exactly(m, program.lowered(), sides)


@theorem(_SCOPE, bound=_BOUND, at_once="the engines may forget as soon as the host has waited")
def the_lowering_forgets_only_behind_the_host(m: Model) -> Iterator[Claim]:
    """Where the lowering lets an engine forget what a fence covered, all the rest of the trace is safe after it.

    A batch that waits for a timeline joins the trace only with its signal, though it was submitted earlier.
    """
    program = Program(m)
    timeline = {"sType": "VK_STRUCTURE_TYPE_SEMAPHORE_TYPE_CREATE_INFO", "semaphoreType": "TIMELINE"}
    fences = [program.create("Fence", {"flags": 0}) for _ in range(2)]
    semaphore, masks = program.create("Semaphore", {"pNext": timeline}), program.masks(of_semaphore=True)
    program.probe("before the first fence")
    program.submit(0, fences[0])
    program.probe("in a batch that is held back")
    program.submit(1, Wait={"semaphore": semaphore, "value": 1, "stageMask": masks.fields["dstStageMask"]})
    program.call("WaitForFences", pFences=fences[:1], waitAll=True)
    program.call("SignalSemaphore", pSignalInfo={"semaphore": semaphore, "value": 1})
    program.submit(0, fences[1])
    program.call("WaitForFences", pFences=fences[1:], waitAll=True)
    for queue in range(3):
        program.probe(f"on queue {queue} at the end")
        program.submit(queue)

    lowered, write = program.lowered(), Access("before the first fence", STAGES[0])
    forgetting = [position for position, op in enumerate(lowered.trace) if isinstance(op, ops.Retire)]
    yield Claim("it forgets at some point", [], bool(forgetting))
    start = lowered.places[write.place] if m.weakened("at_once") else forgetting[0]
    later = [place for place, position in lowered.places.items() if position > start]
    hazards = (
        lowered.has_hazard(write, Access(place, STAGES[1], writes)) for place in later for writes in (True, False)
    )
    m.watch("the held batch waits in the stage of its access", member(STAGES[1], masks.second.stages))
    yield Claim("every later access is safe", [], no(any_of(hazards)))
