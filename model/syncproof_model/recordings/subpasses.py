"""A render pass object, worked out once: its dependencies, the implicit ones too, and its automatic transitions."""

from itertools import pairwise
from typing import NamedTuple

from msgspec import Struct

from ..tables.layouts import allows
from ..tables.names import Mask
from ..trace.scopes import Scope, destination, source
from .resources import planes_of
from .steps import Given, Nonsense, Step
from .values import EXTERNAL, UNUSED, Args, accesses, chained, each, has, layout, stages, word

Layouts = dict[str, str]
"""By aspect."""

_WRITES = "COLOR_ATTACHMENT_WRITE", "DEPTH_STENCIL_ATTACHMENT_WRITE"
IMPLICIT_ACCESSES = ("INPUT_ATTACHMENT_READ", "COLOR_ATTACHMENT_READ", "DEPTH_STENCIL_ATTACHMENT_READ", *_WRITES)


BY_REGION = "a dependency by region is taken to order a fragment shader's accesses to other regions too"
_FRAMEBUFFER = {"FRAGMENT_SHADER", "EARLY_FRAGMENT_TESTS", "LATE_FRAGMENT_TESTS", "COLOR_ATTACHMENT_OUTPUT"}


def is_local(first: Scope, second: Scope) -> bool:
    """Whether being by region could matter (`synchronization-framebuffer-regions`). It cannot for attachments."""
    kinds = first.kinds | second.kinds
    in_shader = any(stage == "FRAGMENT_SHADER" and access.startswith("SHADER") for stage, access in kinds)
    return in_shader and not first.stages.isdisjoint(_FRAMEBUFFER) and second.stages <= _FRAMEBUFFER


class Attachment(NamedTuple):
    initial: Layouts
    final: Layouts
    load: dict[str, str]
    store: dict[str, str]


class Subpass(NamedTuple):
    uses: dict[int, Layouts]
    """By attachment."""
    colors: list[int | None]
    depth: int | None
    resolves: list[tuple[int, int, tuple[str, ...]]]
    """From, to, and which aspects."""
    shading_rate: int | None
    views: int
    inputs: set[int]
    preserves: set[int]


class Dependency(Struct, eq=False):
    src: int
    dst: int
    first: Scope
    second: Scope
    by_region: bool = False
    given: Given | None = None
    """None for an implicit one."""


class Transitions(Struct, eq=False):
    """Automatic transitions that follow and precede the same dependencies (`renderpass-layout-transitions`)."""

    at: int
    """The subpass that they come before, or the number of subpasses for the end."""
    after: tuple[Dependency, ...]
    before: tuple[Dependency, ...]
    changes: list[tuple[int, str, str, str]]
    """Attachment, aspect, old layout and new."""


class RenderPass:
    def __init__(self, info: Args, call: Step) -> None:
        self.attachments = [_attachment(given) for given in each(info, "pAttachments")]
        views = each(chained(info, "RENDER_PASS_MULTIVIEW_CREATE_INFO"), "pViewMasks")
        self.subpasses = [
            self._subpass(given, views[n] if views else 0) for n, given in enumerate(each(info, "pSubpasses"))
        ]
        density = chained(info, "RENDER_PASS_FRAGMENT_DENSITY_MAP_CREATE_INFO").get("fragmentDensityMapAttachment")
        self.density_map = self._index(density)
        given = [_dependency(dependency, len(self.subpasses)) for dependency in each(info, "pDependencies")]
        for position, dependency in enumerate(given):
            dependency.given = Given(call, info["pDependencies"][position], position)
        if not self.subpasses:
            raise Nonsense("call.range", "makes a render pass with no subpass", "Give it one.")
        self.self_dependencies = [dependency for dependency in given if dependency.src == dependency.dst]
        self.dependencies = [dependency for dependency in given if dependency.src != dependency.dst]
        self.has_local = any(each.by_region and is_local(each.first, each.second) for each in self.dependencies)
        offsets = each(chained(info, "RENDER_PASS_MULTIVIEW_CREATE_INFO"), "pViewOffsets")
        self.has_view_offsets = any(offsets) or any(each.get("viewOffset") for each in info.get("pDependencies") or ())
        self.unpreserved = self._unpreserved()
        self._explicit = {(dependency.src, dependency.dst) for dependency in given}
        self._implicit: set[tuple[int, int]] = set()
        changes = [
            change
            for n, each in enumerate(self.attachments)
            for aspect in each.initial
            for change in self._changes(n, aspect)
        ]
        alike: dict[object, Transitions] = {}
        for at, users, earlier, later, change in changes:
            after, before = self._around(users, earlier, later)
            alike.setdefault((at, after, before), Transitions(at, after, before, [])).changes.append(change)
        self.transitions = list(alike.values())
        self.has_branches = bool(len(self.subpasses) > 1 or given or self.transitions)

    def _unpreserved(self) -> list[tuple[int, int, int]]:
        """An attachment, a subpass that lets it go, and a later user (`renderpass-attachment-contents`)."""
        rendered = {n for s in self.subpasses for n in (*s.colors, s.depth, *(new for _, new, _ in s.resolves))}
        sources: dict[int, set[int]] = {}
        for dependency in self.dependencies:
            if EXTERNAL not in (dependency.src, dependency.dst):
                sources.setdefault(dependency.dst, set()).add(dependency.src)
        lost: list[dict[int, int]] = []
        found = []
        for number, subpass in enumerate(self.subpasses):
            before = sorted(sources.get(number, ()))
            gone = {attachment: where for n in before for attachment, where in lost[n].items()}
            found += [(attachment, gone.pop(attachment), number) for attachment in subpass.uses if attachment in gone]
            held = {
                attachment for n in before for attachment in (*self.subpasses[n].uses, *self.subpasses[n].preserves)
            }
            lost.append(dict.fromkeys((held & rendered) - subpass.uses.keys() - subpass.preserves, number) | gone)
        return found

    def _changes(
        self, number: int, aspect: str
    ) -> list[tuple[int, list[int], list[int], list[int], tuple[int, str, str, str]]]:
        """Each with its place, all subpasses that use the attachment, and those that use its old and its new layout."""
        attachment, runs = self.attachments[number], list[tuple[str, list[int]]]()
        users = [n for n, subpass in enumerate(self.subpasses) if number in subpass.uses]
        for user in users:
            wanted = self.subpasses[user].uses[number][aspect]
            if runs and (runs[-1][0] == wanted or all(_is_read_only(name, aspect) for name in (runs[-1][0], wanted))):
                runs[-1][1].append(user)
            else:
                runs.append((wanted, [user]))
        changes = []
        for (old, earlier), (new, later) in pairwise(
            [(attachment.initial[aspect], []), *runs, (attachment.final[aspect], [])]
        ):
            if old != new:
                changes.append(
                    (later[0] if later else len(self.subpasses), users, earlier, later, (number, aspect, old, new))
                )
                if later and not earlier:
                    self._imply(EXTERNAL, later[0], source(()), destination(("ALL_COMMANDS",), IMPLICIT_ACCESSES))
                elif earlier and not later:
                    self._imply(earlier[-1], EXTERNAL, source(("ALL_COMMANDS",), _WRITES), destination(()))
        return changes

    def _imply(self, src: int, dst: int, first: Scope, second: Scope) -> None:
        """`renderpass-implicit-dependencies`."""
        if (src, dst) not in self._explicit | self._implicit:
            self._implicit.add((src, dst))
            self.dependencies.append(Dependency(src, dst, first, second))

    def _around(
        self, users: list[int], earlier: list[int], later: list[int]
    ) -> tuple[tuple[Dependency, ...], tuple[Dependency, ...]]:
        """The dependencies that a transition follows and precedes. If no subpass uses it, any will do."""
        users = users or list(range(len(self.subpasses)))
        return (
            tuple(
                d for d in self.dependencies if (d.src in earlier if earlier else d.src == EXTERNAL and d.dst in users)
            ),
            tuple(d for d in self.dependencies if (d.dst in later if later else d.dst == EXTERNAL and d.src in users)),
        )

    def _subpass(self, given: Args, views: int) -> Subpass:
        uses: dict[int, Layouts] = {}

        def use(reference: Args | None) -> int | None:
            if (number := self._index(reference)) is not None and reference:
                stencil = chained(reference, "ATTACHMENT_REFERENCE_STENCIL_LAYOUT").get("stencilLayout")
                uses[number] = _layouts(self.attachments[number].initial, reference["layout"], stencil)
            return number

        inputs = {number for reference in each(given, "pInputAttachments") if (number := use(reference)) is not None}
        colors, depth = (
            [use(reference) for reference in each(given, "pColorAttachments")],
            use(given.get("pDepthStencilAttachment")),
        )
        pairs: list[tuple[int | None, int | None, tuple[str, ...]]] = [
            (color, use(target), ("COLOR",))
            for color, target in zip(colors, each(given, "pResolveAttachments"), strict=False)
        ]
        if tests := chained(given, "SUBPASS_DESCRIPTION_DEPTH_STENCIL_RESOLVE"):
            aspects = tuple(
                a for a in ("DEPTH", "STENCIL") if tests[f"{a.lower()}ResolveMode"] != "VK_RESOLVE_MODE_NONE"
            )
            pairs.append((depth, use(tests.get("pDepthStencilResolveAttachment")), aspects))
        rate = use(chained(given, "FRAGMENT_SHADING_RATE_ATTACHMENT_INFO").get("pFragmentShadingRateAttachment"))
        resolves = [(old, new, aspects) for old, new, aspects in pairs if old is not None and new is not None]
        preserves = set(each(given, "pPreserveAttachments"))
        return Subpass(uses, colors, depth, resolves, rate, given.get("viewMask", views), inputs, preserves)

    def _index(self, reference: Args | None) -> int | None:
        if not reference or reference["attachment"] == UNUSED:
            return None
        if reference["attachment"] not in range(len(self.attachments)):
            raise Nonsense(
                "call.range", "names an attachment that the render pass does not have", "Name one that it has."
            )
        return int(reference["attachment"])


def _attachment(given: Args) -> Attachment:
    aspects = dict.fromkeys(plane.aspect for plane in planes_of(given["format"]))
    stencil = chained(given, "ATTACHMENT_DESCRIPTION_STENCIL_LAYOUT")

    def operations(kind: str) -> dict[str, str]:
        names = {aspect: f"stencil{kind}Op" if aspect == "STENCIL" else f"{kind.lower()}Op" for aspect in aspects}
        return {aspect: word(given[name], f"ATTACHMENT_{kind.upper()}_OP") for aspect, name in names.items()}

    initial = _layouts(aspects, given["initialLayout"], stencil.get("stencilInitialLayout"))
    final = _layouts(aspects, given["finalLayout"], stencil.get("stencilFinalLayout"))
    return Attachment(initial, final, operations("Load"), operations("Store"))


def _layouts(aspects: dict[str, None] | Layouts, given: str, stencil: str | None) -> Layouts:
    return {aspect: layout(stencil if stencil and aspect == "STENCIL" else given) for aspect in aspects}


def _dependency(given: Args, subpasses: int) -> Dependency:
    src, dst = given["srcSubpass"], given["dstSubpass"]
    known = [*range(subpasses), EXTERNAL]
    if src not in known or dst not in known or (src > dst and src != EXTERNAL) or src == dst == EXTERNAL:
        raise Nonsense(
            "call.range", "has a dependency that leads backwards or to no subpass", "Name subpasses in rising order."
        )
    masks = chained(given, "MEMORY_BARRIER_2") or given
    sides: list[tuple[Mask, Mask]] = [
        (stages(masks[f"{s}StageMask"]), accesses(masks[f"{s}AccessMask"])) for s in ("src", "dst")
    ]
    return Dependency(
        src, dst, source(*sides[0]), destination(*sides[1]), has(given["dependencyFlags"], "DEPENDENCY_BY_REGION_BIT")
    )


def _is_read_only(name: str, aspect: str) -> bool:
    return not any(allows(name, aspect, (write,)) for write in _WRITES)
