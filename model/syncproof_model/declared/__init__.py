"""Holds a recording to the graph that its program declared. `docs/spec/declared.md` says how."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from ..calls import Recording, open_recording
from ..documents import Graph, ResolvedGraph, resolve_graph
from ..recordings import DEFAULT_TIMEOUT, Engine, judge_lines, judge_recording
from ..recordings.lowering import Lower
from ..recordings.readings import attempts, readings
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
    resolved = resolve_graph(graph)
    with open_recording(path) as opened:
        for recording, findings in readings(opened, lambda: DeclaredFindings(resolved, waivers or Waivers(), trial)):
            on_open(recording)
            judge_recording(recording, findings, engine, timeout, _holding(resolved, findings))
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
    resolved = resolve_graph(graph)
    for findings in attempts(lines, lambda: DeclaredFindings(resolved, waivers or Waivers(), trial)):
        judge_lines(lines, findings, engine, timeout, _holding(resolved, findings))
    return findings.declared_verdict(is_whole=True)


def _holding(graph: ResolvedGraph, findings: DeclaredFindings) -> Lower:
    return lambda *process: Holding(graph, findings).lower(*process)
