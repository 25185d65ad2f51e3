"""The source of every random decision. Generators are written once against it.

A seeded generator, a recorded tape and Hypothesis all supply the same thing: whole numbers below a bound. Zero is
always the simplest answer, so a smaller tape makes a smaller graph.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from random import Random
from typing import TypeVar

T = TypeVar("T")


class Choices(ABC):
    @abstractmethod
    def below(self, bound: int) -> int:
        """A number from 0 to `bound` - 1."""

    def between(self, least: int, most: int) -> int:
        return least + self.below(most - least + 1)

    def chance(self, percent: int) -> bool:
        return percent > 0 and self.below(100) >= 100 - percent

    def pick(self, options: Sequence[T]) -> T:
        """One of `options`. List the simplest first, and repeat one to make it likelier."""
        return options[self.below(len(options))]

    def some(self, options: Sequence[T], percent: int) -> list[T]:
        return [option for option in options if self.chance(percent)]

    def repeat(self, least: int, most: int, percent: int) -> Iterator[int]:
        """Count to at least `least`, then go on with this chance each time. Items of such a list shrink away singly."""
        for count in range(most):
            if count >= least and not self.chance(percent):
                return
            yield count


class Seeded(Choices):
    """Follows `tape` as far as it goes, and then the seed. `made` is the tape that repeats these choices."""

    def __init__(self, seed: int, tape: Sequence[int] = ()) -> None:
        self._random = Random(seed).random
        self._tape = list(reversed(tape))
        self.made: list[int] = []

    def below(self, bound: int) -> int:
        choice = self._tape.pop() % bound if self._tape else int(self._random() * bound)
        self.made.append(choice)
        return choice


class Taped(Choices):
    """Follows `tape`, and then `source`; with none, it gives zeros. `made` is the tape that repeats these choices."""

    def __init__(self, source: Choices | None, tape: Sequence[int] = ()) -> None:
        self._source, self._tape = source, list(reversed(tape))
        self.made: list[int] = []

    def below(self, bound: int) -> int:
        self.made.append(self._tape.pop() % bound if self._tape else self._source.below(bound) if self._source else 0)
        return self.made[-1]
