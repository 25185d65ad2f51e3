"""How often each feature appears in one graph."""

from typing import NamedTuple

from syncproof_model.documents.graph import ResourceKind

from ..choices import Choices
from ..features import Features


class Style(NamedTuple):
    """The numbers are chances in per cent."""

    features: Features
    kinds: tuple[ResourceKind, ...]
    most_resources: int
    lasting: int
    """A resource is not transient."""
    shared: int
    final: int
    phased: bool
    """Each resource is used in one stretch of the list only, so that transients can share memory."""
    writes: int
    ranged: int
    further_use: int
    named_layout: int
    partial: int
    concurrent: int
    pinned: int
    after: int


_MIXES: tuple[tuple[ResourceKind, ...], ...] = (
    ("buffer",),
    ("image",),
    ("buffer", "image"),
    ("buffer", "image", "image"),
    ("buffer", "buffer", "image", "image", "acceleration_structure", "domain"),
    ("buffer", "image", "acceleration_structure", "domain"),
)


def style(choices: Choices, features: Features, *, aliased: bool) -> Style:
    def rate(allowed: bool, *rates: int) -> int:
        return choices.pick(rates) if allowed else 0

    allowed = {
        "buffer": True,
        "image": features.images,
        "acceleration_structure": features.acceleration_structures,
        "domain": features.domains,
    }
    phased = choices.chance(80 if aliased else 12)
    return Style(
        features=features,
        kinds=tuple(kind for kind in choices.pick(_MIXES) if allowed[kind]) or ("buffer",),
        most_resources=6 if phased else choices.pick((1, 2, 3, 5)),
        lasting=rate(True, 0, 20) if phased else rate(True, 0, 40, 40, 90),
        shared=rate(features.concurrent_sharing, 0, 0, 30, 90),
        final=rate(features.finals, 0, 40, 80),
        phased=phased,
        writes=rate(True, 50, 15, 30, 40, 75),
        ranged=rate(True, 0, 40, 70, 95),
        further_use=rate(True, 0, 30, 55),
        named_layout=rate(features.named_layouts, 0, 0, 25, 70),
        partial=rate(features.partial_writes, 0, 15, 50),
        concurrent=rate(features.concurrent_uses, 0, 0, 25, 70),
        pinned=rate(features.pins, 0, 40, 100, 100),
        after=rate(features.after, 0, 0, 15, 40),
    )
