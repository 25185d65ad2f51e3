"""Pass 1: cut the resources into atoms, and turn each task's uses into claims that do not overlap.

An atom is a stretch of cells that no use, import or aspect divides. Atoms are numbered across all resources, so every
later pass works on small intervals of one number line, whatever the sizes in bytes.
"""

from bisect import bisect_left
from collections.abc import Sequence
from functools import reduce
from itertools import pairwise

import msgspec

from syncproof_model.documents import Mode, Region, ResolvedGraph, ResolvedUse, Resource
from syncproof_model.documents.ranges import Span, aspect_at, spans_of
from syncproof_model.documents.resources import has_owner, starts_of
from syncproof_model.tables.layouts import UNDEFINED, for_aspect

from .layouts import choose_layouts, has_alternatives, layout_of_piece, shared_layout
from .options import LayoutPolicy
from .usage import Usage, combine, usage_of


class Copy(msgspec.Struct, frozen=True, eq=False, gc=False):
    """The memory of a resource. A double-buffered resource has two, which are cut alike."""

    resource: Resource
    index: int
    """The resource's position in the graph."""
    previous: bool
    has_owner: bool
    first: int
    """Its first atom."""
    cuts: list[int]
    """The cell at which each atom starts, and the end of the last."""

    @property
    def end(self) -> int:
        return self.first + len(self.cuts) - 1

    def atoms(self, span: Span) -> Span:
        return self.first + bisect_left(self.cuts, span[0]), self.first + bisect_left(self.cuts, span[1])

    def cells(self, start: int, end: int) -> Span:
        return self.cuts[start - self.first], self.cuts[end - self.first]

    def aspect_at(self, atom: int) -> str:
        return aspect_at(self.resource, self.cuts[atom - self.first])

    def same_layout(self, atom: int, first: str, second: str) -> bool:
        """A layout can have several spellings, depending on the aspect."""
        if first in (second, UNDEFINED):
            return first == second
        return for_aspect(first, self.aspect_at(atom)) == for_aspect(second, self.aspect_at(atom))

    def planes(self) -> list[Span]:
        """Its atoms, aspect by aspect."""
        return [self.atoms(span) for span in spans_of(self.resource, Region())]


Claim = tuple[Copy, int, int, Usage]
"""A task's usage of a half-open range of atoms."""


class Claims(msgspec.Struct, frozen=True):
    of_task: list[list[Claim]]
    copies: list[Copy]
    """The current copy of each resource, in the graph's order."""
    previous: dict[int, Copy]
    """The other copy of each double-buffered resource, by the resource's position."""
    atom_count: int
    flexible: set[int]
    """The images that may turn out to be in a layout which serves a claim as well as the planned one."""

    def all_copies(self) -> list[Copy]:
        return [*self.copies, *self.previous.values()]

    def twin(self, copy: Copy) -> Copy:
        """The copy whose place this one takes in the next frame: itself, unless it is double-buffered."""
        return self.copies[copy.index] if copy.previous else self.previous.get(copy.index, copy)


def find_claims(graph: ResolvedGraph, policy: LayoutPolicy) -> Claims:
    """Tasks that declare the same use share one object for it, so each distinct use is converted once."""
    uses_of: list[dict[int, ResolvedUse]] = [{} for _ in graph.resources]
    for uses in graph.uses:
        for use in uses:
            uses_of[use.resource][id(use)] = use

    copies: list[Copy] = []
    previous: dict[int, Copy] = {}
    claims_of: dict[int, list[Claim]] = {}
    flexible: set[int] = set()
    atom_count = 0
    for index, resource in enumerate(graph.resources):
        distinct = list(uses_of[index].values())
        cuts = _cuts(resource, distinct)
        copies.append(Copy(resource, index, False, has_owner(resource), atom_count, cuts))
        atom_count += len(cuts) - 1
        if resource.lifetime == "double_buffered":
            previous[index] = Copy(resource, index, True, has_owner(resource), atom_count, cuts)
            atom_count += len(cuts) - 1
        atom_at = {cell: atom for atom, cell in enumerate(cuts)}
        layouts = {}
        if resource.format:
            layouts = choose_layouts(modes := frozenset([use.mode for use in distinct]), policy)
            if resource.initial or resource.final or has_alternatives(modes):
                flexible.add(index)
        for use in distinct:
            copy = previous[index] if use.previous else copies[index]
            usage = usage_of(use.mode, layouts.get(use.mode))
            claims = claims_of[id(use)] = []
            for start, end in use.spans:
                claims.append((copy, copy.first + atom_at[start], copy.first + atom_at[end], usage))

    of_task = []
    for uses in graph.uses:
        claims, used = [], set()
        for use in uses:
            claims += claims_of[id(use)]
            used.add(use.resource)
        if len(used) < len(uses):
            planned = {(claim[0], claim[3].layout) for claim in claims}
            claims = _without_overlaps(uses, claims_of)
            flexible.update(copy.index for copy, _, _, usage in claims if (copy, usage.layout) not in planned)
        of_task.append(claims)
    return Claims(of_task, copies, previous, atom_count, flexible if policy == "fewest" else set())


def _cuts(resource: Resource, uses: Sequence[ResolvedUse]) -> list[int]:
    cuts = {cell for use in uses for span in use.spans for cell in span}
    for span in spans_of(resource, Region()):
        cuts.update(span)
    if resource.initial:
        cuts.update(cell for start in starts_of(resource) for span in start.spans for cell in span)
    return sorted(cuts)


def _without_overlaps(uses: Sequence[ResolvedUse], claims_of: dict[int, list[Claim]]) -> list[Claim]:
    """The claims of a task that uses a resource several times."""
    by_copy: dict[Copy, list[tuple[Claim, Mode]]] = {}
    for use in uses:
        for claim in claims_of[id(use)]:
            by_copy.setdefault(claim[0], []).append((claim, use.mode))
    disjoint = []
    for copy, found in by_copy.items():
        claims = [claim for claim, _ in found]
        if len(claims) > 1 and any(a[1] > b[0] for a, b in pairwise(sorted([claim[1:3] for claim in claims]))):
            claims = _overlay(copy, found)
        disjoint += claims
    return disjoint


def _overlay(copy: Copy, found: list[tuple[Claim, Mode]]) -> list[Claim]:
    """Where claims overlap they become one usage, in one layout."""
    pieces = _pieces(found)
    planned = {mode: claim[3].layout for claim, mode in found}
    # An image view has one layout, so a use that must change it for one of its pieces changes it for all.
    disputed: dict[Mode, None] = {}
    while more := [
        mode
        for _, _, modes in pieces
        if any(mode in disputed or planned[mode] != planned[modes[0]] for mode in modes)
        for mode in modes
        if mode not in disputed
    ]:
        disputed |= dict.fromkeys(more)

    claims: list[Claim] = []
    for start, end, modes in pieces:
        layout = planned[modes[0]]
        if modes[0] in disputed:
            layout = layout_of_piece(modes, copy.aspect_at(start), shared_layout(disputed))
        claims.append((copy, start, end, reduce(combine, [usage_of(mode, layout) for mode in modes])))
    return claims


def _pieces(found: list[tuple[Claim, Mode]]) -> list[tuple[int, int, list[Mode]]]:
    """The ranges between the edges of the claims, each with the modes that cover it."""
    changes: dict[int, list[tuple[Mode, int]]] = {}
    for (_, start, end, _), mode in found:
        changes.setdefault(start, []).append((mode, 1))
        changes.setdefault(end, []).append((mode, -1))
    pieces = []
    depth: dict[Mode, int] = {}
    for start, end in pairwise(sorted(changes)):
        for mode, change in changes[start]:
            depth[mode] = depth.get(mode, 0) + change
        if modes := [mode for mode, count in depth.items() if count]:
            pieces.append((start, end, modes))
    return pieces
