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

    # Idle entries first become plain barriers, in place, so that the next pass treats them like any other.
    idle = _accepted(graph, plan, find_idle(graph, plan), _plain_entries)
    plain = _plain_entries(idle)
    simpler = changed(plan, plain)
    weakened = dict(_accepted(graph, simpler, list(weaken_dependencies(graph, simpler).items()), dict))
    changes = {**plain, **weakened}

    given = {site: item for site, _, item in sites_of(plan)}
    others = sorted(weakened.keys() - plain.keys(), key=Site.in_document_order)
    advice = [on_idle(entries, given, changes) for entries in idle]
    advice += [on_dependency(site, given[site], changes[site]) for site in others]
    return Lint([*advice, *on_data(graph, follow_data(graph))], changed(plan, changes))


def _plain_entries(idle: Sequence[Idle]) -> Changes:
    return {site: entry for entries in idle for site, entry in entries.plain.items()}


def _accepted(
    graph: ResolvedGraph, plan: Plan, proposals: Sequence[T], changes_of: Callable[[Sequence[T]], Changes]
) -> list[T]:
    """The engine has the last word. Nearly all proposals hold, so it sees them at once, and halves only on failure."""
    accepted: list[T] = []
    batches = [proposals] if proposals else []
    for _ in range(_MOST_CHECKS):
        if not batches:
            break
        batch = batches.pop(0)
        if not search_plan(graph, changed(plan, changes_of([*accepted, *batch]))):
            accepted += batch
        elif middle := len(batch) // 2:
            batches += [batch[:middle], batch[middle:]]
    return accepted
