"""Ways to pick which queue runs its next submission."""

import random
from collections.abc import Callable, Iterable
from typing import TypeAlias

# Given the queues whose next submission could run, the one that was submitted first leading, picks one.
Order: TypeAlias = Callable[[list[str]], str]


def shuffled(seed: int) -> Order:
    """Lets one queue run far ahead, then another: long runs reorder more than a coin toss at each step would."""
    rng = random.Random(seed)
    priorities: dict[str, float] = {}

    def pick(ready: list[str]) -> str:
        if rng.random() < 0.1:
            priorities.clear()
        return max(sorted(ready), key=lambda queue: priorities.setdefault(queue, rng.random()))

    return pick


def starving(victim: str, seed: int = 0) -> Order:
    """Runs `victim` only when nothing else can.

    Everything that does not have to wait for one of its submissions then runs before that submission. So starving each
    queue in turn reverses every pair of submissions that no chain of waits orders.
    """
    others = shuffled(seed)
    return lambda ready: others([queue for queue in ready if queue != victim] or ready)


def following(queues: Iterable[str]) -> Order:
    """Runs submissions from `queues` in turn, and the oldest once that list ends or asks for one that cannot run."""
    remaining = list(queues)[::-1]

    def pick(ready: list[str]) -> str:
        return remaining.pop() if remaining and remaining[-1] in ready else ready[0]

    return pick
