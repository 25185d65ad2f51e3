"""One chain for each need, so that weakening a dependency puts in doubt only the needs whose chains pass through it."""

from collections import defaultdict
from collections.abc import Iterable

from .chains import Link, Need, Point, Side, find_chain, still_meets, tail_for
from .recording import Recording
from .sites import Site

_CHAINS_TRIED = 8


class Proofs:
    def __init__(self, recording: Recording) -> None:
        self._links = recording.links
        self._links_at: dict[Site, list[Link]] = defaultdict(list)
        """One for each frame that runs the site."""
        for link in self._links:
            if link.site:
                self._links_at[link.site].append(link)
        self._chains: dict[Need, list[Link]] = {}
        self._relying: dict[Site | None, dict[Need, None]] = defaultdict(dict)
        proved = self._prove(recording.needs)
        assert proved, "the engine accepted an order that no chain gives"

    def relying_on(self, site: Site) -> list[Need]:
        return list(self._relying[site])

    def sides(self, site: Site) -> tuple[Side, Side]:
        """Both are empty for a wait that no frame makes."""
        for link in self._links_at[site]:
            return Side(link.first, link.flushes), Side(link.second, link.shows)
        return Side(), Side()

    def weaken(self, site: Site, source: Side, target: Side) -> bool:
        """Give `site` these smaller scopes, if every need still has a chain."""
        before = self.sides(site)
        self._set(site, source, target)
        if self._prove(need for need in self._relying[site] if not still_meets(self._chains[need], need)):
            return True
        self._set(site, *before)
        return False

    def _prove(self, needs: Iterable[Need]) -> bool:
        """Adopts a new chain for all of them, or for none.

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
                    return False
                known.append(chain)
            found.append((need, chain))
        for need, chain in found:
            self._adopt(need, chain)
        return True

    def _set(self, site: Site, source: Side, target: Side) -> None:
        for link in self._links_at[site]:
            link.first, link.flushes = source
            link.second, link.shows = target

    def _adopt(self, need: Need, chain: list[Link]) -> None:
        for link in self._chains.get(need, ()):
            self._relying[link.site].pop(need, None)
        self._chains[need] = chain
        for link in chain:
            self._relying[link.site][need] = None
