"""The generators as Hypothesis strategies."""

from collections.abc import Callable
from functools import cache
from typing import Concatenate, ParamSpec, TypeVar

from hypothesis import strategies

from syncproof_model.documents import Topology

from .choices import Choices
from .features import EVERYTHING, Features
from .generate import MOST_TASKS, Problem, problem

P = ParamSpec("P")
T = TypeVar("T")


def problems(
    features: Features = EVERYTHING, most_tasks: int = MOST_TASKS, topology: Topology | None = None
) -> strategies.SearchStrategy[Problem]:
    return drawn(problem, features, most_tasks, topology)


def drawn(
    generator: Callable[Concatenate[Choices, P], T], *arguments: P.args, **keywords: P.kwargs
) -> strategies.SearchStrategy[T]:
    """The strategy that runs `generator` on choices that Hypothesis makes."""

    @strategies.composite
    def generated(draw: strategies.DrawFn) -> T:
        return generator(_Drawn(draw), *arguments, **keywords)

    return generated()


class _Drawn(Choices):
    def __init__(self, draw: strategies.DrawFn) -> None:
        self._draw = draw

    def below(self, bound: int) -> int:
        return self._draw(_numbers_below(bound))


@cache
def _numbers_below(bound: int) -> strategies.SearchStrategy[int]:
    return strategies.integers(0, bound - 1)
