"""A conversation with z3 in SMT-LIB, which is far quicker to build than z3's Python terms."""

import time
from collections.abc import Iterable, Iterator, Sequence

from ..documents import Unavailable
from .logic import Term, text
from .process import Process, process

_LONGEST_TIMEOUT_MS = 2**32 - 2
_QUESTIONS_AT_ONCE = 32
_VALUES_AT_ONCE = 128


class Solver:
    """Constraints, and questions about what they allow. A thread talks to one solver at a time."""

    def __init__(self, timeout: float, logic: str = "QF_FD") -> None:
        self.lines = [f"(set-logic {logic})"]
        self._timeout = timeout
        self._deadline = time.monotonic() + timeout
        self._sent = 0
        self._process: Process | None = None
        self._names: dict[tuple[str, str], str] = {}

    def afresh(self) -> "Solver":
        """One with no constraints, and the same deadline."""
        fresh = Solver(self._timeout)
        fresh._deadline = self._deadline
        return fresh

    def comment(self, words: str) -> None:
        self.lines.append(f"; {ascii(words)[1:-1]}")

    def declare(self, stem: str, sort: str = "Bool", arguments: str = "") -> str:
        name = f"{stem}.{len(self.lines)}"
        self.lines.append(f"(declare-fun {name} ({arguments}) {sort})")
        return name

    def require(self, term: Term) -> None:
        if term is not True:
            self.lines.append(f"(assert {text(term)})")

    def name(self, stem: str, term: Term) -> Term:
        """A variable equal to `term`, so that formulas which share it stay small."""
        return self._abbreviate(stem, "=", term)

    def sufficient(self, stem: str, term: Term) -> Term:
        """A variable that implies `term`. It is cheaper than `name`, and as good wherever it is never negated."""
        return self._abbreviate(stem, "=>", term)

    def _abbreviate(self, stem: str, relation: str, term: Term) -> Term:
        if isinstance(term, bool) or not term.startswith("("):
            return term
        if (name := self._names.get((relation, term))) is None:
            name = self._names[relation, term] = self.declare(stem)
            self.require(f"({relation} {name} {term})")
        return name

    def possible(self, term: Term) -> bool:
        """Whether the constraints allow `term`. Raises `Unavailable` when z3 cannot tell in time."""
        return term is not False and next(self.each_possible([term]))

    def possible_alone(self, term: Term) -> bool:
        """`possible`, after which z3 forgets `term`. One with quantifiers would slow every later question."""
        self.lines += ["(push)", f"(assert {text(term)})"]
        answer = next(self.each_possible_with([""]))
        self.lines.append("(pop)")
        return answer

    def each_possible(self, terms: Sequence[Term]) -> Iterator[bool]:
        """`possible` for each in turn. z3 refutes thousands singly far sooner than it refutes their disjunction."""
        return self.each_possible_with([text(self.sufficient("question", term)) for term in terms])

    def each_possible_with(self, assumptions: Sequence[str]) -> Iterator[bool]:
        """The same for lists of variables and negated variables, which leave nothing behind in the solver."""
        for first in range(0, len(assumptions), _QUESTIONS_AT_ONCE):
            self.keep_to_deadline()
            left = min((self._deadline - time.monotonic()) * 1000, _LONGEST_TIMEOUT_MS)
            questions = [f"(check-sat-assuming ({each}))" for each in assumptions[first : first + _QUESTIONS_AT_ONCE]]
            yield from self._decide(questions, int(left) + 1)

    def values(self, terms: Iterable[Term]) -> list[str]:
        """The values of `terms` in the example that the last `possible` found."""
        assert self._process is not None
        questions, values = [f"(eval {text(term)} :completion true)" for term in terms], list[str]()
        for first in range(0, len(questions), _VALUES_AT_ONCE):
            some = questions[first : first + _VALUES_AT_ONCE]
            self._process.ask("\n".join(some), len(some), values.append)
        return values

    def holding(self, terms: Iterable[Term]) -> list[bool]:
        return [value == "true" for value in self.values(terms)]

    def keep_to_deadline(self) -> None:
        if time.monotonic() >= self._deadline:
            raise Unavailable(f"z3 reached no verdict in {self._timeout:g} s; allow more time with --timeout")

    def _decide(self, questions: list[str], milliseconds: int) -> list[bool]:
        answers: list[bool] = []

        def hear(answer: str) -> None:
            self.keep_to_deadline()
            if answer not in ("sat", "unsat"):
                raise Unavailable(f"z3 answered {answer!r}, so there is no verdict")
            answers.append(answer == "sat")

        opening = [] if self._process else ["(reset)", "(set-option :error-behavior immediate-exit)"]
        self._process = self._process or process()
        script = [*opening, *self.lines[self._sent :], f"(set-option :timeout {milliseconds})", *questions]
        self._sent = len(self.lines)
        self._process.ask("\n".join(script), len(questions), hear)
        return answers
