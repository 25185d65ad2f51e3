"""What a failure file of `conform` or `fuzz` says of the calls that it holds."""

from pathlib import Path

from ..documents import Document, Graph, ResolvedGraph, decode, from_source, resolve_graph
from ..documents.decoding import LARGEST_FILE
from ..documents.files import peek, source_name
from .findings import Trial


class _Failure(Document, frozen=True, forbid_unknown_fields=False, rename={"execution": "x-execution"}):
    graph: Graph | None = None
    execution: Trial | None = None


def trial_in(path: str | Path) -> tuple[ResolvedGraph | None, Trial | None]:
    """The graph that an adapter executed, and how. Where the calls are not an adapter's, there is neither."""
    with from_source(source_name(path)):
        found = decode(peek(path, LARGEST_FILE), _Failure)
        return (resolve_graph(found.graph), found.execution) if found.graph and found.execution else (None, None)
