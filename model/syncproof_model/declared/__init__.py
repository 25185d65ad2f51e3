"""Holds a recording to the graph that its program declared. `docs/spec/declared.md` says how."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from ..calls import Recording, open_recording
from ..documents import Graph, ResolvedGraph, resolve_graph
from ..recordings import DEFAULT_TIMEOUT, Engine, judge_lines, judge_recording
from ..recordings.lowering import Lower
from ..waivers import Waivers
from .findings import DeclaredFindings, DeclaredVerdict, Trial
from .holding import Holding

__all__ = ["DeclaredVerdict", "Trial", "check_declared", "check_declared_calls"]


def check_declared(
    graph: Graph | ResolvedGraph,
    path: str | Path,
    engine: Engine = "fast",
    *,
    waivers: Waivers | None = None,
    timeout: float = DEFAULT_TIMEOUT,
    on_open: Callable[[Recording], None] = lambda _: None,
    trial: Trial | None = None,
) -> DeclaredVerdict:
    """As `check_recording`, and each task must also do what `graph` declares of it."""
    findings, lower = _prepare(graph, waivers, trial)
    with open_recording(path) as recording:
        on_open(recording)
        judge_recording(recording, findings, engine, timeout, lower)
    return findings.declared_verdict(is_whole=not (recording.gaps or recording.trimmed))


def check_declared_calls(
    graph: Graph | ResolvedGraph,
    lines: Iterable[dict[str, Any]],
    engine: Engine = "fast",
    *,
    waivers: Waivers | None = None,
    timeout: float = DEFAULT_TIMEOUT,
    trial: Trial | None = None,
) -> DeclaredVerdict:
    """The same for GFXReconstruct's lines, already parsed."""
    findings, lower = _prepare(graph, waivers, trial)
    judge_lines(lines, findings, engine, timeout, lower)
    return findings.declared_verdict(is_whole=True)


def _prepare(
    graph: Graph | ResolvedGraph, waivers: Waivers | None, trial: Trial | None
) -> tuple[DeclaredFindings, Lower]:
    resolved = resolve_graph(graph)
    findings = DeclaredFindings(resolved, waivers or Waivers(), trial)
    return findings, lambda *process: Holding(resolved, findings).lower(*process)
