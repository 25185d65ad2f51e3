"""The dependencies that a program's calls state: where each stands in its call, and its masks."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from ...recordings.signals import Wait
from ...recordings.steps import Given, Step
from ...recordings.subpasses import Dependency, is_local
from ...recordings.values import EXTERNAL, Args, accesses, chain, each, has, number, stages, word
from ...tables.names import Mask
from ...tables.stages import ALL_COMMANDS, HOST
from ...trace import ops
from ...trace.scopes import awaited, destination, source
from ..narrowing import Masks

_IGNORED = 2**32 - 1
_NO_OPERATION = ops.Forget(())

Address = tuple[int, str]
"""A call's index, and a path in its arguments."""


class Stated(Struct, eq=False):
    """An entry of a barrier call, a wait or a subpass dependency."""

    sort: Literal["barrier", "wait", "dependency"]
    call: Step
    path: str
    """In the call's arguments. It is empty for the dependency that a `vkCmdPipelineBarrier` is by itself."""
    masks: tuple[Masks, Masks]
    """The source's and the destination's, as they take effect."""
    fields: tuple["Fields", "Fields"]
    is_version_2: bool
    can_go: bool = True
    is_fixed: bool = False
    """It names the host or another family, whose side of it the trace may lack."""
    is_by_region: bool = False
    resource: int = ops.GLOBAL
    about: Wait | Dependency | None = None

    @property
    def address(self) -> Address:
        return self.call.index, self.path


class Fields(Struct, frozen=True):
    """The paths of one side's masks."""

    stages: str = ""
    access: tuple[tuple[str, Mask], ...] = ()
    """Each with what it holds."""


Left = tuple[Masks, Masks] | None
"""What remains of a dependency."""


def stated_by(op: ops.Op) -> Sequence[Stated]:
    """One for each entry of a barrier, or one for an open or a close; or none, if the program has no say in it."""
    if isinstance(op, ops.Barrier) and op.about:
        info = op.about.get("pDependencyInfo")
        return list(_entries(op, info) if info else _entries_of_version_1(op, op.about))
    if isinstance(op, ops.Open | ops.Close) and op.about and op.about.given:
        return [_wait(op.about, op.about.given) if isinstance(op.about, Wait) else _dependency(op.about)]
    return ()


def _changed(op: ops.Op, stated: Sequence[Stated], changes: Mapping[Address, Left]) -> ops.Op:
    if isinstance(op, ops.Barrier):
        entries = []
        for (effect, *place), one in zip(op.entries, stated, strict=True):
            if one.address not in changes:
                entries.append((effect, *place))
            elif left := changes[one.address]:
                entries.append((replace(effect, first=source(*left[0]), second=destination(*left[1])), *place))
        return replace(op, entries=tuple(entries)) if entries else _NO_OPERATION
    assert isinstance(op, ops.Open | ops.Close)
    left = changes[stated[0].address]
    if isinstance(op, ops.Open):
        return replace(op, scope=source(*left[0]) if left else source(()))
    if not left:
        return _NO_OPERATION
    scope = awaited(left[1].stages) if stated[0].sort == "wait" else destination(*left[1])
    return replace(op, scope=scope)


def changed_trace(
    trace: Sequence[ops.Op], stated: Mapping[int, Sequence[Stated]], changes: Mapping[Address, Left]
) -> Iterator[ops.Op]:
    """Every operation keeps its position. `stated` is by position."""
    opens: dict[ops.Open, ops.Open] = {}
    for position, given in enumerate(trace):
        op = given
        if any(each.address in changes for each in stated.get(position, ())):
            op = _changed(op, stated[position], changes)
        if isinstance(given, ops.Open) and isinstance(op, ops.Open):
            opens[given] = op
        elif isinstance(op, ops.Close):
            op = replace(op, opens=tuple(opens[each] for each in op.opens))
        yield op


def _entries(op: ops.Barrier, info: Args) -> Iterator[Stated]:
    given = [
        (f"pDependencyInfo.{array}[{position}]", entry)
        for array in ("pMemoryBarriers", "pBufferMemoryBarriers", "pImageMemoryBarriers")
        for position, entry in enumerate(each(info, array))
    ]
    for (path, entry), lowered in zip(given, op.entries, strict=False):
        yield _entry(op, lowered, path, entry, info, *_sides(entry, path))
    for position in range(len(given), len(op.entries)):  # ranges of addresses, in the `pNext` chain
        nothing, path = Masks(()), f"pDependencyInfo.pNext.pMemoryRangeBarriers[{position - len(given)}]"
        yield Stated("barrier", op.step, path, (nothing, nothing), (Fields(), Fields()), True, is_fixed=True)


def _entries_of_version_1(op: ops.Barrier, args: Args) -> Iterator[Stated]:
    """The stage masks are the call's, and the accesses of its memory barriers count for every entry."""

    def listed(*arrays: str) -> list[tuple[str, Args]]:
        return [(f"{array}[{n}]", entry) for array in arrays for n, entry in enumerate(each(args, array))]

    shared = listed("pMemoryBarriers")
    for (path, entry), lowered in zip(
        [*listed("pBufferMemoryBarriers", "pImageMemoryBarriers"), ("", {})], op.entries, strict=False
    ):
        masks, fields = [], []
        for side in ("src", "dst"):
            held = tuple(
                (f"{place}.{side}AccessMask", accesses(each[f"{side}AccessMask"]))
                for place, each in ([(path, entry)] if entry else []) + shared
            )
            names = tuple(dict.fromkeys(name for _, mask in held for name in mask))
            masks.append(Masks(stages(args[f"{side}StageMask"]), names))
            fields.append(Fields(f"{side}StageMask", held))
        yield _entry(op, lowered, path, entry, args, (masks[0], masks[1]), (fields[0], fields[1]))


def _entry(
    op: ops.Barrier,
    lowered: ops.Entry,
    path: str,
    entry: Args,
    call: Args,
    masks: tuple[Masks, Masks],
    fields: tuple[Fields, Fields],
) -> Stated:
    effect, resource, _ = lowered
    families = [entry.get(f"{side}QueueFamilyIndex", _IGNORED) for side in ("src", "dst")]
    is_foreign = any(_IGNORED - 2 <= family < _IGNORED for family in families)
    return Stated(
        "barrier",
        op.step,
        path,
        masks,
        fields,
        is_version_2=call is not op.about,
        can_go=effect.action is None,
        is_fixed=bool(effect.families or entry.get("pNext")) or is_foreign or _names_the_host(masks),
        is_by_region=has(call.get("dependencyFlags"), "DEPENDENCY_BY_REGION_BIT")
        and is_local(effect.first, effect.second),
        resource=resource,
    )


def _wait(wait: Wait, given: Given) -> Stated:
    """A swapchain's semaphore must be waited for, whatever the wait orders."""
    path, batch = semaphore_path(given, "Wait"), f"pSubmits[{given.batch}]"
    if is_version_2 := "pWaitSemaphoreInfos" in given.args:
        field, mask = f"{path}.stageMask", stages(given.args["pWaitSemaphoreInfos"][given.position]["stageMask"])
    else:
        masks = each(given.args, "pWaitDstStageMask")
        field = f"{batch}.pWaitDstStageMask[{given.position}]"
        mask = stages(masks[given.position]) if masks else ALL_COMMANDS
    can_go = wait.semaphore.is_timeline or all(signal.given for signal in wait.signals or ())
    sides, fields = (Masks(()), Masks(mask)), (Fields(), Fields(field))
    is_fixed = wait.semaphore.is_shared or len(wait.signals or ()) != 1
    return Stated("wait", given.call, path, sides, fields, is_version_2, can_go, is_fixed, about=wait)


def semaphore_path(given: Given, kind: str) -> str:
    array = f"p{kind}SemaphoreInfos" if f"p{kind}SemaphoreInfos" in given.args else f"p{kind}Semaphores"
    return f"pSubmits[{given.batch}].{array}[{given.position}]"


def _dependency(dependency: Dependency) -> Stated:
    given = dependency.given
    assert given
    path = f"pCreateInfo.pDependencies[{given.position}]"
    holder, place = next(
        (
            (link, path + ".pNext" * depth)
            for depth, link in enumerate(chain(given.args), 1)
            if word(link.get("sType", ""), "STRUCTURE_TYPE") == "MEMORY_BARRIER_2"
        ),
        (given.args, path),
    )
    masks, fields = _sides(holder, place)
    return Stated(
        "dependency",
        given.call,
        path,
        masks,
        fields,
        is_version_2=holder is not given.args,
        is_fixed=_names_the_host(masks) or bool(number(given.args.get("viewOffset"))),
        is_by_region=dependency.by_region and is_local(dependency.first, dependency.second),
        about=dependency,
    )


def subpass_name(subpass: int) -> str:
    return "outside" if subpass == EXTERNAL else f"subpass {subpass}"


def _sides(holder: Args, path: str) -> tuple[tuple[Masks, Masks], tuple[Fields, Fields]]:
    first, second = (Masks(stages(holder[f"{s}StageMask"]), accesses(holder[f"{s}AccessMask"])) for s in ("src", "dst"))
    src, dst = (
        Fields(f"{path}.{side}StageMask", ((f"{path}.{side}AccessMask", masks.access),))
        for side, masks in (("src", first), ("dst", second))
    )
    return (first, second), (src, dst)


def _names_the_host(masks: tuple[Masks, Masks]) -> bool:
    return any(HOST in side.stages for side in masks)
