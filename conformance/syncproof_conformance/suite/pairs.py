"""Two tasks that use one resource, in every way: access, access, range relation, queue relation and sharing.

One graph holds all the variants of one pair of accesses, each on a resource of its own. Each variant's first task is
`after` the second task of the variant before, so no barrier or wait that one variant needs can serve another.
"""

from collections.abc import Iterator
from itertools import product
from typing import NamedTuple

from msgspec.structs import asdict, replace

from syncproof_fuzz.features import CONTRACT, Features
from syncproof_fuzz.generate.roles import Role
from syncproof_model.documents import TOPOLOGIES, Graph, Initial, Region, Resource, Task, Topology, Use
from syncproof_model.documents.ranges import aspects_of
from syncproof_model.tables.layouts import GENERAL

from ..subjects import SUBJECTS, Sharing, uses_of

QueueRelations = dict[str, tuple[str | None, str | None]]
"""The queues that the first and the second task are pinned to, by the name of their relation."""

_BYTE_RELATIONS = {
    "inside": (Region(), Region(bytes=(256, 256))),
    "around": (Region(bytes=(256, 256)), Region()),
    "overlapping": (Region(bytes=(0, 260)), Region(bytes=(256, 256))),
    "adjacent": (Region(bytes=(0, 256)), Region(bytes=(256, 256))),
}
_SUBRESOURCE_RELATIONS = {
    "inside": (Region(), Region(mips=(1, 1))),
    "around": (Region(layers=(1, 1)), Region()),
    "overlapping": (Region(mips=(0, 2), layers=(0, 2)), Region(mips=(1, 2), layers=(1, 2))),
    "adjacent": (Region(mips=(0, 1)), Region(mips=(1, 1))),
}
_ASPECT_RELATIONS = {"other-aspect": (Region(aspects=("DEPTH",)), Region(aspects=("STENCIL",)))}

_GFX0, _GFX1 = TOPOLOGIES["same-family"].queues
_FOUR_QUEUES = Topology((_GFX0, _GFX1, *TOPOLOGIES["discrete"].queues[1:]))
_TWO_GRAPHICS_FAMILIES = Topology((_GFX0, replace(_GFX1, family=1)))
_SPECIALIST = {"compute": "comp0", "transfer": "copy0"}


class Pair(NamedTuple):
    subject: str
    first: Role
    second: Role

    @property
    def name(self) -> str:
        return "/".join(
            [self.subject, *(f"{role.stage}.{'+'.join(role.access)}" for role in (self.first, self.second))]
        )


def all_pairs() -> Iterator[Pair]:
    for subject in (name for name in SUBJECTS if name != "domain"):
        yield from (Pair(subject, *both) for both in product(uses_of(subject, CONTRACT).values(), repeat=2))


def graphs_of(pair: Pair, features: Features) -> Iterator[tuple[Graph, Topology]]:
    """The variants of `pair` that `features` allow: in one graph for each topology, or without `after`, in one each."""
    for topology, queue_relations in _queue_relations(pair, features).items():
        variants = list(_variants(pair, queue_relations, features))
        if variants and features.allows(variants[0], topology):
            yield from (
                (graph, topology) for graph in ([_chained(variants, pair.name)] if features.after else variants)
            )


def _variants(pair: Pair, queue_relations: QueueRelations, features: Features) -> Iterator[Graph]:
    subject = SUBJECTS[pair.subject]
    if features.imports:  # so that even a first read has contents to lose
        subject = replace(subject, lifetime="imported", initial=Initial(GENERAL if subject.format else None))
    sharings: list[Sharing] = ["exclusive", "concurrent"]
    sharings = [sharing for sharing in sharings if getattr(features, f"{sharing}_sharing")]
    axes = _range_relations(subject, features).items(), queue_relations.items(), sharings
    for (ranges, regions), (queues, pins), sharing in product(*axes):
        name = f"{ranges}.{queues}.{sharing}"
        tasks = (
            Task(f"{name}.{turn}", (Use(name, role.stage, role.access, **asdict(region)),), (role.need,), queue=pin)
            for turn, role, region, pin in zip(("first", "second"), pair[1:], regions, pins, strict=True)
        )
        yield Graph((replace(subject, id=name, sharing=sharing),), tuple(tasks), f"{pair.name}/{name}")


def _range_relations(subject: Resource, features: Features) -> dict[str, tuple[Region, Region]]:
    relations = {"whole": (Region(), Region())}
    if subject.kind == "buffer" and features.buffer_ranges:
        relations |= _BYTE_RELATIONS
    if subject.kind == "image" and features.image_ranges:
        relations |= _SUBRESOURCE_RELATIONS | (
            _ASPECT_RELATIONS if features.aspects and len(aspects_of(subject)) > 1 else {}
        )
    return relations


def _queue_relations(pair: Pair, features: Features) -> dict[Topology, QueueRelations]:
    """Few devices have two graphics families, so only the pairs that need them get a topology with them."""
    if not features.many_graphics_queues:
        return _with_one_graphics_queue(pair, features)
    topology = _FOUR_QUEUES if features.many_families else TOPOLOGIES["same-family"]
    if not (features.pins and features.many_queues):
        return {topology if features.many_queues else TOPOLOGIES["single"]: {"unpinned": (None, None)}}
    relations: QueueRelations = {"one-queue": ("gfx0", "gfx0"), "one-family": ("gfx0", "gfx1")}
    if not features.many_families:
        return {topology: relations}
    if pair.first.need == pair.second.need == "graphics":
        return {topology: relations, _TWO_GRAPHICS_FAMILIES: {"to-another-family": ("gfx0", "gfx1")}}
    return {topology: relations | _with_specialists(pair)}


def _with_one_graphics_queue(pair: Pair, features: Features) -> dict[Topology, QueueRelations]:
    if not (features.pins and features.many_queues and features.many_families):
        return {TOPOLOGIES["single"]: {"unpinned": (None, None)}}
    return {TOPOLOGIES["discrete"]: {"one-queue": ("gfx0", "gfx0"), **_with_specialists(pair)}}


def _with_specialists(pair: Pair) -> QueueRelations:
    relations: QueueRelations = {}
    if pair.first.need in _SPECIALIST:
        relations["from-another-family"] = _SPECIALIST[pair.first.need], "gfx0"
    if pair.second.need in _SPECIALIST:
        relations["to-another-family"] = "gfx0", _SPECIALIST[pair.second.need]
    return relations


def _chained(variants: list[Graph], name: str) -> Graph:
    tasks: list[Task] = []
    for variant in variants:
        first, second = variant.tasks
        tasks += [replace(first, after=(tasks[-1].id,)) if tasks else first, second]
    return Graph(tuple(variant.resources[0] for variant in variants), tuple(tasks), name)
