"""The dependency graph in Graphviz's DOT language."""

from collections.abc import Mapping

from syncproof.compiler import Analysis, Dependency
from syncproof_model.printable import printable

_FILLS = ("#a9c9fb", "#a9e0b8", "#ecd3ae", "#dcc4fa", "#f8c0c8", "#d0d4dc")
_EDGE_STYLES = {"read-after-write": "solid", "write-after-write": "bold", "write-after-read": "dashed"}
_LONGEST_LINE = 80
_MOST_LINES = 4


def dependency_dot(analysis: Analysis, queue_of: Mapping[str, str], *, every_edge: bool = False) -> str:
    """A node for each task, coloured by its queue. Edges that a longer path implies need `every_edge`."""
    graph = analysis.graph
    fills = {queue: _FILLS[n % len(_FILLS)] for n, queue in enumerate(sorted(set(queue_of.values())))}
    lines = [
        f"digraph {_quoted([graph.name])} {{",
        "  rankdir=LR;",
        '  node [shape=box, style="rounded,filled", fillcolor="#f5f6f8", fontname="sans-serif"];',
        '  edge [fontname="sans-serif", fontsize=10];',
    ]
    for number, task in enumerate(graph.tasks):
        if queue := queue_of.get(task.id):
            lines.append(f'  t{number} [label={_quoted([task.id, f"on {queue}"])}, fillcolor="{fills[queue]}"];')
        else:
            lines.append(f"  t{number} [label={_quoted([task.id])}];")
    for later in range(len(graph.tasks)):
        for earlier in analysis.paths.declared(later) if every_edge else analysis.paths.direct[later]:
            lines.append(f"  t{earlier} -> t{later} [{_edge(analysis.dependency(earlier, later))}];")
    return "\n".join([*lines, "}", ""])


def _edge(dependency: Dependency) -> str:
    kinds = {reason.kind for reason in dependency.reasons}
    style = next((style for kind, style in _EDGE_STYLES.items() if kind in kinds), "dotted")
    names = list(dict.fromkeys(reason.resource or reason.kind for reason in dependency.reasons))
    more = [f"and {len(names) - _MOST_LINES} more"] if names[_MOST_LINES:] else []
    return f"label={_quoted(names[:_MOST_LINES] + more)}, style={style}"


def _quoted(lines: list[str]) -> str:
    """Within quotes, Graphviz still reads backslash escapes and HTML entities."""
    short = (printable(line[:_LONGEST_LINE]) + "…" * (len(line) > _LONGEST_LINE) for line in lines)
    escaped = (line.replace("\\", "\\\\").replace('"', '\\"').replace("&", "&amp;") for line in short)
    return '"' + "\\n".join(escaped) + '"'
