"""Mutants of the definitions and the elision functions. `syncproof prove` must refute all but equivalent ones."""

from collections.abc import Iterable

from .killers import Command
from .mutants import Change
from .tree import Tree

GROUPS = {
    "model/syncproof_model/smt/definitions.py": "order data aliasing lowerings",
    "model/syncproof_model/smt/cell_state.py": "cells aliasing",
    "reference/syncproof/runtime/elision.py": "runtime",
    "reference/syncproof/compiler/optimizations/elision.py": "compiler",
}
"""For each file, the theorems that are tried. What some theorems refute, all of them do."""

_WHEN = "return CellState(*(select(condition, new, old) for new, old in zip(then, otherwise, {})))"
_ELIDE = "distinct = _merge(crossing) if {} else crossing"
EQUIVALENT = {
    **{_WHEN.format(strict): "Two states always have as many parts." for strict in ("strict=False", "strict=None", "")},
    **{
        _ELIDE.format(test): "Merging fewer than two waits changes nothing. The test only saves time."
        for test in ("len(crossing) >= 1", "(len(crossing) > 1) or True")
    },
    "for offer in [offer for offer in chosen if offer.position >= needs[offer.timeline]]:": (
        "No other offer brings the need of one that is exactly at it: those chosen before did not, and those chosen "
        "after know only of earlier positions. The test only saves time."
    ),
}
"""Changed lines that mean what the line did, each with the reason."""


class Proofs:
    def __init__(self, tree: Tree, seconds: float) -> None:
        self._commands = {
            path: Command(tree, f"syncproof prove --fail-fast {groups}", seconds) for path, groups in GROUPS.items()
        }

    def objection(self, change: Change) -> str | None:
        """A theorem that z3 cannot decide, or that runs out of time, has refuted nothing."""
        objection = self._commands[change.path].objection(change)
        return objection if objection and objection.endswith(("status 1)", "status 70)")) else None

    def false_alarm(self, objections: Iterable[str]) -> str | None:
        return next(filter(None, (command.false_alarm(()) for command in self._commands.values())), None)
