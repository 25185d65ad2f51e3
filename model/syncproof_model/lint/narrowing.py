"""The smallest masks with which a dependency still does its job."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from functools import lru_cache, reduce
from operator import or_
from typing import NamedTuple

from ..fast.bits import KIND_BIT
from ..tables.accesses import can_make
from ..tables.names import Mask
from ..tables.stages import named_stages
from .chains import FOLLOWS, STAGE_BIT, Point, Side, barrier_side, semaphore_side
from .proofs import Proofs


class Masks(NamedTuple):
    stages: Mask
    access: Mask = ()


class Narrower:
    """Narrows one side of some sites that share their stage masks."""

    def __init__(
        self, proofs: Proofs, sites: Sequence[Hashable], spell: Callable[[Masks], Masks], used_stages: frozenset[str]
    ) -> None:
        """`spell` puts single names into those that the sites may use, and leaves out the rest."""
        self._proofs, self._sites, self._spell, self._used_stages = proofs, sites, spell, used_stages

    def wait(self, stages: Mask) -> Mask:
        """Any stage would meet an `after`, but it stands for something that the graph does not show: leave it."""
        if any(end.stage == FOLLOWS for end in self._ends(source=False)):
            return stages
        return self.semaphore(stages)

    def semaphore(self, stages: Mask) -> Mask:
        return self._narrow(Masks(stages), lambda m: [semaphore_side(m.stages, source=False)], source=False).stages

    def barrier(self, given: Masks, *, source: bool) -> Masks:
        return self._narrow(given, lambda m: [barrier_side(*m, source=source)] * len(self._sites), source=source)

    def stages(self, given: Mask, accesses: Sequence[Mask], *, source: bool) -> Mask:
        """Each site keeps those of its `accesses` that the stages can make."""

        def sides_of(masks: Masks) -> list[Side]:
            return [barrier_side(masks.stages, made_by(masks.stages, each), source=source) for each in accesses]

        return self._narrow(Masks(given), sides_of, source=source).stages

    def _narrow(self, given: Masks, sides_of: Callable[[Masks], list[Side]], *, source: bool) -> Masks:
        """First spell the masks in the single names that the sites' chains join, then drop each name that can go."""
        masks = given

        def attempt(stages: Mask, access: Mask) -> bool:
            nonlocal masks
            wanted = Masks(stages, made_by(stages, access))
            if wanted == masks:
                return True
            sides = sides_of(wanted)
            smaller = {
                site: (side, self._proofs.sides(site)[1]) if source else (self._proofs.sides(site)[0], side)
                for site, side in zip(self._sites, sides, strict=True)
            }
            if allowed := all(map(Side.is_within, sides, sides_of(masks))) and self._proofs.weaken(smaller):
                masks = wanted
            return allowed

        widest = Side(*(reduce(or_, bits) for bits in zip(*sides_of(given), strict=True)))
        for stages, access in self._respellings(given, widest, list(self._ends(source=source))):
            if attempt(stages, access if given.access else ()):
                break
        for name in masks.access:
            attempt(masks.stages, _without(masks.access, name))
        for name in masks.stages:
            attempt(_without(masks.stages, name), masks.access)
        return given if sides_of(masks) == sides_of(given) else masks

    def _ends(self, *, source: bool) -> Iterator[Point]:
        for site in self._sites:
            for need in self._proofs.relying_on(site):
                yield need.earlier if source else need.later

    def _respellings(self, given: Masks, side: Side, ends: Iterable[Point]) -> Iterator[Masks]:
        """The tightest first. A chain may pass through a stage that neither of its ends runs in."""
        stages, access = _names(
            side, reduce(or_, (end.stage for end in ends), 0), reduce(or_, (e.kind for e in ends), 0)
        )
        for wanted in (stages, tuple(sorted(self._used_stages & named_stages(given.stages)))):
            yield self._spell(Masks(wanted, access))
        yield Masks(given.stages, self._spell(Masks((), access)).access)


@lru_cache(maxsize=4096)
def _names(side: Side, stages: int, kinds: int) -> Masks:
    """The names of those `stages` and `kinds` that lie within `side`. Barrier writes have no stage to name."""
    wanted = [kind for kind, bit in KIND_BIT.items() if bit & kinds & side.kinds]
    ordered = [stage for stage, bit in list(STAGE_BIT.items())[1:] if bit & stages & side.stages]
    return Masks(tuple(sorted({*ordered, *(stage for stage, _ in wanted)})), tuple(sorted({a for _, a in wanted})))


@lru_cache(maxsize=4096)
def made_by(stages: Mask, access: Mask) -> Mask:
    return tuple(name for name in access if stages and can_make(stages, name))


def _without(mask: Mask, name: str) -> Mask:
    return tuple(other for other in mask if other != name)
