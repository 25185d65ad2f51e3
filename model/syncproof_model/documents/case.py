"""A case: a graph and a plan with the verdict that they must get."""

from typing import Literal

from .base import Document
from .graph import Graph
from .plan import Plan
from .receipt import Receipt
from .verdict import Verdict


class Case(Document, frozen=True, kw_only=True):
    """A graph and a plan with the verdict that they must get."""

    name: str
    why: str = ""
    source: str = ""
    graph: Graph
    plan: Plan
    receipt: Receipt | None = None
    expect: Literal["ok"] | tuple[str, ...]
    """Groups of which the verdict must contain at least one."""
    rules: tuple[str, ...] = ()
    """The rules that it illustrates: a wrong plan breaks each of them, and a right one just keeps them."""

    def is_met_by(self, verdict: Verdict) -> bool:
        if self.expect == "ok":
            return verdict.ok
        return any(violation.group in self.expect for violation in verdict.violations)
