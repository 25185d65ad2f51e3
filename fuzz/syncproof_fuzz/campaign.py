"""The search for a failure.

Targets take turns in a fixed order, and no decision depends on the clock. So a seed gives the same trials on any
machine, and more time only gives more of them.
"""

import time
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import cycle
from random import Random

from msgspec.structs import replace

from syncproof_model.waivers import Waivers

from .choices import Seeded
from .corpus import Corpus, Tape
from .findings import causes_of
from .implementation import Hopeless, Implementation, Unsupported
from .reach import Reached
from .targets import TARGETS, Target, judge, smallest
from .trial import Failure, TryInstead

_MOST_UNSUPPORTED = 20
"""A target that is unsupported this often, and never answered, gives up its turns."""
_SMALL = 5
_MOST_SHRUNK = 8
"""Shrinking can stick. While the smallest failure has more than `_SMALL` tasks, up to this many are shrunk."""


class Campaign:
    def __init__(
        self,
        implementation: Implementation,
        targets: Sequence[str],
        seed: int,
        stored: Mapping[str, Sequence[Tape]] | None = None,
        known: Mapping[str, Target] = TARGETS,
        waivers: Waivers | None = None,
    ) -> None:
        self.corpora = {name: Corpus() for name in targets}
        self.judged: Counter[str] = Counter()
        self.unsupported: Counter[str] = Counter()
        self.failure: Failure | None = None
        """The smallest so far. It is set before it is shrunk, so that an interruption does not lose it."""
        self.by_cause: dict[str, Failure] = {}
        """What `search_on` has found."""
        self.waived = 0
        self.gave_up = ""
        """Why the search ended early, if the implementation is hopeless."""
        self._waivers = waivers or Waivers()
        self._implementation, self._known, self._random = implementation, known, Random(seed)
        self._stored = {name: list((stored or {}).get(name, ())) for name in targets}

    def search(self, seconds: float, watch: Callable[[], object] = lambda: None) -> Failure | None:
        """Try trials until one fails or the time is up, calling `watch` after each. Shrinking takes extra time."""
        deadline, shrunk = time.monotonic() + seconds, 0
        with self._until_hopeless():
            for found in self.trials():
                self.failure = self.failure or found
                watch()
                if found:
                    small = smallest(found, self._implementation, self._known, lambda other: bool(self._causes(other)))
                    small = replace(small, why=next(iter(self._causes(small).values())))
                    self.failure = min(small, self.failure or found, key=_size)
                    shrunk += 1
                    if _size(self.failure) <= _SMALL or shrunk == _MOST_SHRUNK:
                        break
                if time.monotonic() >= deadline:
                    break
        return self.failure

    def search_on(self, seconds: float, watch: Callable[[], object] = lambda: None) -> None:
        """Like `search`, but until the time is up. The first failure of each cause is shrunk and kept."""
        deadline = time.monotonic() + seconds
        with self._until_hopeless():
            for found in self.trials():
                watch()
                for cause in self._causes(found) if found else ():
                    if found and cause not in self.by_cause:
                        self._keep(found, cause)
                if time.monotonic() >= deadline:
                    break

    def _keep(self, found: Failure, cause: str) -> None:
        self.by_cause[cause] = found  # so that an interruption does not lose it
        small = smallest(found, self._implementation, self._known, lambda other: cause in self._causes(other))
        self.by_cause[cause] = replace(small, why=self._causes(small)[cause])

    def _causes(self, failure: Failure) -> dict[str, str]:
        """Those that are not waived, each with its words."""
        causes = causes_of(failure, self._waivers, failure.target)
        return {cause: str(finding) if failure.violations else failure.why for cause, finding in causes.items()}

    @contextmanager
    def _until_hopeless(self) -> Iterator[None]:
        try:
            yield
        except Hopeless as why:
            self.gave_up = str(why)

    def trials(self) -> Iterator[Failure | None]:
        """The result of one trial after another, without end."""
        for name in cycle(_round({name: self._known[name].share for name in self.corpora})):
            if self.judged[name] or self.unsupported[name] < _MOST_UNSUPPORTED or not self.judged:
                yield self._try(name)

    @property
    def combinations(self) -> int:
        return sum(len(corpus.hits) for corpus in self.corpora.values())

    def _try(self, name: str) -> Failure | None:
        choices = Seeded(self._random.getrandbits(64), self._next_tape(name))
        try:
            trial = self._known[name].generate(choices, self._implementation.features)
        except TryInstead as breakdown:
            trial = breakdown.trial
        reached: Reached = set()
        try:
            failure = judge(trial, self._implementation, reached, self._known)
        except Unsupported:
            self.unsupported[name] += 1
            return None
        self.judged[name] += 1
        self.corpora[name].record(choices.made, reached)
        if failure and not self._causes(failure):
            self.waived += 1
            return None
        return failure

    def _next_tape(self, name: str) -> Tape:
        """Stored tapes take every other turn at most, so that even a short run tries something new."""
        stored = self._stored[name]
        if stored and self._random.random() < 0.5:
            return stored.pop(self._random.randrange(len(stored)))
        return self.corpora[name].next_tape(self._random)


def _size(failure: Failure) -> int:
    return len(failure.graph.tasks)


def _round(shares: Mapping[str, int]) -> list[str]:
    """Each target as often as its share, evenly spread."""
    turns = ((turn / share, name) for name, share in shares.items() for turn in range(share))
    return [name for _, name in sorted(turns)]
