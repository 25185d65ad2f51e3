"""What may notice a mutant. The simplest is any command."""

import math
import os
import resource
import shlex
import signal
from collections.abc import Iterable
from typing import Protocol

from .mutants import Change
from .tree import Tree, in_words, patience


class Killer(Protocol):
    def objection(self, change: Change) -> str | None:
        """What fails in the tree as it is now, with this change in it."""

    def false_alarm(self, objections: Iterable[str]) -> str | None:
        """One of these that is raised in the tree with no change too."""


class Command:
    """It kills by any exit status but 0, or by taking more than `seconds` of CPU time in one of its processes."""

    def __init__(self, tree: Tree, command: str, seconds: float) -> None:
        self._tree, self._words, self._seconds = tree, shlex.split(command), math.ceil(seconds)

    def objection(self, change: Change) -> str | None:
        return self.false_alarm(())

    def false_alarm(self, objections: Iterable[str]) -> str | None:
        status = self._tree.run(self._start)
        return f"{self._words[0]} ({in_words(status)})" if status else None

    def _start(self) -> int:
        resource.setrlimit(resource.RLIMIT_CPU, (self._seconds, self._seconds))
        signal.alarm(patience(self._seconds))
        os.execvp(self._words[0], self._words)
