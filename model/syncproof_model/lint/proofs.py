"""One chain for each need, so that weakening a dependency puts in doubt only the needs whose chains pass through it."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from math import inf
from typing import TypeVar

from .chains import TRACK, Link, Need, Point, Side, find_chain, still_meets, tail_for
from .recording import Recording

_CHAINS_TRIED = 8
_MOST_CHECKS = 32
_COST_OF_A_TRY = 20

T = TypeVar("T")
Sides = tuple[Side, Side]
NO_SIDES = Side(), Side()


class Proofs:
    def __init__(self, recording: Recording, effort: float = inf) -> None:
        """`effort` is how many links may be looked at, in all, before `is_spent`."""
        self._links = recording.links
        self._links_at: dict[Hashable, list[Link]] = defaultdict(list)
        """One for each frame that runs the site."""
        self._sides: dict[Hashable, Sides] = {}
        for link in self._links:
            if link.site:
                self._links_at[link.site].append(link)
                source, target = self._sides.get(link.site, (TRACK, TRACK))
                self._sides[link.site] = (
                    Side(link.first, link.flushes) if source == TRACK else source,
                    Side(link.second, link.shows) if target == TRACK else target,
                )
        self._chains: dict[Need, list[Link]] = {}
        self._relying: dict[Hashable, dict[Need, None]] = defaultdict(dict)
        self.unproved: list[Need] = []
        """Met by more than a single chain can show, as where any of several signals may end a wait."""
        self._prove(recording.needs, self.unproved)
        self._end = self._links.swept + effort

    @property
    def is_spent(self) -> bool:
        return self._links.swept > self._end

    def relying_on(self, site: Hashable) -> list[Need]:
        return list(self._relying[site])

    def sides(self, site: Hashable) -> Sides:
        """Both are empty for a wait that no frame makes."""
        return self._sides.get(site, NO_SIDES)

    def weaken(self, smaller: Mapping[Hashable, Sides]) -> bool:
        """Give these sites smaller scopes, if every need still has a chain."""
        self._links.swept += _COST_OF_A_TRY
        before = {site: self.sides(site) for site in smaller}
        self._set(smaller)
        doubted = (need for site in smaller for need in self._relying[site])
        if self._prove(need for need in doubted if not still_meets(self._chains[need], need)):
            return True
        self._set(before)
        return False

    def _prove(self, needs: Iterable[Need], unproved: list[Need] | None = None) -> bool:
        """Adopts a new chain for all of them, or for none; or with `unproved`, puts there those that have none.

        A resource that takes over memory has a need for each access of each alias. Most of those can share a chain.
        """
        found = []
        leading_to: dict[Point, list[list[Link]]] = defaultdict(list)
        for need in needs:
            known = leading_to[need.later]
            for other in known[-_CHAINS_TRIED:]:
                if chain := tail_for(other, need):
                    break
            else:
                if (chain := find_chain(self._links, need)) is None:
                    if unproved is None:
                        return False
                    unproved.append(need)
                    continue
                known.append(chain)
            found.append((need, chain))
        for need, chain in found:
            self._adopt(need, chain)
        return True

    def _set(self, sides: Mapping[Hashable, Sides]) -> None:
        self._sides.update(sides)
        for site, (source, target) in sides.items():
            for link in self._links_at[site]:
                self._links.narrow(link, source, target)

    def _adopt(self, need: Need, chain: list[Link]) -> None:
        for link in self._chains.get(need, ()):
            self._relying[link.site].pop(need, None)
        self._chains[need] = chain
        for link in chain:
            self._relying[link.site][need] = None


def accepted(proposals: Sequence[T], hold: Callable[[Sequence[T]], bool]) -> list[T]:
    """The engine has the last word. Nearly all proposals hold, so it sees them at once, and halves only on failure."""
    taken: list[T] = []
    batches = [proposals] if proposals else []
    for _ in range(_MOST_CHECKS):
        if not batches:
            break
        batch = batches.pop(0)
        if hold([*taken, *batch]):
            taken += batch
        elif middle := len(batch) // 2:
            batches += [batch[:middle], batch[middle:]]
    return taken
