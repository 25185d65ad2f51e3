"""Advice on a right plan: the synchronization that it can do without, and data that flows nowhere."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeVar

from ..documents import Graph, Plan, ResolvedGraph, resolve_graph, resolve_plan
from ..fast.search import search_plan
from .advice import Advice, on_data, on_dependency, on_idle
from .dataflow import follow_data
from .dependencies import weaken_dependencies
from .idle import Idle, find_idle
from .sites import Changes, Site, changed, sites_of

__all__ = ["Advice", "Lint", "lint"]

T = TypeVar("T")

_MOST_CHECKS = 32


class Lint(NamedTuple):
    advice: list[Advice]
    plan: Plan
    """With all the advice applied. The fast engine has accepted it."""


def lint(graph: Graph | ResolvedGraph, plan: Plan) -> Lint:
    """Raises `ValueError` unless `plan` is right."""
    graph = resolve_graph(graph)
    plan = resolve_plan(graph, plan)
    if findings := search_plan(graph, plan):
        raise ValueError(f"only a right plan can be linted, and this one breaks {findings[0].rule}")

    # Idle entries first become plain barriers, in place, so that the next pass can remove or narrow them like any other.
    idle = _accepted(find_idle(graph, plan), lambda some: not search_plan(graph, changed(plan, _made_plain(some))))
    plain = _made_plain(idle)
    weakened = weaken_dependencies(graph, changed(plan, plain))
    changes = {**plain, **weakened}
    lean = changed(plan, changes)
    assert not search_plan(graph, lean), "the engine rejects a plan in which every need has a chain"

    given = {site: item for site, _, item in sites_of(plan)}
    others = sorted(weakened.keys() - plain.keys(), key=Site.in_document_order)
    advice = [on_idle(entries, given, changes) for entries in idle]
    advice += [on_dependency(site, given[site], changes[site]) for site in others]
    return Lint([*advice, *on_data(graph, follow_data(graph))], lean)


def _made_plain(idle: Sequence[Idle]) -> Changes:
    return {site: entry for entries in idle for site, entry in entries.plain.items()}


def _accepted(proposals: Sequence[T], hold_together: Callable[[Sequence[T]], bool]) -> list[T]:
    """Nearly all proposals hold, so try them at once, and halve a batch only when it fails."""
    accepted: list[T] = []
    batches = [proposals] if proposals else []
    for _ in range(_MOST_CHECKS):
        if not batches:
            break
        batch = batches.pop(0)
        if hold_together([*accepted, *batch]):
            accepted += batch
        elif middle := len(batch) // 2:
            batches += [batch[:middle], batch[middle:]]
    return accepted
