"""From the indices of accesses to the bytes and texels that they cover."""

from collections import defaultdict
from typing import NamedTuple, TypeAlias

from syncproof_model.documents.ranges import Span, Spans, merge_spans

from ..results import Mode
from .forms import Facts, Form, Range, hull

Key: TypeAlias = tuple[int, int, Mode]
"""A set, a binding and a mode."""
Box: TypeAlias = tuple[Range, Range, Range, Range]
"""Texels along x, y and z, and layers."""


class Footprints(NamedTuple):
    """None is any byte or texel, and what is left out is none."""

    bytes: dict[Key, Spans | None]
    """From the start of the bound range."""
    texels: dict[Key, tuple[Box, ...] | None]
    """Of the first mip of a view."""
    at_own_pixel: frozenset[Key]
    """Where a fragment shader's x and y are always those of its fragment."""
    at_slots: frozenset[Key]
    """Where each access has an index that comes from an atomic counter."""


MOST_SPANS, _MOST_BOXES = 1024, 16
"""Of one footprint. Beyond that, gaps are filled in."""

_Strides: TypeAlias = tuple[tuple[int, int], ...]
"""Each with how many times it may be taken."""


class Gathered:
    def __init__(self) -> None:
        self._rows: defaultdict[Key, defaultdict[_Strides, set[Span]]]
        self._rows = defaultdict(lambda: defaultdict(set))
        self._boxes: defaultdict[Key, set[Box]] = defaultdict(set)
        self._lost: set[Key] = set()
        self._elsewhere: set[Key] = set()
        self._at_slots: dict[Key, bool] = {}

    def add(self, key: Key, facts: Facts, offset: Form, size: int) -> None:
        parts = facts.parts(offset.terms)
        first = offset.constant + sum(factor * (low if factor > 0 else high) for factor, low, high in parts)
        strides = tuple(sorted((abs(factor), high - low) for factor, low, high in parts if low < high))
        self._rows[key][strides].add((first, first + size))

    def add_box(self, key: Key, box: Box, *, is_own_pixel: bool) -> None:
        self._boxes[key].add(box)
        if not is_own_pixel:
            self._elsewhere.add(key)

    def note_slot(self, key: Key, *, at_slot: bool) -> None:
        self._at_slots[key] = at_slot and self._at_slots.get(key, True)

    def lose(self, key: Key) -> None:
        self._lost.add(key)

    def footprints(self) -> Footprints:
        own = frozenset(self._boxes.keys() - self._lost - self._elsewhere)
        at_slots = frozenset(key for key, always in self._at_slots.items() if always)
        found = Footprints(dict.fromkeys(self._lost), dict.fromkeys(self._lost), own, at_slots)
        for key in self._rows.keys() - self._lost:
            spans: Spans = ()
            for strides, rows in self._rows[key].items():
                spans = tuple(merge_spans((*spans, *_repeated(tuple(merge_spans(rows)), strides))))
                spans = spans if len(spans) <= MOST_SPANS else _hull(spans)
            found.bytes[key] = spans
        for key in self._boxes.keys() - self._lost:
            x, y, z, layers = map(hull, zip(*self._boxes[key], strict=True))
            found.texels[key] = (
                tuple(self._boxes[key]) if len(self._boxes[key]) <= _MOST_BOXES else ((x, y, z, layers),)
            )
        return found


def _repeated(spans: Spans, strides: _Strides) -> Spans:
    for stride, times in strides:
        if len(spans) * (times + 1) > MOST_SPANS:
            spans = _hull(spans)
        (first, end), *others = spans
        if not others and (stride <= end - first or times >= MOST_SPANS):
            spans = ((first, end + stride * times),)
        else:
            spans = tuple(merge_spans((a + n * stride, b + n * stride) for n in range(times + 1) for a, b in spans))
    return spans


def _hull(spans: Spans) -> Spans:
    return ((spans[0][0], spans[-1][1]),)
