"""One entry point's footprints, remembered by what they depend on."""

from .footprints import Footprints
from .launch import Answer, Question
from .machine import Machine
from .program import Program
from .values import Unbounded

MOST_STEPS = 1_000_000
"""Instructions that are run for one launch."""
_MOST_KEPT = 1 << 14
_MALFORMED = (LookupError, ValueError, TypeError, AttributeError, RecursionError)


class Reach:
    def __init__(self, program: Program) -> None:
        self._program = program
        self._questions: dict[Question, None] = {}
        self._kept: dict[tuple[int | None, ...], Footprints | None] = {}

    def footprints(self, answer: Answer, most_steps: int = MOST_STEPS) -> tuple[Footprints | None, int]:
        """None if nothing can be said within `most_steps`; and the steps that were spent."""
        key = tuple(map(answer, self._questions))
        if key in self._kept or most_steps <= 0:
            return self._kept.get(key), 0

        def noting(question: Question) -> int | None:
            self._questions[question] = None
            return answer(question)

        machine = Machine(self._program, noting, min(most_steps, MOST_STEPS))
        try:
            found = machine.run()
        except (Unbounded, *_MALFORMED):
            found = None
        if len(key) < len(self._questions) or len(self._kept) == _MOST_KEPT:
            self._kept.clear()
        if found is not None or machine.steps <= most_steps or most_steps >= MOST_STEPS:
            self._kept[tuple(map(answer, self._questions))] = found
        return found, machine.steps
